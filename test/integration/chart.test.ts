// The chart against a real API server. There is no node, so the webhook is registered and down.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { NOTEBOOKS } from '../../notebook/names.ts';
import { RELEASE, resource } from '../../sandbox/installation.ts';
import { startCluster } from '../support/cluster.ts';
import { eventually } from '../support/subject.ts';
import { asList, CHART, lacksProgram, renderChart, succeed } from '../support/tools.ts';

const { REFERENCE_DIR } = process.env;
if (!REFERENCE_DIR) console.warn("Skipping tests that need others' CRDs: REFERENCE_DIR is not set");

const CRDS = resource('apiextensions.k8s.io/v1', 'CustomResourceDefinition');
const CRD = { name: 'marimos.marimo.io' };
const NOTEBOOK = { name: 'kept', namespace: 'default' };
const RESTRICTED = { 'pod-security.kubernetes.io/warn': 'restricted' };

describe.skipIf(lacksProgram('helm'))('the chart', () => {
  let cluster;
  const helm = (...args) => succeed('helm', [...args, '--kubeconfig', cluster.kubeconfig]);
  /** As docs/install.md has it. */
  const install = async (values) => {
    const isHelm3 = (await succeed('helm', ['version', '--short'])).startsWith('v3');
    const flags = ['--install', '--take-ownership', ...(isHelm3 ? [] : ['--force-conflicts'])];
    await helm('upgrade', ...CHART, '--set', values, ...flags);
  };
  const kubectl = async (args, stdin) => {
    const { code, stdout, stderr } = await cluster.kubectl(args, stdin);
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    return stdout;
  };
  const dryRun = (objects) => kubectl(['apply', '--dry-run=server', '--validate=strict', '-f', '-'], asList(objects));
  const create = (name) => cluster.client.create(NOTEBOOKS, { metadata: { name, namespace: 'default' }, spec: {} });

  async function may(role, verb, resourceName, namespace, name) {
    const group = resourceName === 'marimos' ? 'marimo.io' : '';
    const spec = {
      user: `system:serviceaccount:${RELEASE}:${RELEASE}-${role}`,
      resourceAttributes: { verb, group, resource: resourceName, namespace, name },
    };
    const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
    return (await cluster.client.transport.json({ method: 'POST', path, body: { spec } })).status.allowed;
  }

  beforeAll(async () => {
    cluster = await startCluster({ crd: false });
    await cluster.client.create(resource('v1', 'Namespace'), { metadata: { name: RELEASE, labels: RESTRICTED } });
    if (REFERENCE_DIR) await kubectl(['apply', '-f', join(REFERENCE_DIR, 'crds/marimo-operator-v0.2.2.yaml')]);
    else await kubectl(['apply', '-f', 'manifests/crd.yaml']);
    await eventually(() =>
      cluster.client.create(NOTEBOOKS, {
        metadata: { ...NOTEBOOK, finalizers: ['example.com/hold'] },
        spec: { content: 'import marimo', storage: { size: '1Gi' } },
      }),
    );
  });
  afterAll(() => cluster?.stop());

  test('installs over a CRD that kubectl applied, and leaves its notebooks as they are', async () => {
    const [before, crd] = [await cluster.client.get(NOTEBOOKS, NOTEBOOK), await cluster.client.get(CRDS, CRD)];
    await install('image=a');

    const after = await cluster.client.get(CRDS, CRD);
    expect(after.metadata.uid).toBe(crd.metadata.uid);
    expect(after.spec.versions).toEqual(parse(readFileSync('manifests/crd.yaml', 'utf8')).spec.versions);
    expect(await cluster.client.get(NOTEBOOKS, NOTEBOOK)).toMatchObject(before);
  });

  test('with the webhook down, specs and annotations are frozen, and the rest can be edited', async () => {
    const patch = (body) => cluster.client.patch(NOTEBOOKS, NOTEBOOK, body);
    const refused = { status: { message: expect.stringContaining('failed calling webhook') } };
    await eventually(() =>
      expect(patch({ metadata: { annotations: { at: String(Math.random()) } } })).rejects.toMatchObject(refused),
    );
    await expect(patch({ spec: { port: 3000 } })).rejects.toMatchObject(refused);
    await expect(create('new')).rejects.toMatchObject(refused);

    await cluster.client.apply(NOTEBOOKS, { metadata: NOTEBOOK, status: { phase: 'Pending' } }, 'status');
    const { metadata, status } = await patch({ metadata: { finalizers: null, labels: { a: 'b' } } });
    expect([metadata.finalizers, metadata.labels, status.phase]).toEqual([undefined, { a: 'b' }, 'Pending']);
    await kubectl(['delete', 'marimo', NOTEBOOK.name, '--dry-run=server']);
  });

  test("no role can read users' Secrets or delete a volume", async () => {
    expect(await may('reconciler', 'create', 'pods', 'default')).toBe(true);
    expect(await may('webhook', 'get', 'secrets', RELEASE, `${RELEASE}-webhook`)).toBe(true);
    expect(await may('webhook', 'get', 'secrets', RELEASE, 'other')).toBe(false);
    expect(await may('webhook', 'get', 'secrets', 'default', `${RELEASE}-webhook`)).toBe(false);
    for (const file of readdirSync('manifests/chart/files/rbac').filter((name) => name !== 'webhook.yaml')) {
      for (const { resources, verbs } of Object.values(
        parse(readFileSync(`manifests/chart/files/rbac/${file}`, 'utf8')),
      ).flat()) {
        expect([...resources, ...verbs].filter((word) => ['secrets', '*'].includes(word))).toEqual([]);
        if (resources.includes('persistentvolumeclaims')) expect(verbs).not.toContain('delete');
      }
    }
  });

  test("an upgrade to a platform's certificate ends the trust in the webhook's own, and can be undone", async () => {
    const kind = resource('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration');
    const read = () => cluster.client.get(kind, { name: RELEASE });
    const { webhooks } = await read();
    webhooks[0].clientConfig.caBundle = btoa('what the replicas wrote');
    await cluster.client.patch(kind, { name: RELEASE }, { webhooks });

    await install('image=a,webhook.url=https://127.0.0.1:1');
    const handedOver = await read();
    expect(handedOver.webhooks[0].clientConfig).toEqual({ url: 'https://127.0.0.1:1/validate' });
    expect(handedOver.metadata.annotations).toHaveProperty(['marimo.io/certificate-provider'], 'platform');

    await install('image=a');
    expect((await read()).metadata.annotations).not.toHaveProperty(['marimo.io/certificate-provider']);
  });

  test('an upgrade to watchNamespaces grants in those, and takes the permissions away elsewhere', async () => {
    const team = await cluster.namespace();
    await install(`image=a,watchNamespaces={${team}},ownerChangesNeedDelete=true`);
    await eventually(async () => expect(await may('reconciler', 'delete', 'persistentvolumeclaims', team)).toBe(true));
    await eventually(async () => expect(await may('reconciler', 'watch', 'marimos', team)).toBe(true));
    await eventually(async () => expect(await may('reconciler', 'create', 'pods', 'default')).toBe(false));
  });

  test('uninstalling keeps the notebooks, and leaves nothing in their way', async () => {
    await helm('uninstall', RELEASE, '--namespace', RELEASE);
    expect(await cluster.client.get(NOTEBOOKS, NOTEBOOK)).toBeDefined();
    await eventually(() => create('after-uninstall'));
  });

  // A Pod that the restricted profile would refuse draws a warning, which fails these.
  test.each([
    [{}],
    [{ networkPolicy: { enabled: true }, policies: [{ expression: 'true', message: 'm' }], imagePullSecrets: ['a'] }],
    [
      {
        nodeSelector: { pool: 'system' },
        tolerations: [{ operator: 'Exists' }],
        priorityClassName: 'system-cluster-critical',
      },
    ],
    [{ webhook: { url: 'https://hook.example/' } }],
    [{ webhook: { url: 'https://hook.example', platform: 'external' } }],
    [{ webhook: { tlsSecret: 'mine', caBundle: '-----BEGIN CERTIFICATE-----' } }],
  ])('%j passes a strict dry run', async (values) => {
    const objects = (await renderChart(values)).filter(({ kind }) => kind !== CRDS.kind);
    expect((await dryRun(objects)).trim().split('\n')).toHaveLength(objects.length);
  });

  describe.skipIf(!REFERENCE_DIR)("against Knative's and KEDA's CRDs", () => {
    beforeAll(async () => {
      const files = readdirSync(join(REFERENCE_DIR, 'crds')).filter((name) => /^(knative|keda)/.test(name));
      const fileFlags = files.flatMap((name) => ['-f', join(REFERENCE_DIR, 'crds', name)]);
      expect((await cluster.kubectl(['create', ...fileFlags])).code).toBe(0);
      await kubectl(['wait', '--for=condition=Established', ...fileFlags]);
    });

    test.each([
      [{ trigger: 'keda' }, 'scaledobject.keda.sh'],
      [{ trigger: 'knative' }, 'apiserversource.sources.knative.dev'],
      [{ trigger: 'knative', watchNamespaces: ['default'], knative: { brokerClass: 'Kafka' } }, 'broker.eventing'],
      [
        {
          webhook: { platform: 'knative', url: 'https://hook.example' },
          policies: [{ expression: 'true', message: 'm' }],
        },
        `service.serving.knative.dev/${RELEASE}-admission`,
      ],
    ])('%j passes a strict dry run', async (values, expected) => {
      const objects = (await renderChart(values)).filter(({ kind }) => kind !== CRDS.kind);
      expect(await dryRun(objects)).toContain(expected);
    });
  });
});
