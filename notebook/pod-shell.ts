// The Pod's shell scripts are POSIX sh, with users' text only in variables and arguments.
// They travel in every Pod, so comments and indentation are stripped.

/** `\${` is the shell's own. The kubelet would turn `$$` into `$`, so no script may use it. */
export function sh(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw(parts, ...values)
    .replaceAll('\\${', '${')
    .split('\n')
    .map((line) => line.trim())
    .filter((line) => line && !line.startsWith('#'))
    .join('\n');
}

/** Moves a.py to a.edited-TIME.py, and never over another file. */
export const KEEP = sh`
  keep() {
    case \${1##*/} in ?*.*) e=.\${1##*.};; *) e=;; esac
    k=\${1%"$e"}.edited-$(date -u +%Y%m%d-%H%M%S)
    while [ -e "$k$e" ]; do k=$k+; done
    mv -- "$1" "$k$e"
    echo "Kept your $1 as $k$e"
  }`;
