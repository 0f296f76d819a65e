// Puts `source` in the notebook folder. It works in place and overwrites no edit. It can be killed anywhere and run again,
// for the same commit or another. refs/seeded is the commit that was last checked out, and refs/seeding/* are those whose
// checkout was cut short: a file that matches none of them is the user's. The marker is written last.
import { EXIT } from './pod-names.ts';
import { KEEP, sh } from './pod-shell.ts';

const SET_UP = sh`
  set -e
  umask 002
  ${KEEP}
  git() { command git -c safe.directory="$PWD" -c gc.auto=0 -c credential.helper='!f(){ printf "username=%s\npassword=%s\n" "\${GIT_USERNAME:-\${URL_USERNAME:-git}}" "\${GIT_PASSWORD:-$URL_PASSWORD}";};f' "$@"; }
  rev() { git rev-parse -q --verify "$1" 2>/dev/null; }
  marker=.git/seeded url=$1 ref=$2`;

/** A clone that marimo-operator made has no marker. On a volume that ignores fsGroup it belongs to root. */
const ADOPT = sh`
  seeded=$(cat $marker 2>/dev/null || :)
  if [ ! -e $marker ] && [ -e .git/index ] && origin=$(git config remote.origin.url); then
    seeded="$(printf %s "$origin" | sed -E 's|^(https?://)[^/]*@|\1|') "
    if [ -w .git ]; then
      git update-ref refs/seeded $(rev @{u} || rev refs/remotes/origin/HEAD || rev HEAD)
      printf '%s\n' "$seeded" >$marker
    else echo "This clone belongs to another user, so its files cannot be changed." >&2; fi
  fi
  [ "$seeded" != "$url $ref" ] || exit 0`;

/** Sets `new`, unless the repository is empty, and `branch` if the ref is one. */
const FETCH = sh`
  mkdir -p .git
  touch $marker
  find .git -name '*.lock' -exec rm -f {} +
  [ -e .git/index ] || git init -qb main
  t=$(mktemp -d) new=
  (umask 077; printf '%s\n' "$GIT_SSH_KEY" >$t/key; printf '%s\n' "$GIT_KNOWN_HOSTS" >$t/hosts)
  export LC_ALL=C GIT_TERMINAL_PROMPT=0 GIT_SSH_COMMAND="\${GIT_SSH_COMMAND:-ssh -i $t/key -oUserKnownHostsFile=$t/hosts -oBatchMode=yes}"
  fail() {
    sed 's/?[^ ]*//' $t/log >&2
    grep -Eqi 'authentic|denied|error: 40[13]|host key' $t/log && exit ${EXIT.gitDenied}
    exit $1
  }
  git ls-remote --symref -- "$url" >$t/refs 2>$t/log || fail ${EXIT.gitUnreachable}
  branch=\${ref:-$(sed -n 's|^ref: refs/heads/\(.*\).HEAD$|\1|p' $t/refs)}
  cut -f2 $t/refs | grep -Fqx "refs/heads/$branch" || branch=
  if [ -s $t/refs ] || [ "$ref" ]; then
    want=\${branch:+refs/heads/$branch}
    if git fetch -q --depth 1 -- "$url" "\${want:-\${ref:-HEAD}}" 2>$t/log; then new=$(rev FETCH_HEAD^{commit})
    else
      grep -Eq "find remote ref|not our ref|unadvertised|invalid refspec" $t/log || fail ${EXIT.gitUnreachable}
      # A shortened commit can only be found in the whole history.
      printf %s "$ref" | grep -Eqx '[0-9a-f]{4,}' &&
        git fetch -q --depth 2147483647 -- "$url" '+refs/heads/*:refs/remotes/origin/*' 2>$t/log &&
        new=$(rev "$ref^{commit}") || fail ${EXIT.gitNoRef}
    fi
  fi
  # From here on the folder is no longer what the marker says. A filter such as Git LFS needs the remote.
  : >$marker
  git config -- remote.origin.url "$url"
  git config --replace-all remote.origin.fetch '+refs/heads/*:refs/remotes/origin/*'`;

const MOVE_FILES = sh`
  earlier="$(rev refs/seeded || git mktree </dev/null) $(git for-each-ref --format='%(objectname)' refs/seeding)"
  git update-ref refs/seeding/$new $new
  # Through files, because a pipe would hide a failure.
  changed() {
    for c in $earlier; do git diff-tree -r -z --name-only "$@" $c $new; done >$t/all
    sort -zu $t/all >$t/list
  }
  lines() { tr '\0\n' '\n?' <$t/list; }
  changed
  lines | while IFS= read -r p; do
    if [ -L "$p" ]; then have=$(printf %s "$(readlink "./$p")" | git hash-object --stdin)
    elif [ -f "$p" ]; then have=$(git hash-object -- "$p")
    elif [ -e "$p" ] && ! rmdir "./$p" 2>/dev/null; then have=folder
    else continue; fi
    for c in $earlier $new; do [ "$(rev "$c:$p")" != $have ] || { rm -f "./$p"; continue 2; }; done
    # Only a file takes its place. A folder of the new commit is seen to below.
    [ "$(git cat-file -t "$new:$p" 2>/dev/null)" != blob ] || keep "$p"
  done
  changed --diff-filter=d
  lines | while IFS= read -r p; do
    while [ "\${p%/*}" != "$p" ]; do
      p=\${p%/*}
      if [ -L "$p" ] || [ -f "$p" ]; then keep "$p"; fi
    done
  done
  git read-tree $new
  git checkout-index -uz --stdin <$t/list`;

const MOVE_REFS = sh`
  # The user's own commits get a branch.
  for c in $(rev HEAD) $(rev "refs/heads/$branch"); do
    case "$earlier $new" in *$c*) ;; *) git update-ref refs/heads/edited-$(echo $c | cut -c-8) $c; esac
  done
  if [ "$branch" ]; then
    for r in heads remotes/origin; do git update-ref "refs/$r/$branch" $new; done
    git symbolic-ref HEAD "refs/heads/$branch"
    git config "branch.$branch.remote" origin
    git config "branch.$branch.merge" "refs/heads/$branch"
  else git update-ref --no-deref HEAD $new; fi
  git update-ref refs/seeded $new
  for c in $earlier $new; do git update-ref -d refs/seeding/$c; done`;

/** Takes the URL and the ref. */
export const GIT_SCRIPT = sh`
  ${SET_UP}
  ${ADOPT}
  ${FETCH}
  if [ "$new" ]; then
    ${MOVE_FILES}
    ${MOVE_REFS}
  fi
  printf '%s\n' "$url $ref" >$marker`;
