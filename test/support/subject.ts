// One notebook under test, with the handles that a user and the absent controllers would have on it.
import { expect, vi } from 'vitest';
import { CLAIMS, CONFIG_MAPS, EVENTS, objectPath, PODS, QUOTAS, SERVICES } from '../../kube/resources.ts';
import { podHash } from '../../notebook/hash.ts';
import { HASH_ANNOTATION, NOTEBOOKS } from '../../notebook/names.ts';

export const CONTENT = 'import marimo\napp = marimo.App()\n';
export const TYPICAL = { content: CONTENT, storage: { size: '1Gi' } };
export const PASSWORD = { password: { secretKeyRef: { name: 'login', key: 'password' } } };

export const eventually = (check, timeout = 40_000) => vi.waitFor(check, { timeout, interval: 40 });

export class Subject {
  client;
  ref;

  constructor(client, namespace, name = 'nb') {
    this.client = client;
    this.ref = { namespace, name };
  }

  static async in(cluster, labels?) {
    return new Subject(cluster.client, await cluster.namespace(labels));
  }

  sibling(name) {
    return new Subject(this.client, this.ref.namespace, name);
  }

  create(spec = {}, metadata = {}) {
    return this.client.create(NOTEBOOKS, { metadata: { ...this.ref, ...metadata }, spec });
  }

  /** Creates it and waits for its children. */
  async start(spec = {}) {
    await this.create(spec);
    return this.settled();
  }

  /** A merge patch: null removes a field. */
  edit(spec, metadata = {}) {
    return this.client.patch(NOTEBOOKS, this.ref, { metadata, spec });
  }

  replaceSpec(value) {
    const body = [{ op: 'replace', path: '/spec', value }];
    const path = objectPath(NOTEBOOKS, this.ref);
    return this.client.transport.json({ method: 'PATCH', path, body, contentType: 'application/json-patch+json' });
  }

  refOf(resource) {
    return resource === CONFIG_MAPS ? { ...this.ref, name: `${this.ref.name}-content` } : this.ref;
  }

  get(resource = NOTEBOOKS) {
    return this.client.get(resource, this.refOf(resource));
  }

  patch(resource, patch) {
    return this.client.patch(resource, this.refOf(resource), patch);
  }

  patchStatus(resource, status) {
    const path = `${objectPath(resource, this.ref)}/status`;
    const contentType = 'application/merge-patch+json';
    return this.client.transport.json({ method: 'PATCH', path, body: { status }, contentType });
  }

  delete(resource = NOTEBOOKS) {
    return this.client.delete(resource, this.refOf(resource));
  }

  async state() {
    const kinds = [NOTEBOOKS, PODS, SERVICES, CLAIMS, CONFIG_MAPS];
    const [notebook, pod, service, claim, configMap] = await Promise.all(kinds.map((kind) => this.get(kind)));
    const condition = (wanted) => notebook?.status?.conditions?.find(({ type }) => type === wanted);
    return {
      notebook,
      pod,
      service,
      claim,
      configMap,
      ready: condition('Ready'),
      restart: condition('RestartPending'),
    };
  }

  /** Waits until the status describes the current generation with this reason. */
  reason(reason) {
    return eventually(async () => {
      const { notebook, ready } = await this.state();
      expect(ready).toMatchObject({ reason, observedGeneration: notebook.metadata.generation });
      return this.state();
    });
  }

  /** Waits until every child is as the current spec wants, and the status says so. */
  settled() {
    return eventually(async () => {
      const state = await this.state();
      const { notebook, pod, service, claim, configMap, ready } = state;
      const { spec, metadata } = notebook;
      expect(ready?.observedGeneration).toBe(metadata.generation);
      expect(spec.suspend ? ['Suspended'] : ['Starting', 'Running']).toContain(ready.reason);
      expect(pod?.metadata.annotations?.[HASH_ANNOTATION]).toBe(spec.suspend ? undefined : podHash(notebook));
      expect(service?.spec.ports[0].port).toBe(spec.port);
      expect(configMap?.data['notebook.py']).toBe(spec.content || undefined);
      if (spec.storage) expect(claim).toBeDefined();
      return state;
    });
  }

  async events(reason?) {
    const events = await this.client.list(EVENTS, { namespace: this.ref.namespace });
    return events.filter(
      (event) => event.involvedObject.name === this.ref.name && (!reason || event.reason === reason),
    );
  }

  /** What a kubelet would report. */
  async markPodReady() {
    const { spec } = await this.get(PODS);
    const running = ({ name, image }) => ({
      name,
      image,
      imageID: '',
      restartCount: 0,
      ready: true,
      state: { running: {} },
    });
    const conditions = [{ type: 'Ready', status: 'True' }];
    await this.patchStatus(PODS, { phase: 'Running', conditions, containerStatuses: spec.containers.map(running) });
  }

  /** What the quota controller would record. */
  async setQuota(hard, used, name = 'quota', scopes?) {
    const quota = this.sibling(name);
    await this.client.apply(QUOTAS, { metadata: quota.ref, spec: { hard, scopes } });
    await quota.patchStatus(QUOTAS, { hard, used });
    if (!hard.pods || hard.pods !== used.pods) return;
    const container = { name: 'c', image: 'i', resources: { requests: { memory: '1' } } };
    const probe = { metadata: this.sibling('probe').ref, spec: { containers: [container] } };
    await eventually(() =>
      expect(this.client.create(PODS, probe, { dryRun: true })).rejects.toMatchObject({ code: 403 }),
    );
  }

  /** What the garbage collector would do. */
  async collectGarbage() {
    const owner = (await this.get())?.metadata.uid;
    for (const resource of [PODS, SERVICES, CLAIMS, CONFIG_MAPS]) {
      const owners = (await this.get(resource))?.metadata.ownerReferences ?? [];
      if (owners.length > 0 && owners.every(({ uid }) => uid !== owner)) await this.delete(resource);
    }
  }

  /** The state without what must differ between two runs: names of namespaces, UIDs, versions, times and addresses. */
  async snapshot() {
    const { notebook, pod, service, claim, configMap } = await this.state();
    const noise = ['managedFields', 'resourceVersion', 'creationTimestamp', 'deletionTimestamp', 'lastTransitionTime'];
    noise.push('clusterIP', 'clusterIPs', 'generation', 'observedGeneration');
    const children = [pod, service, claim, configMap].map(
      (child) => child && { ...child, metadata: { ...child.metadata, uid: '' } },
    );
    const text = JSON.stringify([notebook?.status, ...children], (key, value) =>
      noise.includes(key) ? undefined : value,
    );
    const anonymous = text.replaceAll(this.ref.namespace, 'NAMESPACE').replaceAll(notebook?.metadata.uid, 'NOTEBOOK');
    return JSON.parse(anonymous.replace(/[0-9a-f]{8}-[-0-9a-f]{27}/g, 'UID'));
  }
}
