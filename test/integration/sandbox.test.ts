import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { startSandbox } from '../support/sandbox.ts';
import { succeed } from '../support/tools.ts';

const SANDBOX = [process.execPath, 'dist/main.js', 'sandbox'];

async function processes() {
  const table = await succeed('ps', ['-A', '-o', 'pid=,ppid=,pgid=,stat=,args=']);
  const rows = table
    .trim()
    .split('\n')
    .map((line) => line.trim().split(/\s+/));
  return rows
    .filter(([, , , state]) => !state.startsWith('Z'))
    .map(([pid, parent, group, , ...args]) => ({ pid: +pid, parent: +parent, group: +group, args: args.join(' ') }));
}

const childrenOf = async ({ pid }) => (await processes()).filter(({ parent }) => parent === pid);

/** Each child leads a process group, which also holds whatever it started. */
const allEnd = (children) =>
  vi.waitFor(
    async () =>
      expect((await processes()).filter(({ group }) => children.some(({ pid }) => pid === group))).toEqual([]),
    { timeout: 20_000 },
  );

test('it shows the tour, its instructions work, and Ctrl-C leaves nothing', async () => {
  const sandbox = startSandbox(SANDBOX);
  await sandbox.prints('Ctrl-C stops');
  const output = sandbox.output();
  for (const child of ['pod/demo', 'service/demo', 'persistentvolumeclaim/demo', 'configmap/demo-content']) {
    expect(output).toContain(child);
  }
  expect(output).toMatch(/Warning: .*restart/);
  expect(output).toMatch(/UID was ([\da-f-]{36}), and is now (?!\1)[\da-f-]{36}/);
  expect(output).toMatch(/is refused[\s\S]*spec\.storage/);

  const pasted = /In another terminal:\n\n([\s\S]*?)\n\n/.exec(output)[1];
  const answers = await succeed('sh', ['-ec', pasted], '', {
    ...process.env,
    KUBECACHEDIR: join(sandbox.scratch, 'cache'),
  });
  expect(answers).toMatch(/demo +Pending[\s\S]*storage[\s\S]*deleted/);
  const folder = dirname(/KUBECONFIG=(\S+)/.exec(output)[1]);
  expect(readFileSync(join(folder, 'reconciler.log'), 'utf8')).toContain('demo');

  const children = await childrenOf(sandbox);
  expect(children).toHaveLength(4);
  sandbox.signal('SIGINT');
  expect(await sandbox.ended()).toBe(0);
  await allEnd(children);
  expect(readdirSync(sandbox.scratch)).toEqual(['cache']);
});

test.each(['SIGINT', 'SIGKILL'])('%s while it starts leaves nothing running', async (signal) => {
  const sandbox = startSandbox(SANDBOX);
  const children = await vi.waitUntil(
    async () => {
      const found = await childrenOf(sandbox);
      return found.some(({ args }) => args.includes('--secure-port')) && found;
    },
    { timeout: 60_000 },
  );
  sandbox.signal(signal);
  expect(await sandbox.ended()).toBe(signal === 'SIGINT' ? 0 : null);
  await allEnd(children);
  if (signal === 'SIGINT') expect(readdirSync(sandbox.scratch)).toEqual([]);
});

test('when a part dies, it says which and stops the rest', async () => {
  const sandbox = startSandbox(SANDBOX);
  await sandbox.prints('Ctrl-C stops');
  const children = await childrenOf(sandbox);
  process.kill(children.find(({ args }) => args.endsWith(' reconciler')).pid, 'SIGKILL');
  expect(await sandbox.ended()).toBe(2);
  expect(sandbox.output()).toContain('reconciler ended');
  await allEnd(children);
});
