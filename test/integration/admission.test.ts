// Admission through a real API server: by the CRD alone, by the webhook alone, and by both.
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createServer } from 'node:tls';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { parse } from 'yaml';
import { ApiError } from '../../kube/errors.ts';
import { objectPath } from '../../kube/resources.ts';
import { podHash } from '../../notebook/hash.ts';
import { HASH_ANNOTATION, NOTEBOOKS } from '../../notebook/names.ts';
import { cli, notebook, STORAGE, startPlainWebhook } from '../support/admission.ts';
import { CASES, mismatches } from '../support/admission-cases.ts';
import { type Cluster, startCluster } from '../support/cluster.ts';

const PATIENTLY = { timeout: 60_000 };
const CRD = readFileSync('manifests/crd.yaml', 'utf8');
const without = (...keywords) => parse(CRD, (key, value) => (keywords.includes(key) ? undefined : value));
const CEL = 'x-kubernetes-validations';

const inNamespace = (namespace, object) => ({ ...object, metadata: { ...object.metadata, namespace } });
/** Not a List, which kubectl refuses whole for one fault. */
const stream = (items) => items.map((item) => JSON.stringify(item)).join('\n');

/** What marimo-operator's CRD lets a cluster hold. */
const STORED_FAULTS = [
  { storage: { size: '10GB' } },
  { storage: { size: '0', storageClassName: 'Not_A_Class' } },
  { storage: { size: 'x'.repeat(100) } },
  { auth: { password: { secretKeyRef: { key: '', optional: true } } } },
  {
    auth: { password: { secretKeyRef: { name: 'Bad Name', key: 'a' } } },
    storage: STORAGE,
    sidecars: [{ name: 'marimo', image: '', securityContext: { runAsUser: -1 } }],
  },
  { sidecars: [{ name: 'a', image: 'a' }], source: '-x', content: '' },
  { env: Array.from({ length: 1001 }, (_, index) => ({ name: `V${index}` })) },
  undefined,
];
const storedFaults = (namespace) =>
  STORED_FAULTS.map((spec, index) => notebook(spec, { name: `${index}.old`, namespace }));

let cluster: Cluster;
beforeAll(async () => {
  const lax = without(CEL, 'maxLength', 'maxItems', 'minimum');
  delete lax.spec.versions[0].schema.openAPIV3Schema.properties.spec.default;
  cluster = await startCluster({ crd: lax });
  for (const object of [...storedFaults('default'), ...storedFaults('kube-system')])
    await cluster.client.create(NOTEBOOKS, object);
});
afterAll(() => cluster?.stop());

/** A dry run. Resolves with the causes of its refusal, as `field: message`. */
async function denials(object, isUpdate = false): Promise<string[]> {
  try {
    if (!isUpdate) await cluster.client.create(NOTEBOOKS, object, { dryRun: true });
    else {
      const { resourceVersion } = (await cluster.client.get(NOTEBOOKS, object.metadata)).metadata;
      const body = { ...object, metadata: { ...object.metadata, resourceVersion } };
      await cluster.client.transport.json({
        method: 'PUT',
        path: objectPath(NOTEBOOKS, object.metadata),
        query: '?dryRun=All',
        body,
      });
    }
    return [];
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return error.status.details?.causes?.map(({ field, message }) => `${field}: ${message}`) ?? [error.status.message];
  }
}

async function useCrd(hasCel): Promise<void> {
  await cluster.installCrd(hasCel ? parse(CRD) : without(CEL));
  // Only the CRD's refusal says "Invalid value".
  const probe = notebook({ source: 'a:b', content: 'a' }, { namespace: 'default' });
  await vi.waitUntil(async () => (await denials(probe)).join().includes('Invalid value') === hasCel, PATIENTLY);
}

async function denialsOfCase(namespace, { object, oldObject }): Promise<string[]> {
  if (oldObject) await cluster.client.create(NOTEBOOKS, inNamespace(namespace, oldObject));
  return denials(inNamespace(namespace, object), oldObject !== undefined);
}

