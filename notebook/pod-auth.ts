import type { V1PodSpec } from '@kubernetes/client-node';
import type { AuthMode } from './auth.ts';
import { MARIMO_CONTAINER } from './names.ts';
import { START_MARK, TOKEN_FILE } from './pod-names.ts';

/** Undefined if the container runs anything but marimo itself or our start script. */
function marimoArguments(argv: string[]): string[] | undefined {
  if (argv[0] === 'marimo') return argv.slice(1);
  return argv[0] === 'sh' && argv[1] === '-c' && argv[2]?.startsWith(START_MARK) ? argv.slice(4) : undefined;
}

/** The last one counts, as in marimo. */
function optionValue(args: string[], option: string): string | undefined {
  const index = args.findLastIndex((arg) => arg === option || arg.startsWith(`${option}=`));
  return args[index] === option ? args[index + 1] : args[index]?.slice(option.length + 1);
}

/** How any Pod's marimo is really protected, going by its command line. Open, unless it is surely closed. */
export function podAuth(spec: V1PodSpec | undefined): AuthMode {
  const container = spec?.containers?.find(({ name }) => name === MARIMO_CONTAINER);
  const all = marimoArguments([...(container?.command ?? []), ...(container?.args ?? [])].map(String));
  if (!all) return 'Open';
  const args = all.includes('--') ? all.slice(0, all.indexOf('--')) : all;
  // The kubelet could expand $(VAR) to an option, or to an empty password.
  const expands = args.some((arg) => arg.replaceAll('$$', '').includes('$('));
  if (expands || args.includes('--no-token')) return 'Open';

  const file = optionValue(args, '--token-password-file');
  if (file) return file === TOKEN_FILE ? 'Token' : 'Password';
  if (optionValue(args, '--token-password')) return 'Password';
  // `run --token` does not count: it derives its token from the notebook's code.
  return args.find((arg) => !arg.startsWith('-')) === 'edit' ? 'Token' : 'Open';
}
