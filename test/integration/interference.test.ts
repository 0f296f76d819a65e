// Stale reads, other reconcilers and other controllers.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, beforeEach, expect, onTestFinished, test } from 'vitest';
import { reconcile } from '../../functions/reconcile.ts';
import { startReconciler } from '../../functions/triggers/reconciler.ts';
import { CLAIMS, CONFIG_MAPS, PODS, SERVICES } from '../../kube/resources.ts';
import { childLabels, HASH_ANNOTATION, NOTEBOOKS } from '../../notebook/names.ts';
import { resource } from '../../sandbox/installation.ts';
import { startCluster } from '../support/cluster.ts';
import { startProxy } from '../support/proxy.ts';
import { dice, seeds } from '../support/seeds.ts';
import { eventually, PASSWORD, Subject, TYPICAL } from '../support/subject.ts';
import { referenceEvent, runReady, send, TRIGGERS } from '../support/triggers.ts';

const CHILDREN = { pod: PODS, service: SERVICES, claim: CLAIMS, configMap: CONFIG_MAPS };
const uids = (state) => Object.keys(CHILDREN).map((child) => state[child].metadata.uid);

let cluster;
let proxy;
let nb;
beforeAll(async () => {
  cluster = await startCluster();
});
beforeEach(async () => {
  proxy = await startProxy(cluster);
  nb = await Subject.in(cluster);
});
afterEach(() => proxy.stop());
afterAll(() => cluster?.stop());

const runOnce = (subject = nb) => reconcile(proxy.context(), subject.ref);

async function watching() {
  const reconciler = startReconciler(proxy.context(), { namespaces: [nb.ref.namespace] });
  onTestFinished(reconciler.stop);
  await eventually(() => expect(proxy.calls.filter(({ verb, code }) => verb === 'watch' && code)).toHaveLength(5));
  return reconciler;
}

/** A reconciler whose watch of `plural` has stopped, and whose other calls wait until `finish`. */
async function lagging(plural) {
  const own = await startProxy(cluster);
  onTestFinished(() => own.stop());
  let runs = 0;
  const { queue, stop } = startReconciler(
    { ...own.context(), onRun: () => runs++ },
    { namespaces: [nb.ref.namespace] },
  );
  let release;
  const released = new Promise((resolve) => (release = resolve));
  own.handle = ({ kind, verb }, { forward }) =>
    kind === `watch ${plural}` ? forward((answer) => answer.resume()) : !['list', 'watch'].includes(verb) && released;
  await eventually(() => expect(own.calls.filter(({ verb, code }) => verb === 'watch' && code)).toHaveLength(5));
  return async function finish() {
    await eventually(() => expect(own.calls.length).toBeGreaterThan(10));
    const before = runs;
    release(false);
    await eventually(() => expect([runs > before, queue.depth]).toEqual([true, 0]));
    await stop();
    return own.writes().filter(({ code }) => code < 300);
  };
}

test.each(['marimos', 'pods', 'configmaps'])(
  'a stale cache of %s undoes nothing that a fresher reconciler did',
  async (plural) => {
    await nb.create({ ...TYPICAL, volumeRetention: 'Delete', auth: {} });
    await runOnce();
    const finishStale = await lagging(plural);
    await nb.edit({ content: '# two', port: 3000, volumeRetention: 'Retain', auth: PASSWORD });
    await runOnce();
    const fresh = await nb.settled();
    expect(await finishStale()).toEqual([]);
    const { pod, service, claim, configMap } = await nb.settled();
    expect({ pod, service, claim, configMap }).toEqual({
      ...fresh,
      notebook: undefined,
      ready: undefined,
      restart: undefined,
    });
    expect(proxy.podsMade(nb.ref.namespace)).toBe(2);
  },
);

test('a reconciler that has not seen the Pod become ready does not take Running back', async () => {
  await nb.create();
  await runOnce();
  const finishStale = await lagging('pods');
  await nb.markPodReady();
  await runOnce();
  expect(await finishStale()).toEqual([]);
  expect((await nb.get()).status.phase).toBe('Running');
});

test("a reconciler that still sees a deleted notebook leaves its successor's children and status alone", async () => {
  await nb.create({ ...TYPICAL, volumeRetention: 'Delete' });
  await runOnce();
  const finishStale = await lagging('marimos');
  await nb.edit({ volumeRetention: 'Retain' });
  await runOnce();
  const { claim } = await nb.state();
  await nb.delete();
  await nb.create({ ...TYPICAL, content: '# successor', port: 3000 });
  await nb.collectGarbage();
  await runOnce();
  expect(await finishStale()).toEqual([]);

  const fn = await runReady(cluster, 'function');
  for (const kind of [NOTEBOOKS, PODS]) await send(fn.url, referenceEvent(kind, nb.ref, 'delete'));
  await fn.stop();
  const after = await nb.settled();
  expect(after.claim).toEqual(claim);
  expect(after.pod.metadata.ownerReferences).toMatchObject([{ uid: after.notebook.metadata.uid }]);
  expect(proxy.podsMade(nb.ref.namespace)).toBe(2);
});

