// What an operator sees of the reconciling commands: start-up errors, probes and metrics.
import { writeFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { execute } from '../../sandbox/processes.ts';
import { freePort, startCluster } from '../support/cluster.ts';
import { eventually, Subject, TYPICAL } from '../support/subject.ts';
import { runReady } from '../support/triggers.ts';

let cluster;
beforeAll(async () => {
  cluster = await startCluster({ crd: false });
});
afterAll(() => cluster?.stop());

const run = (args, env = {}) => execute(process.execPath, ['dist/main.js', ...args], undefined, { PORT: '0', ...env });
const oneLine = (cause) => ({
  code: 2,
  stderr: expect.stringMatching(new RegExp(`^marimo-serverless: .*${cause}.*\n$`)),
});

test('--help names every command, and each has its own', async () => {
  const { stdout } = await run(['--help']);
  const commands = stdout.match(/(?<=^ {2})\w+/gm);
  expect(commands.toSorted()).toEqual(['backlog', 'check', 'function', 'reconciler', 'render', 'sandbox', 'webhook']);
  for (const command of commands)
    expect((await run([command, '--help'])).stdout).toContain(`marimo-serverless ${command}`);
  expect((await run(['--version'])).stdout).toMatch(/^\d+\.\d+\.\d+\n$/);
  expect(await run(['reconcile'])).toMatchObject(oneLine('unknown command "reconcile"'));
});

test.each([
  [{}, 'set KUBECONFIG'],
  [{ KUBECONFIG: 'absent.yaml' }, 'cannot read the kubeconfig absent.yaml'],
  [{ LOG_LEVEL: 'loud' }, 'LOG_LEVEL must be'],
  [{ NOTEBOOK_UID: '0' }, 'NOTEBOOK_UID must be'],
  [{ S3_ENDPOINT: 'example.com' }, 'S3_ENDPOINT must be'],
])('the settings %j give one line', async (env, cause) => {
  expect(await run(['reconciler'], env)).toMatchObject(oneLine(cause));
});

test('a kubeconfig that is broken, or leads nowhere, gives one line that does not quote it', async () => {
  const KUBECONFIG = `${cluster.folder}/other.kubeconfig`;
  const cases = [
    ['users: [\n  token: planted\n  "', 'cannot read the kubeconfig'],
    ['kind: Config', 'no current context'],
    [
      JSON.stringify({
        clusters: [{ name: 'c', cluster: { server: `https://127.0.0.1:${await freePort()}` } }],
        users: [{ name: 'u', user: { token: 'planted' } }],
        contexts: [{ name: 'x', context: { cluster: 'c', user: 'u' } }],
        'current-context': 'x',
      }),
      'ECONNREFUSED',
    ],
  ];
  for (const [text, cause] of cases) {
    writeFileSync(KUBECONFIG, text);
    const outcome = await run(['reconciler'], { KUBECONFIG });
    expect(outcome).toMatchObject(oneLine(cause));
    expect(JSON.stringify(outcome)).not.toContain('planted');
  }
});

describe.each(['reconciler', 'function', 'backlog'])('%s', (command) => {
  test('a bad flag, a bad setting and a missing CRD each give one line', async () => {
    const env = { KUBECONFIG: await cluster.kubeconfigFor(command) };
    expect(await run([command, '--fast'], env)).toMatchObject(oneLine('--fast'));
    expect(await run([command], { ...env, WATCH_NAMESPACES: 'a,B' })).toMatchObject(
      oneLine('WATCH_NAMESPACES must be'),
    );
    expect(await run([command], env)).toMatchObject(oneLine('CRD marimos.marimo.io is not installed'));
  });
});

describe('with the CRD', () => {
  beforeAll(() => cluster.installCrd());

  test.each([
    ['reconciler', 'backlog', 'create pods.*patch marimos/status'],
    ['function', 'backlog', 'get marimos'],
    ['backlog', 'function', 'watch pods'],
  ])("%s under %s's role names what it lacks", async (command, role, lacking) => {
    const outcome = await run([command], { KUBECONFIG: await cluster.kubeconfigFor(role) });
    expect(outcome).toMatchObject(oneLine(`lacks permission to .*${lacking}`));
  });

  test('the reconciler serves only its namespaces, with its settings, and reports what it did', async () => {
    const [nb, unwatched] = [await Subject.in(cluster), await Subject.in(cluster)];
    await unwatched.create();
    const env = {
      WATCH_NAMESPACES: `default, ${nb.ref.namespace}`,
      CLUSTER_DOMAIN: 'corp.example',
      NOTEBOOK_UID: '4321',
    };
    const reconciler = await runReady(cluster, 'reconciler', env);
    const { notebook, pod } = await nb.start({ ...TYPICAL, baseUrl: '/team/nb' });
    expect(notebook.status.url).toBe(`http://nb.${nb.ref.namespace}.svc.corp.example:2718/team/nb`);
    expect(pod.spec.securityContext.fsGroup).toBe(4321);
    expect((await unwatched.get()).status).toBeUndefined();

    await eventually(async () => {
      const metrics = await (await fetch(`${reconciler.url}/metrics`)).text();
      expect(metrics).toContain('marimo_serverless_notebooks{phase="Pending"} 1\n');
      expect(metrics).toContain('marimo_serverless_api_requests_total{method="PATCH",code="200"} 1\n');
      expect(metrics).toContain('marimo_serverless_queue_depth 0\n');
      expect(metrics).toMatch(/marimo_serverless_reconciles_total\{result="done"\} [1-9]/);
    });
    await reconciler.stop();
    expect(reconciler.logs()).toContain('"stopped"');
  });
});
