// The package as users get it: installed outside the checkout. It needs the npm registry, and tests what is committed.
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { version } from '../../package.json';
import { execute } from '../../sandbox/processes.ts';
import { startSandbox } from '../support/sandbox.ts';
import { succeed } from '../support/tools.ts';

const root = mkdtempSync(join(tmpdir(), 'package-'));
afterAll(() => rmSync(root, { recursive: true }));

async function packed() {
  await succeed('npm', ['pack', '--pack-destination', root]);
  return join(root, `marimo-serverless-${version}.tgz`);
}

describe.each([
  ['npm pack', packed],
  ['a git URL', () => `git+${pathToFileURL(process.cwd()).href}`],
])('installed from %s', (name, source) => {
  const project = join(root, name);
  const program = join(project, 'node_modules/.bin/marimo-serverless');

  beforeAll(async () => {
    mkdirSync(project);
    await succeed('npm', ['install', '--prefix', project, '--no-audit', '--no-fund', await source()]);
  });

  test('it brings no other package', async () => {
    expect(readdirSync(join(project, 'node_modules')).filter((entry) => entry[0] !== '.')).toEqual([
      'marimo-serverless',
    ]);
    expect(await succeed(program, ['--version'])).toBe(`${version}\n`);
  });

  test.each([
    [{ content: 'import marimo' }, 0],
    [{ content: 'import marimo', source: 'https://git.example/a.git' }, 1],
  ])('check of %j exits with %i', async (spec, expected) => {
    const file = join(project, 'notebook.json');
    const notebook = { apiVersion: 'marimo.io/v1alpha1', kind: 'MarimoNotebook', metadata: { name: 'a' }, spec };
    writeFileSync(file, JSON.stringify(notebook));
    const { code, stdout, stderr } = await execute(program, ['check', file]);
    expect(code, stdout + stderr).toBe(expected);
  });

  test('sandbox comes up, and stops', async () => {
    const sandbox = startSandbox([program, 'sandbox'], project);
    await sandbox.prints('The sandbox is up');
    sandbox.signal('SIGINT');
    expect(await sandbox.ended()).toBe(0);
  });
});
