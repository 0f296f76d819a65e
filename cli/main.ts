#!/usr/bin/env node
import { messageOf } from '../kube/errors.ts';
import { version } from '../package.json';

/** Each file in `commands/`. `run` resolves with the exit code, or with nothing once a server is up. */
interface Command {
  usage: string;
  run(args: string[]): Promise<number | void>;
}

const COMMANDS = new Map<string, [summary: string, load: () => Promise<Command>]>([
  ['webhook', ['Answer admission reviews', () => import('./commands/webhook.ts')]],
  ['reconciler', ['Reconcile notebooks from a watch', () => import('./commands/reconciler.ts')]],
  ['function', ['Reconcile notebooks on CloudEvents, for Knative', () => import('./commands/function.ts')]],
  ['backlog', ['Count the notebooks that need a write, for KEDA', () => import('./commands/backlog.ts')]],
  ['check', ["Give the webhook's verdict on manifests, offline", () => import('./commands/check.ts')]],
  ['render', ["Print a notebook's children as YAML", () => import('./commands/render.ts')]],
  ['sandbox', ['Try it all on a local control plane', () => import('./commands/sandbox.ts')]],
]);

const EXIT_UNUSABLE = 2;

function overview(): string {
  const lines = [...COMMANDS].map(([name, [summary]]) => `  ${name.padEnd(12)}${summary}`);
  return `Usage: marimo-serverless COMMAND [--help]\n\n${lines.join('\n')}`;
}

async function main([name = '', ...args]: string[]): Promise<number | void> {
  const isHelp = (arg: string): boolean => arg === '--help' || arg === '-h';
  if (name === '--version') return console.log(version);
  if (isHelp(name) || name === 'help') return console.log(overview());
  const load = COMMANDS.get(name)?.[1];
  if (!load) {
    const problem = name ? `unknown command ${JSON.stringify(name)}` : 'no command given';
    throw new Error(`${problem}: use one of ${[...COMMANDS.keys()].join(', ')}, or --help`);
  }
  const command = await load();
  return args.some(isHelp) ? console.log(command.usage) : command.run(args);
}

main(process.argv.slice(2)).then(
  (code) => {
    process.exitCode = code ?? 0;
  },
  (error: unknown) => {
    console.error(`marimo-serverless: ${messageOf(error)}`);
    process.exit(EXIT_UNUSABLE);
  },
);
