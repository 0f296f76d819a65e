import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { CLAIMS, CONFIG_MAPS, PODS, SERVICES } from '../../kube/resources.ts';
import { podHash, sha256 } from '../../notebook/hash.ts';
import { NOTEBOOKS } from '../../notebook/names.ts';
import { podAuth } from '../../notebook/pod-auth.ts';
import { leftByOperator, operatorClient } from '../support/adopted.ts';
import { startCluster } from '../support/cluster.ts';
import { eventually, PASSWORD, Subject, TYPICAL } from '../support/subject.ts';
import { runReady } from '../support/triggers.ts';

const { REFERENCE_DIR } = process.env;
const GUIDE = readFileSync('docs/migration.md', 'utf8');
const uid = (object) => object.metadata.uid;

describe('children that marimo-operator left', () => {
  const cases = {
    plain: {},
    'unapplied-content': { spec: { ...TYPICAL, content: '# newer' } },
    'late-storage': { isScratch: true },
    'stale-port': { spec: { ...TYPICAL, port: 9000 } },
    'stale-content': { spec: { ...TYPICAL, content: '# newer' } },
    'open-run': { spec: { ...TYPICAL, mode: 'run' }, args: ['run', '--headless'] },
    'open-edit': { spec: { ...TYPICAL, auth: PASSWORD }, args: ['edit', '--no-token'] },
    'meant-open': { spec: { ...TYPICAL, auth: {} }, args: ['edit', '--no-token'] },
    invalid: { spec: { ...TYPICAL, podOverrides: { nodeSelectr: {} } } },
    'invalid-open': { spec: { ...TYPICAL, mode: 'run', podOverrides: { nodeSelectr: {} } }, args: ['run'] },
  };
  const before = {};
  let cluster;
  let home;
  let listedAsOpen;
  beforeAll(async () => {
    cluster = await startCluster();
    home = await Subject.in(cluster);
    for (const [name, options] of Object.entries(cases))
      before[name] = await leftByOperator(home.sibling(name), options);
    // Times on objects count in seconds.
    await sleep(1100);
    const unapplied = home.sibling('unapplied-content').refOf(CONFIG_MAPS);
    await operatorClient(cluster.client).patch(CONFIG_MAPS, unapplied, { data: { 'notebook.py': '# newer' } });
    const [, command, template] = /kubectl (get marimos,pods .*) -o go-template='([^']+)'/.exec(GUIDE);
    listedAsOpen = await cluster.kubectl([...command.split(' '), '-o', `go-template=${template}`]);
    await runReady(cluster, 'reconciler');
  });
  afterAll(() => cluster?.stop());

  test('are adopted without a restart, and the volume loses its owner', async () => {
    const nb = home.sibling('plain');
    const { pod, claim, restart } = await nb.settled();
    expect([uid(pod), uid(claim)]).toEqual([uid(before.plain.pod), uid(before.plain.claim)]);
    expect(claim.metadata.ownerReferences).toBeUndefined();
    expect(restart).toMatchObject({ status: 'True', reason: 'Adopted' });
    expect(await nb.events()).toEqual([]);

    await nb.edit({ env: [{ name: 'A', value: 'b' }] });
    expect((await nb.settled()).restart.status).toBe('False');
    expect(await nb.events()).toMatchObject([{ message: 'Restarting because env changed.' }]);
  });

  test('a Pod that never mounted its storage says that a restart discards its files, and so does the edit', async () => {
    const { restart } = await home.sibling('late-storage').settled();
    expect(restart).toMatchObject({ reason: 'VolumeNotMounted', message: expect.stringContaining('copy them out') });
    await cluster.startWebhook();
    const restarting = (name) =>
      cluster.kubectl([
        '-n',
        home.ref.namespace,
        'annotate',
        'marimo',
        name,
        'marimo.io/restarted-at=now',
        '--dry-run=server',
      ]);
    expect((await restarting('late-storage')).stderr).toContain('files will be discarded');
    expect((await restarting('plain')).stderr).toMatch(/restarts the notebook \(changed: restarted-at\)\.\n$/);
  });

  test('a stale port is corrected, and targets the adopted Pod by name', async () => {
    const { service, pod } = await home.sibling('stale-port').settled();
    expect(service.spec.ports).toEqual([{ name: 'http', port: 9000, targetPort: 'http', protocol: 'TCP' }]);
    expect([uid(service), uid(pod)]).toEqual([uid(before['stale-port'].service), uid(before['stale-port'].pod)]);
  });

  test('the ConfigMap records which content the volume was given', async () => {
    const { configMap } = await home.sibling('stale-content').settled();
    expect(configMap.data).toEqual({ 'notebook.py': '# newer', 'adopted.sha256': sha256(TYPICAL.content) });
    expect((await home.sibling('unapplied-content').settled()).configMap.data).toEqual({ 'notebook.py': '# newer' });
  });

  test.each([
    ['open-run', 'Token'],
    ['open-edit', 'Password'],
  ])('%s: a Pod that is open against its spec is replaced at once', async (name, auth) => {
    const { pod, claim } = await home.sibling(name).settled();
    expect(podAuth(pod.spec)).toBe(auth);
    expect(uid(claim)).toBe(uid(before[name].claim));
  });

  test('a Pod that is meant to be open stays', async () => {
    expect(uid((await home.sibling('meant-open').settled()).pod)).toBe(uid(before['meant-open'].pod));
  });

  test("the guide's command lists the Pods that will be replaced at once", () => {
    const { namespace } = home.ref;
    expect(listedAsOpen.stdout.trim().split('\n')).toEqual(
      ['invalid-open', 'open-edit', 'open-run'].map((name) => `${namespace}/${name}`),
    );
  });

  test("the guide's wait ends, and then no volume has an owner", async () => {
    const [, owned] = /-o jsonpath='(\{range.*)'/.exec(GUIDE);
    const [, status] = /--for=jsonpath='(.*)'/.exec(GUIDE);
    const waited = await cluster.kubectl(['wait', 'marimos', '--all', '-A', `--for=jsonpath=${status}`]);
    expect(waited.stdout.match(/condition met/g)).toHaveLength(Object.keys(cases).length);
    const listOwned = async () => (await cluster.kubectl(['get', 'pvc', '-A', '-o', `jsonpath=${owned}`])).stdout;
    expect(await listOwned()).toBe('');
    await home.sibling('disposable').start({ ...TYPICAL, volumeRetention: 'Delete' });
    expect(await listOwned()).toBe(`${home.ref.namespace}/disposable\n`);
  });

  test('an invalid notebook keeps its Pod and its volume, and restarts once corrected', async () => {
    const nb = home.sibling('invalid');
    const { pod, claim } = await nb.reason('InvalidSpec');
    expect([uid(pod), claim.metadata.ownerReferences]).toEqual([uid(before.invalid.pod), undefined]);
    await nb.edit({ podOverrides: null });
    expect(uid((await nb.settled()).pod)).not.toBe(uid(pod));
  });

  test("an invalid notebook's open Pod goes too, and the operator's podName with it", async () => {
    await eventually(async () => {
      const { pod, notebook } = await home.sibling('invalid-open').reason('InvalidSpec');
      expect([pod, notebook.status.podName]).toEqual([undefined, '']);
    });
  });
});

