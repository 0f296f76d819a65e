import { ADOPTED_DIGEST_KEY, CONTENT_KEY } from './names.ts';
import { EXIT, START_MARK, STATE_DIR, TOKEN_FILE } from './pod-names.ts';
import { KEEP, sh } from './pod-shell.ts';

/**
 * marimo before 0.23 checks no token on its terminal's WebSocket, which is a shell (CVE-2026-39987). This makes those
 * releases refuse every WebSocket without one. As `sitecustomize` it also reaches a marimo that restarts itself in a
 * sandbox. Its last two lines run the `sitecustomize` that it hides, if there is one.
 */
const WEBSOCKET_GUARD = `import sys,os
from importlib.machinery import PathFinder as P
def guard(m):
 from marimo import __version__ as v
 if v[0].isdigit() and [int(n) for n in v.split(".")[:2]]>=[0,23]:return
 from starlette.authentication import AuthenticationError as E
 check=m.AuthBackend.authenticate
 async def authenticate(self,c):
  user=await check(self,c)
  if not user and c.scope["type"]=="websocket":raise E()
  return user
 m.AuthBackend.authenticate=authenticate
class Hook:
 def find_spec(name,path,target=None):
  s=name=="marimo._server.api.middleware" and P.find_spec(name,path)
  if s:run=s.loader.exec_module;s.loader.exec_module=lambda m:(run(m),guard(m));return s
sys.meta_path.insert(0,Hook)
s=P.find_spec(__name__,[p for p in sys.path if p!=os.path.dirname(__file__)])
if s:exec(s.loader.get_code(__name__),{"__name__":__name__,"__file__":s.origin})`;

/** Takes marimo's arguments. */
export const START_SCRIPT =
  `${START_MARK}set -e;s=${STATE_DIR};mkdir -p $s/site;echo '${WEBSOCKET_GUARD}'>$s/site/sitecustomize.py\n` +
  sh`
  export PYTHONPATH="$s/site\${PYTHONPATH:+:$PYTHONPATH}"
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
    set -- python -c 'import sys;del sys.path[0];import runpy;runpy.run_module("marimo",run_name="__main__")' "$@"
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
