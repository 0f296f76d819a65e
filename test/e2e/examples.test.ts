// Each shipped example, run as it is but for its image and addresses.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { packaged } from '../../sandbox/installation.ts';
import { freePort } from '../../sandbox/processes.ts';
import { eventually, HOST, kubectl, NEEDS_HOST, ONE_NODE, TestCluster } from './support/cluster.ts';
import { startGitServer } from './support/git-server.ts';
import { python, TestNotebook } from './support/notebook.ts';

const cluster = new TestCluster();
let s3Port: number;
beforeAll(async () => {
  s3Port = await freePort();
  await cluster.start(
    { main: 'restricted', privileged: 'privileged' },
    HOST ? { S3_ENDPOINT: `http://${HOST}:${s3Port}` } : {},
  );
});
afterAll(() => cluster.stop());

const S3_LOGIN = { AWS_ACCESS_KEY_ID: 'access', AWS_SECRET_ACCESS_KEY: 's3-s3cret' };

function example(name: string, namespace?: string) {
  const { spec } = parse(readFileSync(packaged(`manifests/examples/${name}.yaml`), 'utf8'));
  return { spec, notebook: new TestNotebook(cluster, name, namespace) };
}

/** SeaweedFS. Returns the address at which its buckets are plain folders. */
async function startS3(host: string): Promise<string> {
  const credentials = [{ accessKey: S3_LOGIN.AWS_ACCESS_KEY_ID, secretKey: S3_LOGIN.AWS_SECRET_ACCESS_KEY }];
  const config = join(cluster.folder, 's3.json');
  writeFileSync(config, JSON.stringify({ identities: [{ name: 'test', credentials, actions: ['Admin'] }] }));
  const ports: Record<string, number> = { 's3.port': s3Port, 's3.port.grpc': await freePort(), 's3.port.iceberg': 0 };
  for (const part of ['master', 'volume', 'filer']) {
    for (const flag of ['port', 'port.grpc']) ports[`${part}.${flag}`] = await freePort();
  }
  const flags = Object.entries(ports).map(([flag, port]) => `-${flag}=${port}`);
  const command = 'weed server -s3 -ip=127.0.0.1 -master.volumeSizeLimitMB=16 -volume.max=100 -master.telemetry=false';
  flags.push(`-s3.config=${config}`, `-dir=${cluster.folder}`, `-s3.ip.bind=${host}`);
  const weed = cluster.spawn('weed', [...command.split(' '), ...flags]);
  await weed.waitUntil('serving S3', async () => (await fetch(`http://${host}:${s3Port}`)).status === 403);
  return `http://127.0.0.1:${ports['filer.port']}/buckets`;
}

test('there is no example without a test here', () => {
  const tested = ['app', 'git', 'gpu', 'inline', 'password', 's3', 'sidecar'];
  expect(readdirSync(packaged('manifests/examples')).sort()).toEqual(tested.map((name) => `${name}.yaml`));
});

describe.concurrent('the example', () => {
  test('s3 reads and writes its bucket', async ({ expect, skip }) => {
    if (!HOST) return skip(NEEDS_HOST);
    const { spec, notebook } = example('s3', 'privileged');
    await notebook.apply(spec);
    const buckets = await startS3(HOST);
    await eventually(async () => {
      const response = await fetch(`${buckets}/my-bucket/datasets/in.txt`, { method: 'PUT', body: 'from S3' });
      expect(response.ok).toBe(true);
    });
    await notebook.reason('SecretMissing', /cw-credentials/);
    await notebook.secret('cw-credentials', { ...S3_LOGIN, AWS_SECRET_ACCESS_KEY: 'wrong' });
    await notebook.reason('CrashLoop', /cw-0/);
    await notebook.secret('cw-credentials', S3_LOGIN);
    await notebook.reason('Running');
    expect(await notebook.sh('cat /data/in.txt; echo from marimo >/data/out.txt')).toBe('from S3');
    expect(await (await fetch(`${buckets}/my-bucket/datasets/out.txt`)).text()).toBe('from marimo\n');

    // s3fs is killed, and its mount comes back.
    await notebook.sh('kill -KILL $(pidof s3fs)', 'cw-0');
    await eventually(async () => expect(await notebook.sh('cat /data/in.txt')).toBe('from S3'));

    await notebook.start({ ...spec, mounts: ['rsync://local', 'cw://my-bucket'] });
    expect(await notebook.sh('cat mounts/cw-1/datasets/out.txt')).toBe('from marimo\n');
    expect(await notebook.logs()).not.toContain('s3cret');
    await notebook.kubectl(['delete', 'marimo', 's3', '--cascade=foreground', '--timeout=90s']);
    expect(await (await fetch(`${buckets}/my-bucket/datasets/in.txt`)).text()).toBe('from S3');
  });

  test('inline opens in the editor', async () => {
    const { spec, notebook } = example('inline');
    await notebook.start(spec);
    await (await notebook.open(await notebook.token())).hears('Six times seven');
  });

  test('app runs', async () => {
    const { spec, notebook } = example('app');
    await notebook.start(spec);
    await (await notebook.open(await notebook.token())).hears('The area is 144.');
  });

  test('git checks its repository out', async ({ expect, skip, onTestFinished }) => {
    if (!HOST) return skip(NEEDS_HOST);
    const server = await startGitServer(cluster.folder, HOST);
    onTestFinished(() => server.stop());
    server.commit('examples', { 'hello.py': python('"hello"') });
    const { spec, notebook } = example('git');
    await notebook.start({ ...spec, source: server.url('examples') });
    expect(await notebook.sh('cat hello.py')).toBe(python('"hello"'));
  });

  test('password asks for it', async ({ expect }) => {
    const { spec, notebook } = example('password');
    await notebook.secret('notebook-password', { password: 'open sesame' });
    await notebook.start(spec);
    expect([await notebook.admits(), await notebook.admits('open sesame')]).toEqual([false, true]);
  });

  test('sidecar serves public/ and nothing else', async ({ expect }) => {
    const { spec, notebook } = example('sidecar');
    await notebook.start(spec);
    await notebook.sh('echo hello >public/a.txt; echo private >b.txt');
    expect(await (await notebook.fetch('/a.txt', { port: 8080 })).text()).toBe('hello\n');
    expect((await notebook.fetch('/b.txt', { port: 8080 })).status).toBe(404);
  });

  test('gpu waits for a node with a GPU, and runs on it', async ({ skip, onTestFinished }) => {
    skip(!ONE_NODE, 'it makes the node claim a GPU');
    const claimGpus = (count: string) =>
      kubectl([
        'patch',
        'node',
        'node',
        '--subresource=status',
        '-p',
        `{"status":{"capacity":{"nvidia.com/gpu":"${count}"}}}`,
      ]);
    onTestFinished(async () => {
      await claimGpus('0');
    });
    const { spec, notebook } = example('gpu');
    await notebook.apply(spec);
    await notebook.reason('Unschedulable', /Insufficient nvidia.com\/gpu/);
    await claimGpus('1');
    await notebook.reason('Running');
  });
});