test('objects recorded from marimo-operator open whole and keep their UIDs', async ({ skip, onTestFinished }) => {
  skip(!REFERENCE_DIR, "set REFERENCE_DIR to a folder with marimo-operator's CRD and objects");
  const read = (path) => readFileSync(join(REFERENCE_DIR, path), 'utf8');
  const cluster = await startCluster({ crd: read('crds/marimo-operator-v0.2.2.yaml') });
  onTestFinished(() => cluster.stop());
  const client = operatorClient(cluster.client);

  const restore = async (folder, files) => {
    const recorded = (file) => JSON.parse(read(`marimo-operator-objects/${folder}/${file}.json`));
    const nb = new Subject(client, 'default', recorded('notebook').metadata.name);
    for (const [file, resource] of Object.entries({ notebook: NOTEBOOKS, ...files })) {
      const { metadata, status, ...object } = recorded(file);
      const owner = await nb.get();
      const ownerReferences = metadata.ownerReferences?.map((reference) => ({ ...reference, uid: uid(owner) }));
      const fresh = { ...metadata, ownerReferences, uid: undefined, resourceVersion: undefined };
      const addresses =
        resource === SERVICES ? { spec: { ...object.spec, clusterIP: undefined, clusterIPs: undefined } } : {};
      await client.create(resource, { ...object, ...addresses, metadata: fresh });
      if (status && resource !== SERVICES) await nb.patchStatus(resource, status);
    }
    return [nb, await nb.state()];
  };
  const children = { pod: PODS, service: SERVICES, pvc: CLAIMS };
  const restored = [
    await restore('content-storage', { ...children, configmap: CONFIG_MAPS }),
    await restore('source-storage-password-sidecar', children),
  ];
  await cluster.installCrd();
  await cluster.startWebhook();
  await runReady(cluster, 'reconciler');

  for (const [nb, before] of restored) {
    await eventually(async () =>
      expect((await nb.state()).restart).toMatchObject({ status: 'True', reason: 'Adopted' }),
    );
    const { notebook, pod, claim, service } = await nb.state();
    expect(notebook.spec).toEqual(before.notebook.spec);
    expect(notebook.status).toMatchObject({
      url: before.notebook.status.url,
      sourceHash: before.notebook.status.sourceHash,
    });
    expect([pod, claim, service].map(uid)).toEqual([before.pod, before.claim, before.service].map(uid));
    expect(pod.metadata.annotations['marimo.io/pod-spec-hash']).toBe(podHash(notebook));
    expect(claim.metadata.ownerReferences).toBeUndefined();
    const portNames = pod.spec.containers.flatMap(({ ports }) => ports.map(({ name }) => name));
    expect(service.spec.ports.map(({ targetPort }) => targetPort)).toEqual(portNames);
  }
  expect((await restored[1][0].state()).notebook.status.phase).toBe('Running');
});
