// One set of behaviours, run under each trigger with that trigger's own permissions.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { CLAIMS, CONFIG_MAPS, PODS, SERVICES } from '../../kube/resources.ts';
import { childLabels, NOTEBOOKS } from '../../notebook/names.ts';
import { startCluster } from '../support/cluster.ts';
import { CONTENT, eventually, PASSWORD, Subject, TYPICAL } from '../support/subject.ts';
import { TRIGGERS } from '../support/triggers.ts';

const RESTRICTED = { 'pod-security.kubernetes.io/enforce': 'restricted' };
const uid = (object) => object.metadata.uid;
const secretsOf = (pod) => pod.spec.volumes.flatMap(({ secret }) => secret?.secretName ?? []);

let cluster;
beforeAll(async () => {
  cluster = await startCluster();
});
afterAll(() => cluster?.stop());

describe.each(Object.keys(TRIGGERS))('under %s', (name) => {
  let trigger;
  beforeAll(async () => {
    trigger = await TRIGGERS[name](cluster, { LOG_LEVEL: 'trace' });
  });
  afterAll(async () => {
    await trigger?.stop();
    for (const { metadata } of await cluster.client.list(NOTEBOOKS)) await cluster.client.delete(NOTEBOOKS, metadata);
  });

  test.concurrent('a notebook gets its children, and Running follows the Pod', async () => {
    const nb = await Subject.in(cluster, RESTRICTED);
    const { notebook, pod, service, claim, configMap, restart } = await nb.start(TYPICAL);
    for (const child of [pod, service, claim, configMap]) expect(child.metadata.labels).toEqual(childLabels('nb'));
    for (const child of [pod, service, configMap]) {
      expect(child.metadata.ownerReferences).toMatchObject([{ uid: uid(notebook), controller: true }]);
    }
    expect(claim.metadata.ownerReferences).toBeUndefined();
    expect(restart.status).toBe('False');
    expect(notebook.status).toMatchObject({
      phase: 'Pending',
      auth: 'Token',
      podName: 'nb',
      serviceName: 'nb',
      url: `http://nb.${nb.ref.namespace}.svc.cluster.local:2718`,
      sourceHash: expect.stringMatching(/^sha256:[0-9a-f]{16}$/),
    });

    await nb.markPodReady();
    expect(await nb.reason('Running')).toMatchObject({
      notebook: { status: { phase: 'Running' } },
      ready: { status: 'True' },
    });
    await nb.edit({ mode: 'run' });
    expect((await nb.settled()).ready.status).toBe('False');
  });

  test.concurrent('a password comes and goes with a new Pod each time', async () => {
    const nb = await Subject.in(cluster);
    const first = await nb.start();
    await nb.edit({ auth: PASSWORD });
    const second = await nb.settled();
    await nb.edit({ auth: null });
    const third = await nb.settled();
    expect([first, second, third].map(({ pod }) => secretsOf(pod))).toEqual([[], ['login'], []]);
    expect(new Set([first, second, third].map(({ pod }) => uid(pod))).size).toBe(3);
    expect((await nb.events()).map(({ message }) => message)).toEqual(
      Array(2).fill('Restarting because auth changed.'),
    );
  });

  test.concurrent('only a change of the hash restarts the Pod', async () => {
    const nb = await Subject.in(cluster);
    const before = await nb.start({ ...TYPICAL, resources: { limits: { cpu: '1' } } });
    const metadata = { labels: { team: 'a' }, annotations: { note: 'b', 'marimo.io/pod-spec-hash': 'forged' } };
    await nb.edit({ resources: { limits: { cpu: '1000m' } }, env: [], volumeRetention: 'Retain' }, metadata);
    expect(uid((await nb.settled()).pod)).toBe(uid(before.pod));
    await nb.edit({}, { annotations: { 'marimo.io/restarted-at': 'now' } });
    expect(uid((await nb.settled()).pod)).not.toBe(uid(before.pod));
  });

  test.concurrent('the Service is mended in place, and keeps what others added to its metadata', async () => {
    const nb = await Subject.in(cluster);
    const sidecars = [{ name: 'a-sidecar-with-a-long-name', image: 'busybox:1.36', exposePort: 2222 }];
    const { service } = await nb.start({ ...TYPICAL, sidecars });
    const added = { labels: { team: 'a' }, annotations: { note: 'b' } };
    await nb.patch(SERVICES, {
      metadata: { ...added, labels: { ...added.labels, 'app.kubernetes.io/instance': 'other' } },
      spec: {
        type: 'LoadBalancer',
        loadBalancerSourceRanges: ['192.0.2.0/24'],
        externalTrafficPolicy: 'Local',
        selector: { extra: 'x' },
        ports: [{ name: 'other', port: 80 }],
      },
    });
    await eventually(async () => expect((await nb.get(SERVICES)).spec).toEqual(service.spec));
    await nb.edit({ port: 8080 });
    const { metadata, spec } = (await nb.settled()).service;
    expect(metadata).toMatchObject({ ...added, uid: uid(service), labels: { ...added.labels, ...childLabels('nb') } });
    expect(spec).toMatchObject({ clusterIP: service.spec.clusterIP, ports: [{ port: 8080 }, { port: 2222 }] });
  });

  test.concurrent('the volume can be added later, outlives the notebook, and is attached again as it is', async () => {
    const nb = await Subject.in(cluster);
    expect((await nb.start()).claim).toBeUndefined();
    await nb.edit({ storage: { size: '1Gi', storageClassName: 'slow' } });
    const { claim, pod } = await nb.settled();
    expect(pod.spec.volumes).toContainEqual({ name: 'notebook-data', persistentVolumeClaim: { claimName: 'nb' } });
    expect(await nb.events('VolumeReattached')).toEqual([]);

    await nb.delete();
    await nb.create({ storage: { size: '5Gi', storageClassName: 'fast' } });
    expect(uid((await nb.reason('WaitingForCleanup')).pod)).toBe(uid(pod));
    await nb.collectGarbage();
    const again = await nb.settled();
    expect(again.claim).toEqual(claim);
    expect(again.ready.message).toContain('size 1Gi, not 5Gi, and class "slow", not "fast"');
    await eventually(async () => expect(await nb.events('VolumeReattached')).toHaveLength(1));
  });

  test.concurrent('the volume has an owner only under volumeRetention: Delete', async () => {
    const nb = await Subject.in(cluster);
    const { claim, notebook } = await nb.start({ ...TYPICAL, volumeRetention: 'Delete' });
    expect(claim.metadata.ownerReferences).toMatchObject([{ uid: uid(notebook) }]);
    await nb.edit({ volumeRetention: 'Retain' });
    await nb.reason('Starting');
    expect((await nb.get(CLAIMS)).metadata.ownerReferences).toBeUndefined();
  });

  test.concurrent('the ConfigMap follows content, and goes with it', async () => {
    const nb = await Subject.in(cluster);
    await nb.start({ content: CONTENT });
    await nb.edit({ content: '# two' });
    expect((await nb.settled()).configMap.data).toEqual({ 'notebook.py': '# two' });
    await nb.patch(CONFIG_MAPS, { data: { 'notebook.py': '# drift' } });
    await nb.settled();
    await nb.edit({ content: null });
    const { configMap, notebook } = await nb.settled();
    expect([configMap, notebook.status.sourceHash]).toEqual([undefined, undefined]);
  });

  test.concurrent('a deleted child comes back', async () => {
    const nb = await Subject.in(cluster);
    await nb.start(TYPICAL);
    for (const resource of [PODS, SERVICES, CONFIG_MAPS, CLAIMS]) {
      const before = await nb.get(resource);
      await nb.delete(resource);
      await eventually(async () => expect(uid(await nb.get(resource))).not.toBe(uid(before)));
    }
  });

  const strangers = [
    [PODS, { spec: { containers: [{ name: 'c', image: 'i' }] } }],
    [SERVICES, { spec: { ports: [{ port: 80 }] } }],
    [CLAIMS, { spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } } }],
    [CONFIG_MAPS, { data: { theirs: 'x' } }],
  ].map(([resource, body]) => [resource.kind, resource, body]);
  test.concurrent.each(strangers)(
    "a stranger's %s of the same name is left alone and reported",
    async (kind, resource, body) => {
      const nb = await Subject.in(cluster);
      const theirs = await nb.client.create(resource, { metadata: nb.refOf(resource), ...body });
      await nb.create(TYPICAL);
      const { ready, pod } = await nb.reason('NameConflict');
      expect(ready.message).toContain(`${kind} "${theirs.metadata.name}"`);
      expect(await nb.get(resource)).toEqual(theirs);
      if (resource !== PODS) expect(pod).toBeUndefined();
      await nb.delete(resource);
      expect((await nb.settled()).notebook.status.failedSteps).toBeUndefined();
      expect(await nb.events('NameConflict')).toHaveLength(1);
    },
  );

  test.concurrent('suspend stops the Pod and keeps the rest', async () => {
    const nb = await Subject.in(cluster);
    const { service, claim, configMap } = await nb.start(TYPICAL);
    await nb.edit({ suspend: true });
    expect(await nb.settled()).toMatchObject({
      pod: undefined,
      service,
      claim,
      configMap,
      notebook: { status: { phase: 'Suspended' } },
    });
    await nb.edit({ suspend: false });
    expect((await nb.settled()).pod).toBeDefined();
  });

  test.concurrent('a new Pod waits for the old one to stop', async () => {
    const nb = await Subject.in(cluster);
    await nb.start();
    await nb.markPodReady();
    await nb.patch(PODS, { metadata: { finalizers: ['example.com/slow'] } });
    await nb.edit({ mode: 'run' });
    expect((await nb.reason('Restarting')).ready.status).toBe('False');
    await nb.patch(PODS, { metadata: { finalizers: null } });
    await nb.settled();
  });

  test.concurrent('an edit that the cluster refuses leaves the Pod and its content as they are', async () => {
    const nb = await Subject.in(cluster, RESTRICTED);
    const { pod, configMap } = await nb.start(TYPICAL);
    await nb.edit({ content: '# new', podOverrides: { hostNetwork: true } });
    const refused = await nb.reason('PodSecurityViolation');
    expect(refused).toMatchObject({ pod, configMap, restart: { status: 'True', reason: 'EditNotApplied' } });
    expect(refused.ready.message).toMatch(/keeps running.*hostNetwork/);
    await nb.edit({ podOverrides: null });
    expect(uid((await nb.settled()).pod)).not.toBe(uid(pod));
  });

  test.concurrent('an open Pod goes when auth is added, even if its successor is refused', async () => {
    const nb = await Subject.in(cluster, RESTRICTED);
    await nb.start({ auth: {} });
    await nb.edit({ auth: PASSWORD, podOverrides: { hostNetwork: true } });
    expect((await nb.reason('PodSecurityViolation')).pod).toBeUndefined();
  });

  test.concurrent('a quota with room for one Pod lets it be replaced, but not by a larger one', async () => {
    const nb = await Subject.in(cluster);
    const resources = (memory) => ({ requests: { memory } });
    const { pod } = await nb.start({ resources: resources('1Gi') });
    await nb.setQuota({ 'requests.memory': '1536Mi' }, { 'requests.memory': '1Gi' }, 'b-memory', ['NotTerminating']);
    await nb.setQuota({ 'requests.memory': '0' }, { 'requests.memory': '0' }, 'c-jobs', ['Terminating']);
    await nb.setQuota({ pods: '1' }, { pods: '1' }, 'a-count');
    await nb.edit({ resources: resources('2Gi') });
    expect(uid((await nb.reason('QuotaExceeded')).pod)).toBe(uid(pod));

    await nb.edit({ resources: resources('1200Mi') });
    await eventually(async () => expect(await nb.get(PODS)).toBeUndefined());
    await nb.setQuota({ 'requests.memory': '1536Mi' }, { 'requests.memory': '0' }, 'b-memory', ['NotTerminating']);
    await nb.setQuota({ pods: '1' }, { pods: '0' }, 'a-count');
    await nb.settled();
  });

  test.concurrent('a Pod that ends is replaced, later each time', async () => {
    const nb = await Subject.in(cluster);
    await nb.start();
    for (const [count, status] of [
      [1, { phase: 'Failed', reason: 'Evicted' }],
      [2, { phase: 'Succeeded' }],
    ]) {
      const endedAt = Date.now();
      const ended = await nb.patchStatus(PODS, status);
      await eventually(async () => expect(uid(await nb.get(PODS))).not.toBe(uid(ended)));
      const { endedPod } = (await nb.settled()).notebook.status;
      expect(endedPod).toMatchObject({ uid: uid(ended), count });
      expect(Date.parse(endedPod.replaceAt) - endedAt).toBeGreaterThanOrEqual(count * 1000);
    }
    expect(await nb.events('Restarted')).toHaveLength(2);
  });

  test.concurrent('a stored notebook that is invalid gets a condition, and holds up no other', async () => {
    const nb = await Subject.in(cluster);
    const invalid = nb.sibling('01-intro');
    await invalid.create({ podOverrides: { containers: 'none' } });
    await nb.start();
    const { ready, pod, notebook } = await invalid.reason('InvalidSpec');
    expect(ready.message).toMatch(/metadata\.name.*spec\.podOverrides|spec\.podOverrides.*metadata\.name/s);
    expect([pod, notebook.status.phase]).toEqual([undefined, 'Failed']);
  });

  test.concurrent("the status is written by its own manager, beside another controller's condition", async () => {
    const nb = await Subject.in(cluster);
    await nb.client.apply(NOTEBOOKS, { metadata: nb.ref, spec: { port: 3000 } });
    await nb.settled();
    const theirs = {
      type: 'Billed',
      status: 'True',
      reason: 'Paid',
      message: '',
      lastTransitionTime: '2026-01-01T00:00:00Z',
    };
    await nb.client.apply(NOTEBOOKS, { metadata: nb.ref, status: { conditions: [theirs] } }, 'status');
    await nb.markPodReady();
    const { notebook } = await nb.reason('Running');
    expect(notebook.status.conditions).toContainEqual(theirs);
    const ours = notebook.metadata.managedFields.filter(({ manager }) => manager === 'marimo-serverless');
    expect(ours).toMatchObject([{ operation: 'Apply', subresource: 'status' }]);
    expect(Object.keys(ours[0].fieldsV1)).toEqual(['f:status']);
    const specs = notebook.metadata.managedFields.filter(({ fieldsV1 }) => fieldsV1['f:spec']);
    expect(specs).toMatchObject([{ manager: 'sandbox', fieldsV1: { 'f:spec': { 'f:port': {} } } }]);
  });

  test.concurrent('a planted secret reaches no log, Event or status, even when a refusal quotes it', async () => {
    const nb = await Subject.in(cluster);
    const policy = { metadata: { name: `quote-${nb.ref.namespace}` } };
    const policies = (kind, plural) => ({ apiVersion: 'admissionregistration.k8s.io/v1', kind, plural });
    const sidecar = { name: 's', image: 'i', command: ['planted-command'], args: ['planted "argument"'] };
    const spec = {
      ...TYPICAL,
      content: '# planted-content',
      env: [{ name: 'KEY', value: 'planted-value' }],
      sidecars: [sidecar],
    };
    await nb.start(spec);
    await nb.sibling('git').start({ source: 'https://me:planted-token@git.example.com/repo.git' });

    const quoted =
      'object.spec.containers[1].args[0] + object.spec.containers[0].env.filter(e, e.name == "KEY")[0].value';
    await nb.client.create(policies('ValidatingAdmissionPolicy', 'validatingadmissionpolicies'), {
      ...policy,
      spec: {
        matchConstraints: {
          resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
        },
        validations: [{ expression: 'false', messageExpression: `"no to " + ${quoted}` }],
      },
    });
    const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': nb.ref.namespace } };
    await nb.client.create(policies('ValidatingAdmissionPolicyBinding', 'validatingadmissionpolicybindings'), {
      ...policy,
      spec: { policyName: policy.metadata.name, validationActions: ['Deny'], matchResources: { namespaceSelector } },
    });
    const probe = { metadata: { ...nb.ref, name: 'probe' }, spec: { containers: [{ name: 'c', image: 'i' }] } };
    await eventually(() =>
      expect(nb.client.create(PODS, probe, { dryRun: true })).rejects.toMatchObject({ code: 422 }),
    );
    await nb.edit({ port: 3000 });
    const { notebook, ready } = await nb.reason('Refused');
    expect(ready.message).toContain('no to [hidden][hidden]');

    await eventually(async () => expect(await nb.events('Refused')).toHaveLength(1));
    await eventually(() => expect(trigger.logs()).toMatch(/"name":"KEY".*desired Pod/));
    expect(trigger.logs() + JSON.stringify([notebook.status, await nb.events()])).not.toContain('planted');
  });
});