test.each(seeds(1))('two reconcilers and a function agree under rapid edits (seed %i)', async (seed) => {
  const env = { KUBECONFIG: proxy.kubeconfig, WATCH_NAMESPACES: nb.ref.namespace };
  const triggers = await Promise.all(['watch', 'watch', 'knative'].map((name) => TRIGGERS[name](cluster, env)));
  const roll = dice(seed);
  const [busy, quiet] = [nb, nb.sibling('quiet')];
  const [, before] = await Promise.all([busy.start(TYPICAL), quiet.start(TYPICAL)]);
  const last = { ...TYPICAL, content: '# last', port: 4000, suspend: false };
  for (let edit = 1; edit <= 30; edit++) {
    await busy.edit([{ content: `# ${edit}` }, { port: 3000 + edit }, { suspend: roll(2) === 0 }][roll(3)]);
    await quiet.edit({ volumeRetention: edit % 2 ? 'Delete' : 'Retain' }, { labels: { edit: `${edit}` } });
    await sleep(roll(60));
  }
  await busy.edit(last);
  const { pod } = await busy.settled();
  await quiet.settled();
  await Promise.all(triggers.map(({ stop }) => stop()));

  expect((await busy.get(PODS)).metadata.uid).toBe(pod.metadata.uid);
  expect(uids(await quiet.state())).toEqual(uids(before));
  expect((await quiet.get(CLAIMS)).metadata.ownerReferences).toBeUndefined();
  const made = proxy.calls.filter(({ kind, code }) => kind === 'create pods' && code === 201);
  const ofLastSpec = made.filter(({ body }) => body.includes(pod.metadata.annotations[HASH_ANNOTATION]));
  expect(ofLastSpec).toHaveLength(1);
  const alone = await Subject.in(cluster);
  await alone.create(last);
  await runOnce(alone);
  expect(await busy.snapshot()).toEqual(await alone.snapshot());
});

test('a webhook that injects a sidecar and changes resources causes no restart', async () => {
  const patch = [
    { op: 'add', path: '/spec/containers/0/resources', value: { requests: { cpu: '5m' } } },
    { op: 'add', path: '/spec/containers/0', value: { name: 'mesh', image: 'mesh' } },
  ];
  const injector = createServer(
    { cert: readFileSync(cluster.certFile), key: readFileSync(cluster.keyFile) },
    (request, reply) => {
      void json(request).then(({ apiVersion, kind, request: { uid } }) => {
        const response = { uid, allowed: true, patchType: 'JSONPatch', patch: btoa(JSON.stringify(patch)) };
        reply.setHeader('content-type', 'application/json').end(JSON.stringify({ apiVersion, kind, response }));
      });
    },
  );
  await new Promise((listening) => injector.listen(0, '127.0.0.1', listening));
  onTestFinished(() => injector.close().closeAllConnections());
  await cluster.client.create(resource('admissionregistration.k8s.io/v1', 'MutatingWebhookConfiguration'), {
    metadata: { name: 'mesh' },
    webhooks: [
      {
        name: 'mesh.example.com',
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': nb.ref.namespace } },
        rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
        clientConfig: { url: `https://127.0.0.1:${injector.address().port}`, caBundle: btoa(cluster.ca) },
      },
    ],
  });
  const probe = { metadata: nb.ref, spec: { containers: [{ name: 'c', image: 'i' }] } };
  await eventually(async () =>
    expect((await cluster.client.create(PODS, probe, { dryRun: true })).spec.containers).toHaveLength(2),
  );

  await nb.create(TYPICAL);
  for (let pass = 0; pass < 3; pass++) await runOnce();
  expect((await nb.settled()).pod.spec.containers).toMatchObject([
    { name: 'mesh' },
    { resources: { requests: { cpu: '5m' } } },
  ]);
  expect(proxy.writes()).toHaveLength(5);
});

test('children whose labels were stripped get them back, and keep their UIDs', async () => {
  await watching();
  const before = await nb.start({ ...TYPICAL, volumeRetention: 'Delete' });
  for (const kind of Object.values(CHILDREN)) {
    await nb.patch(kind, { metadata: { labels: null } });
    await eventually(async () => expect((await nb.get(kind)).metadata.labels).toEqual(childLabels('nb')));
  }
  expect(uids(await nb.settled())).toEqual(uids(before));
});