async function expectNoTraps(namespace): Promise<void> {
  const { client } = cluster;
  for (const { apiVersion, kind, metadata } of storedFaults(namespace)) {
    await client.apply(NOTEBOOKS, { apiVersion, kind, metadata, status: { phase: 'Failed' } }, 'status');
    await client.patch(NOTEBOOKS, metadata, { metadata: { labels: { a: 'b' }, finalizers: ['example.com/hold'] } });
    await client.patch(NOTEBOOKS, metadata, { metadata: { annotations: { a: 'b' } }, spec: { suspend: true } });
  }
  const [badSize, badClass, , badPassword] = storedFaults(namespace).map(({ metadata }) => metadata);
  await client.patch(NOTEBOOKS, badSize, { spec: { storage: { size: '10Gi' } } });
  await expect(client.patch(NOTEBOOKS, badSize, { spec: { storage: { size: '20Gi' } } })).rejects.toThrow('422');
  await client.patch(NOTEBOOKS, badClass, { spec: { storage: { size: '1Gi', storageClassName: 'fast' } } });
  const stillBad = { auth: { password: { secretKeyRef: { key: '/' } } } };
  await expect(client.patch(NOTEBOOKS, badPassword, { spec: stillBad })).rejects.toThrow('422');

  for (const { metadata } of storedFaults(namespace)) {
    await client.delete(NOTEBOOKS, metadata);
    await client.patch(NOTEBOOKS, metadata, { metadata: { finalizers: null } });
  }
  expect(await client.list(NOTEBOOKS, { namespace })).toEqual([]);
}

describe('the CRD alone', () => {
  beforeAll(() => useCrd(true));

  test('denies what it can express, and nothing that is allowed', async () => {
    const namespace = await cluster.namespace();
    for (const row of CASES.filter(({ allowed, alsoBy }) => allowed || alsoBy)) {
      const lines = await denialsOfCase(namespace, row);
      if (row.alsoBy === 'schema') expect(lines.join(), row.title).toContain(Object.keys(row.denied)[0]);
      else expect(mismatches(lines, row.denied), row.title).toEqual([]);
    }
  });

  test('storage cannot be removed along with the whole spec', async () => {
    const { metadata } = await cluster.client.create(
      NOTEBOOKS,
      notebook({ storage: {} }, { namespace: await cluster.namespace() }),
    );
    await expect(cluster.client.patch(NOTEBOOKS, metadata, { spec: null })).rejects.toThrow('422');
  });

  test('traps no stored notebook', () => expectNoTraps('default'));

  test('explains its fields, and prints its columns', async () => {
    const namespace = await cluster.namespace();
    const { metadata } = await cluster.client.create(NOTEBOOKS, notebook({}, { namespace }));
    const ready = {
      type: 'Ready',
      status: 'False',
      reason: 'CloneFailed',
      message: '',
      lastTransitionTime: metadata.creationTimestamp,
    };
    const status = {
      phase: 'Failed',
      auth: 'Token',
      url: 'http://nb',
      conditions: [{ ...ready, type: 'Other', status: 'True' }, ready],
    };
    await cluster.client.apply(NOTEBOOKS, { metadata: { name: 'nb', namespace }, status }, 'status');
    const { stdout } = await cluster.kubectl(['get', 'mo', '-n', namespace]);
    expect(stdout).toMatch(
      /^NAME +PHASE +READY +REASON +AUTH +URL +AGE\nnb +Failed +False +CloneFailed +Token +http:\/\/nb +\d/,
    );
    expect((await cluster.kubectl(['explain', 'marimo.spec.storage'])).stdout).toContain('It may be added once');
  });
});

