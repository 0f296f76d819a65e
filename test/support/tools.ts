// Programs that only some tests need.
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { execute } from '../../sandbox/processes.ts';

/** For `skipIf`. It says what is missing, and in CI it fails instead. */
export function lacks(what: string, isThere: boolean): boolean {
  if (isThere) return false;
  if (process.env.CI === 'true') throw new Error(`CI needs ${what}`);
  console.warn(`Skipping tests that need ${what}`);
  return true;
}

export function lacksProgram(name: string): boolean {
  const folders = process.env.PATH?.split(delimiter) ?? [];
  return lacks(
    `${name} on the PATH`,
    folders.some((folder) => existsSync(join(folder, name))),
  );
}

/** Resolves with the output, and throws with it if the program fails. */
export async function succeed(
  program: string,
  args: string[],
  stdin?: string,
  env?: NodeJS.ProcessEnv,
): Promise<string> {
  const { code, stdout, stderr } = await execute(program, args, stdin, env);
  if (code !== 0) throw new Error(`${program} ${args.join(' ')} failed:\n${stdout}${stderr}`);
  return stdout;
}

export const CHART = ['marimo-serverless', 'manifests/chart', '--namespace', 'marimo-serverless'];

/** The chart's objects under these values. */
export async function renderChart(values: object = {}) {
  const args = ['template', ...CHART, '--kube-version', '1.30.0', '--values', '-'];
  const yaml = await succeed('helm', args, JSON.stringify({ image: 'localhost/marimo-serverless:test', ...values }));
  return parseAllDocuments(yaml, { version: '1.1' })
    .map((document) => document.toJS())
    .filter(Boolean);
}

export const asList = (items: object[]): string => JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
