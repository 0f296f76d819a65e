// The Pod's shell scripts: POSIX sh, with users' text only in variables and arguments.
// They travel in every Pod, so comments and indentation are stripped.
import { ADOPTED_DIGEST_KEY, CONTENT_KEY } from './names.ts';
import { EXIT, START_MARK, STATE_DIR, TOKEN_FILE } from './pod-names.ts';

/** `\${` is the shell's own. The kubelet would turn `$$` into `$`, so no script may use it. */
function sh(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw(parts, ...values)
    .replaceAll('\\${', '${')
    .split('\n')
    .map((line) => line.trim())
    .filter((line) => line && !line.startsWith('#'))
    .join('\n');
}

/** Moves a.py to a.edited-TIME.py, and never over another file. */
const KEEP = sh`
  keep() {
    case \${1##*/} in ?*.*) e=.\${1##*.};; *) e=;; esac
    k=\${1%"$e"}.edited-$(date -u +%Y%m%d-%H%M%S)
    while [ -e "$k$e" ]; do k=$k+; done
    mv -- "$1" "$k$e"
    echo "Kept your $1 as $k$e"
  }`;

/** Takes marimo's arguments. */
export const START_SCRIPT =
  START_MARK +
  sh`
  set -e
  s=${STATE_DIR}
  # Files stay writable for the volume's group, and so for a later uid.
  umask 002
  [ -s ${TOKEN_FILE} ] || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >${TOKEN_FILE}
  # A uid that the image does not know has neither a home nor a name.
  [ -w "$HOME" ] || export HOME=$s
  export USER="\${USER:-marimo}"
  # A writable environment on top of the image's lets the editor install packages. An image that keeps marimo in an
  # environment of its own is run as it is. The notebook folder stays off sys.path, where a random.py would break marimo.
  v=$s/venv
  if python3 -Im venv --system-site-packages --without-pip $v &&
    $v/bin/python -Ic 'import importlib.util as u;exit(not u.find_spec("marimo"))'; then
    export VIRTUAL_ENV=$v PATH="$v/bin:$PATH"
    unset UV_SYSTEM_PYTHON
    u=$(command -v uv) && export UV="\${UV:-$u}"
    set -- python -c 'import sys,runpy;del sys.path[0];runpy.run_module("marimo",run_name="__main__")' "$@"
  else set -- marimo "$@"; fi
  # INT closes marimo's sessions, in a sandbox too. TERM still lets requests finish, but spares the wait for kernels to
  # exit, and ends a marimo that has not started yet. As PID 1, marimo would outlast it.
  trap 'kill -INT $p; (sleep .4; kill $p) & wait $p; exit' TERM
  "$@" & p=$!
  wait $p`;

/** Takes the file's name, the content's SHA-256, and the ConfigMap's folder. */
export const CONTENT_SCRIPT = sh`
  set -e
  umask 002
  ${KEEP}
  sum() { sha256sum <"$1" | cut -c-64; }
  m=.$1.seeded t=.$1.new
  last=$(cat $m 2>/dev/null || cat "$3/${ADOPTED_DIGEST_KEY}" 2>/dev/null || :)
  rm -f $t
  if [ "$last" != $2 ] || [ ! -e $1 ]; then
    # The kubelet's copy of the ConfigMap can lag. An exit makes it look again.
    n=0
    until cat "$3/${CONTENT_KEY}" >$t && [ $(sum $t) = $2 ]; do
      [ $((n+=1)) -lt 10 ] || exit ${EXIT.staleContent}
      sleep .5
    done
    [ ! -e $1 ] || case $(sum $1) in "$last"|$2) ;; *) keep $1; esac
    mv $t $1
  # Root's file, on a volume that ignores fsGroup.
  elif [ ! -w $1 ]; then cat $1 >$t; mv -f $t $1; fi
  echo $2 >$t
  mv -f $t $m`;

/**
 * Takes the URL and the ref. It works in place and overwrites nothing, and it writes its marker last, so it can be killed
 * anywhere and run again. refs/seeded is the commit that was last checked out: what differs from it is the user's.
 */