describe('the webhook alone', () => {
  beforeAll(async () => {
    await useCrd(false);
    await cluster.startWebhook();
  });

  test('answers the whole table', async () => {
    const namespace = await cluster.namespace();
    for (const row of CASES.filter(({ alsoBy }) => alsoBy !== 'schema')) {
      expect(mismatches(await denialsOfCase(namespace, row), row.denied), row.title).toEqual([]);
    }
  });
});

describe('both, through kubectl', () => {
  beforeAll(() => useCrd(true));
  const apply = (namespace, manifest, ...flags) =>
    cluster.kubectl(
      ['apply', '-n', namespace, '-f', '-', ...flags],
      typeof manifest === 'string' ? manifest : JSON.stringify(manifest),
    );

  test('apply --dry-run=server agrees with the table, and writes nothing', async () => {
    const namespace = await cluster.namespace();
    expect((await apply(namespace, stream(CASES.flatMap(({ oldObject }) => oldObject ?? [])))).code).toBe(0);
    const before = await cluster.client.list(NOTEBOOKS, { namespace });
    const { stdout, stderr } = await apply(
      namespace,
      stream(CASES.map(({ object }) => object)),
      '--dry-run=server',
      '-o',
      'name',
    );
    const admitted = stdout
      .trim()
      .split('\n')
      .map((line) => line.split('/')[1]);
    const titles = (keep) => CASES.filter(keep).map(({ title }) => title);
    expect(titles(({ object }) => admitted.includes(object.metadata.name))).toEqual(titles(({ allowed }) => allowed));
    const warnings = stderr.split('\n').filter((line) => line.startsWith('Warning: '));
    for (const [field, words] of CASES.flatMap(({ warned }) => Object.entries(warned))) {
      expect(warnings.filter((line) => line.startsWith(`Warning: ${field}: `)).join()).toContain(words);
    }
    expect(await cluster.client.list(NOTEBOOKS, { namespace })).toEqual(before);
  });

  test('kubectl prints every finding on a line of its own', async () => {
    const { object, denied } = CASES.find(({ title }) => title === 'several faults at once');
    const { stderr } = await apply('default', object);
    const [first, ...lines] = stderr.trimEnd().split('\n');
    expect(first).toContain('The MarimoNotebook "1st" is invalid');
    expect(
      mismatches(
        lines.map((line) => line.replace('* ', '')),
        denied,
      ),
    ).toEqual([]);
  });

  test('a dry run shows the hash that the apply stores, over a forged one, and nothing else changes', async () => {
    const namespace = await cluster.namespace();
    const manifest = notebook(
      { storage: STORAGE, content: 'a' },
      { annotations: { [HASH_ANNOTATION]: 'forged', mine: 'kept' } },
    );
    const preview = JSON.parse((await apply(namespace, manifest, '--dry-run=server', '-o', 'json')).stdout);
    expect(await cluster.client.list(NOTEBOOKS, { namespace })).toEqual([]);
    expect(await apply(namespace, manifest)).toMatchObject({ code: 0, stderr: '' });
    const stored = await cluster.client.get(NOTEBOOKS, { name: 'nb', namespace });
    expect(stored.metadata.annotations).toMatchObject({ [HASH_ANNOTATION]: podHash(stored), mine: 'kept' });
    expect(preview.metadata.annotations[HASH_ANNOTATION]).toBe(podHash(stored));
    expect(stored.spec).toEqual({ ...manifest.spec, image: expect.any(String), mode: 'edit', port: 2718 });
  });

  test.each([[[]], [['--server-side']], [['--validate=false']]])(
    'apply %j cannot open a notebook by a slip',
    async (flags) => {
      for (const auth of [{ password: null }, { pasword: { secretKeyRef: { name: 'a', key: 'b' } } }]) {
        const outcome = await apply('default', notebook({ auth }), ...flags);
        expect(outcome).toMatchObject({
          code: 1,
          stderr: expect.stringContaining(`spec.auth.${Object.keys(auth)[0]}`),
        });
      }
    },
  );

  test('generateName works, and check takes what kubectl get prints', async () => {
    const namespace = await cluster.namespace();
    const generated = await cluster.client.create(
      NOTEBOOKS,
      notebook({ storage: {} }, { generateName: 'a'.repeat(70), namespace }),
    );
    expect(generated.metadata.annotations[HASH_ANNOTATION]).toBe(podHash(generated));
    await apply(namespace, notebook({ storage: {}, content: 'a\nb\n' }));
    const { stdout } = await cluster.kubectl([
      'get',
      'marimos',
      '-n',
      namespace,
      '-o',
      'yaml',
      '--show-managed-fields',
    ]);
    expect(await cli(['check', '-'], stdout)).toEqual({ code: 0, stdout: '', stderr: '2 allowed, 0 denied\n' });
    const live = join(cluster.folder, 'live.yaml');
    writeFileSync(live, stdout);
    const edit = JSON.stringify(notebook({ storage: {}, content: 'c' }));
    expect((await cli(['check', '-', '--old', live], edit)).stdout).toContain(
      'restarts the notebook (changed: content)',
    );
  });

  test.each([
    ['client', []],
    ['server', ['--server-side']],
  ])('a null in podOverrides under %s-side apply: check --old agrees with the server', async (side, flags) => {
    const podOverrides = { containers: [{ name: 'marimo', livenessProbe: null }] };
    const object = notebook({ storage: STORAGE, podOverrides });
    const manifest = JSON.stringify({ ...object, metadata: { name: `null-${side}` } });
    const applied = await cluster.kubectl(['apply', ...flags, '-f', '-'], manifest);
    expect(applied.code).toBe(0);

    await cluster.kubectl(['annotate', 'marimo', `null-${side}`, 'marimo.io/restarted-at=now']);
    const live = (await cluster.kubectl(['get', 'marimo', `null-${side}`, '-o', 'json'])).stdout;
    const isKept = 'livenessProbe' in JSON.parse(live).spec.podOverrides.containers[0];
    expect(applied.stderr.includes('livenessProbe: plain kubectl apply drops this null')).toBe(!isKept);
    if (side === 'server') expect(isKept).toBe(true);
    writeFileSync(join(cluster.folder, 'live.json'), live);
    const { stdout, stderr } = await cli(['check', '-', '--old', join(cluster.folder, 'live.json')], manifest);
    expect(stdout + stderr).toContain('drops this null');
    expect(stdout + stderr).not.toContain('restarts');
  });

  test('no stored notebook is trapped', () => expectNoTraps('kube-system'));

  test('an apply starts `webhook --tls off` from cold, behind a proxy that ends TLS', async () => {
    let started: ReturnType<typeof startPlainWebhook> | undefined;
    const proxy = createServer(
      { cert: readFileSync(cluster.certFile), key: readFileSync(cluster.keyFile) },
      (socket) => {
        started ??= startPlainWebhook();
        void started.then(({ port }) => {
          const upstream = connect(port, '127.0.0.1');
          for (const end of [socket, upstream]) end.on('error', () => {});
          socket.pipe(upstream).pipe(socket);
        });
      },
    );
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(async () => {
      await (await started)?.stop('SIGKILL');
      proxy.close();
    });
    await cluster.registerWebhook(`https://127.0.0.1:${proxy.address().port}`, cluster.ca);
    // A new API server reads the registration before it admits anything, so the first apply takes the new address.
    await cluster.restartApiServer();
    const namespace = await cluster.namespace();
    expect(started).toBeUndefined();

    const { stdout, stderr } = await apply(namespace, notebook({ auth: {}, storage: {} }), '-o', 'json');
    expect(stderr).toContain('Warning: spec.auth: the notebook is open');
    const stored = JSON.parse(stdout);
    expect(stored.metadata.annotations[HASH_ANNOTATION]).toBe(podHash(stored));
    const metrics = await (await fetch(`${(await started).url}/metrics`)).text();
    expect(metrics).toContain('endpoint="validate",result="allowed"} 1');
  });
});