test('a retained volume whose labels were stripped is not lost, and the status says how to get it back', async () => {
  await watching();
  const before = await nb.start(TYPICAL);
  await nb.patch(CLAIMS, { metadata: { labels: null } });
  const { ready, pod } = await nb.reason('NameConflict');
  expect(pod).toEqual(before.pod);
  const [, advice] = /kubectl (label .*=marimo-operator)/.exec(ready.message);
  expect(await cluster.kubectl(['-n', nb.ref.namespace, ...advice.split(' ')])).toMatchObject({ code: 0 });
  expect(uids(await nb.settled())).toEqual(uids(before));
});

test('in a namespace that is being deleted, the refusal is recorded once and the end is quiet', async () => {
  const { queue } = await watching();
  await nb.start(TYPICAL);
  await cluster.client.delete(resource('v1', 'Namespace'), { name: nb.ref.namespace });
  const probe = { metadata: nb.sibling('probe').ref };
  await eventually(() =>
    expect(cluster.client.create(CONFIG_MAPS, probe, { dryRun: true })).rejects.toMatchObject({ code: 403 }),
  );
  await nb.delete(PODS);
  expect((await nb.reason('Refused')).ready.message).toContain('being terminated');
  await nb.delete();
  await nb.collectGarbage();
  expect(await runOnce()).toEqual({ retryHelps: false });
  expect([queue.depth, proxy.podsMade(nb.ref.namespace)]).toEqual([0, 1]);
});

test('after a restore from backup, with new UIDs and no owners, the children are taken back as they are', async () => {
  const original = await Subject.in(cluster);
  await original.create(TYPICAL);
  await runOnce(original);
  const backup = await original.state();
  for (const [name, kind] of Object.entries({ ...CHILDREN, notebook: NOTEBOOKS })) {
    const { metadata, status: _status, ...rest } = backup[name];
    if (rest.spec?.clusterIP) rest.spec = { ...rest.spec, clusterIP: undefined, clusterIPs: undefined };
    const { labels, annotations } = metadata;
    await cluster.client.create(kind, { ...rest, metadata: { ...nb.refOf(kind), labels, annotations } });
  }
  const failed = {
    step: 'create Pod',
    reason: 'Refused',
    message: '',
    transient: false,
    generation: 9,
    attempts: 1,
    retryAt: new Date(),
  };
  await nb.patchStatus(NOTEBOOKS, { ...backup.notebook.status, observedGeneration: 9, failedSteps: [failed] });
  const restored = await nb.state();

  await runOnce();
  const after = await nb.settled();
  expect(uids(after)).toEqual(uids(restored));
  expect(after.restart.status).toBe('False');
  for (const child of [after.pod, after.service, after.configMap]) {
    expect(child.metadata.ownerReferences).toMatchObject([{ uid: after.notebook.metadata.uid }]);
  }
  proxy.calls.length = 0;
  await runOnce();
  expect(proxy.writes()).toEqual([]);
});

test('a volume that is deleted under a running Pod holds up a restart, which would destroy it', async () => {
  await watching();
  const { pod } = await nb.start(TYPICAL);
  await nb.patch(CLAIMS, { metadata: { finalizers: ['kubernetes.io/pvc-protection'] } });
  await nb.delete(CLAIMS);
  await eventually(async () => expect((await nb.state()).ready.message).toContain('copy the files out'));
  await nb.edit({ mode: 'run' });
  expect((await nb.reason('WaitingForCleanup')).pod).toEqual(pod);
});

test('a patch that another webhook undoes is reported, and backs off', async () => {
  await nb.create();
  await runOnce();
  await nb.patch(SERVICES, { spec: { type: 'NodePort' } });
  proxy.handle = (call) => {
    if (call.kind === 'patch services') call.body = '{}'.padEnd(call.body.length);
  };
  expect(await runOnce()).toEqual({ dueAt: expect.any(Number), retryHelps: false });
  expect((await nb.state()).ready).toMatchObject({ reason: 'Refused', message: expect.stringContaining('undoes') });
  expect(proxy.calls.filter(({ kind }) => kind === 'patch services')).toHaveLength(1);
});

test.each(['\x7f\x92', 'a\x85b\u2028 c', `x${'😀'.repeat(2000)}`, '😀'.repeat(2000)])(
  'a refusal with awkward characters is written to the status once (%#)',
  async (message) => {
    await nb.create();
    proxy.handle = ({ kind }, { fail }) => kind === 'create pods' && (fail(403, {}, { message }), true);
    await runOnce();
    expect((await nb.state()).ready.message).toContain(message.slice(0, 7 - (message.codePointAt(0) > 0xffff)));
    expect(proxy.calls.filter(({ kind }) => kind === 'patch status')).toHaveLength(1);
  },
);