export const GIT_SCRIPT = sh`
  set -e
  umask 002
  ${KEEP}
  git() { command git -c safe.directory="$PWD" -c gc.auto=0 -c credential.helper='!f(){ printf "username=%s\npassword=%s\n" "\${GIT_USERNAME:-\${URL_USERNAME:-git}}" "\${GIT_PASSWORD:-$URL_PASSWORD}";};f' "$@"; }
  id() { git rev-parse -q --verify "$1" 2>/dev/null; }
  m=.git/seeded u=$1 r=$2
  # A clone that marimo-operator made.
  if [ ! -e $m ] && [ -e .git/index ] && c=$(id @{u}); then
    git update-ref refs/seeded $c
    echo "$(git config remote.origin.url | sed -E 's|^(https?://)[^/]*@|\1|') " >$m
  fi
  [ "$(cat $m 2>/dev/null)" != "$u $r" ] || exit 0
  mkdir -p .git
  touch $m
  find .git -name '*.lock' -exec rm -f {} +
  [ -e .git/index ] || git init -qb main

  t=$(mktemp -d)
  (umask 077; printf '%s\n' "$GIT_SSH_KEY" >$t/key; printf '%s\n' "$GIT_KNOWN_HOSTS" >$t/hosts)
  export LC_ALL=C GIT_TERMINAL_PROMPT=0 GIT_SSH_COMMAND="\${GIT_SSH_COMMAND:-ssh -i $t/key -oUserKnownHostsFile=$t/hosts -oBatchMode=yes}"
  fail() {
    sed 's/?[^ ]*//' $t/log >&2
    grep -Eqi 'authentic|denied|error: 40[13]|host key' $t/log && exit ${EXIT.gitDenied}
    exit $1
  }
  git ls-remote --symref -- "$u" >$t/refs 2>$t/log || fail ${EXIT.gitUnreachable}
  b=\${r:-$(sed -n 's|^ref: refs/heads/\(.*\).HEAD$|\1|p' $t/refs)}
  cut -f2 $t/refs | grep -Fqx "refs/heads/$b" || b=
  # An empty repository has nothing to check out.
  if [ -s $t/refs ] || [ "$r" ]; then
    f=\${b:+refs/heads/$b}
    if git fetch -q --depth 1 -- "$u" "\${f:-\${r:-HEAD}}" 2>$t/log; then new=$(id FETCH_HEAD^{commit})
    else
      grep -Eq "find remote ref|not our ref|unadvertised|invalid refspec" $t/log || fail ${EXIT.gitUnreachable}
      # A shortened commit can only be found in the whole history.
      printf %s "$r" | grep -Eqx '[0-9a-f]{4,}' &&
        git fetch -q --depth 2147483647 -- "$u" '+refs/heads/*:refs/remotes/origin/*' 2>$t/log &&
        new=$(id "$r^{commit}") || fail ${EXIT.gitNoRef}
    fi
    old=$(id refs/seeded || git mktree </dev/null)
    # Through a file, because a pipe would hide a failure.
    changed() { git diff-tree -r -z --name-only "$@" $old $new >$t/list; }
    lines() { tr '\0\n' '\n?' <$t/list; }
    changed
    lines | while IFS= read -r p; do
      if [ -L "$p" ]; then h=$(printf %s "$(readlink "./$p")" | git hash-object --stdin)
      elif [ -f "$p" ]; then h=$(git hash-object -- "$p")
      elif [ -e "$p" ] && ! rmdir "./$p" 2>/dev/null; then h=folder
      else continue; fi
      n=$(id "$new:$p" || :)
      case $h in "$n"|"$(id "$old:$p")") rm -f "./$p";; *) [ -z "$n" ] || keep "$p"; esac
    done
    git read-tree $new
    git ls-files -kz >$t/list
    lines | while IFS= read -r p; do keep "$p"; done
    changed --diff-filter=d
    git checkout-index -uz --stdin <$t/list
    # The user's own commits get a branch.
    for c in $(id HEAD) $(id "refs/heads/$b"); do
      case $c in $old|$new) ;; *) git update-ref refs/heads/edited-$(echo $c | cut -c-8) $c; esac
    done
    if [ "$b" ]; then
      for f in heads remotes/origin; do git update-ref "refs/$f/$b" $new; done
      git symbolic-ref HEAD "refs/heads/$b"
      git config "branch.$b.remote" origin
      git config "branch.$b.merge" "refs/heads/$b"
    else git update-ref --no-deref HEAD $new; fi
    git update-ref refs/seeded $new
  fi
  git config -- remote.origin.url "$u"
  git config --replace-all remote.origin.fetch '+refs/heads/*:refs/remotes/origin/*'
  printf '%s\n' "$u $r" >$m`;

/**
 * Takes paths, and ends once each is a file or a folder with files. It fails once for each that is missing, which puts
 * the path in the Pod's status, and then waits, which avoids the kubelet's back-off.
 */
export const SECRETS_SCRIPT = sh`
  trap exit TERM
  for f; do
    until [ "$(ls -A "$f" 2>/dev/null)" ]; do
      grep -Fqsx "$f" /dev/shm/told || { echo "$f" | tee -a /dev/shm/told >/dev/termination-log; exit ${EXIT.missingFile}; }
      sleep 1
    done
  done`;

/** Takes s3fs's bucket argument and a folder. A mount that outlived s3fs would keep the Pod from ever going away. */
export const BUCKET_SCRIPT = sh`
  # Until the bucket is there, a write must fail, and not land in scratch space.
  chmod 555 "$2"
  export AWSACCESSKEYID="$AWS_ACCESS_KEY_ID" AWSSECRETACCESSKEY="$AWS_SECRET_ACCESS_KEY"
  off() { ! grep -q " $1 fuse" /proc/mounts || umount -l "$1"; }
  trap 'off "$2" ; (sleep 20; kill $p) & wait $p; exit' TERM
  s3fs "$1" "$2" -f -o "url=$S3_ENDPOINT,allow_other,umask=0000" $S3FS_OPTIONS & p=$!
  wait $p
  off "$2"
  exit 1`;
