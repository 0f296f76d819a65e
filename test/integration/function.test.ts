import { readdirSync, readFileSync } from 'node:fs';
import { CloudEvent } from 'cloudevents';
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { createFunctionServer } from '../../functions/triggers/function.ts';
import { CLAIMS, CONFIG_MAPS, PODS, SERVICES } from '../../kube/resources.ts';
import { NOTEBOOKS } from '../../notebook/names.ts';
import { startCluster } from '../support/cluster.ts';
import { startProxy } from '../support/proxy.ts';
import { dice } from '../support/seeds.ts';
import { eventually, PASSWORD, Subject, TYPICAL } from '../support/subject.ts';
import { ping, referenceEvent, runReady, send, watchEvents } from '../support/triggers.ts';

const RECORDINGS = 'test/fixtures/knative-events';
const DONE = { status: 204, text: '' };

let cluster;
let proxy;
let fn;
const about = (nb, resource = NOTEBOOKS) => referenceEvent(resource, nb.refOf(resource));
const start = (env = {}) => runReady(cluster, 'function', { KUBECONFIG: proxy.kubeconfig, ...env });

/** In this process, to see how many events have arrived. */
async function startCounting(namespaces, options = {}) {
  const server = createFunctionServer({ ...proxy.context(), ...options }, namespaces);
  let count = 0;
  server.addHook('preHandler', async () => ++count);
  onTestFinished(() => server.close());
  const arrived = (expected) => eventually(() => expect(count).toBe(expected));
  return { url: await server.listen({ host: '127.0.0.1', port: 0 }), arrived };
}

beforeAll(async () => {
  cluster = await startCluster();
  proxy = await startProxy(cluster, 'function');
  fn = await start();
});
beforeEach(() => {
  proxy.handle = () => false;
  proxy.calls.length = 0;
});
afterAll(async () => {
  proxy?.stop();
  await cluster?.stop();
});

describe('events', () => {
  test.each(readdirSync(RECORDINGS))('the recording %s reconciles its notebook', async (file) => {
    const nb = new Subject(cluster.client, 'default', 'demo');
    if (!(await nb.get())) await nb.create();
    await nb.delete(PODS);
    const { headers, body } = JSON.parse(readFileSync(`${RECORDINGS}/${file}`, 'utf8'));
    const { host: _host, 'content-length': _length, ...rest } = headers;
    const response = await fetch(fn.url, { method: 'POST', headers: rest, body: JSON.stringify(body) });
    expect({ status: response.status, text: await response.text() }).toEqual(DONE);
    expect(await nb.get(PODS)).toBeDefined();
  });

  test.each(['binary', 'structured'])(
    'in %s mode, a reference or a whole object of any kind names the notebook',
    async (mode) => {
      const nb = await Subject.in(cluster);
      await nb.create(TYPICAL);
      for (const resource of [NOTEBOOKS, PODS, SERVICES, CLAIMS, CONFIG_MAPS]) {
        const data = { apiVersion: resource.apiVersion, kind: resource.kind, metadata: nb.refOf(resource) };
        const whole = new CloudEvent({ source: 'test', type: 'dev.knative.apiserver.resource.update', data });
        for (const event of [about(nb, resource), whole]) {
          await nb.delete(PODS);
          expect(await send(fn.url, event, mode)).toEqual(DONE);
          expect(await nb.get(PODS)).toBeDefined();
        }
      }
    },
  );

  test('an event that is not ours, or whose notebook is gone, is done with no write', async () => {
    const ref = { namespace: 'default', name: 'absent' };
    const knativeService = { apiVersion: 'serving.knative.dev/v1', kind: 'Service' };
    const others = [
      new CloudEvent({ source: 'x', type: 'other' }),
      referenceEvent(knativeService, ref),
      referenceEvent(CONFIG_MAPS, ref),
    ];
    for (const event of others) expect(await send(fn.url, event)).toEqual(DONE);
    expect(proxy.calls).toEqual([]);
    expect(await send(fn.url, referenceEvent(NOTEBOOKS, ref))).toEqual(DONE);
    expect(proxy.writes()).toEqual([]);
  });

  test.each(['..', 'a/status', 'a?watch=true', '%2e%2e', ''])(
    'the name %j is refused before any call',
    async (name) => {
      for (const ref of [
        { namespace: 'default', name },
        { namespace: name, name: 'a' },
      ]) {
        const answer = await send(fn.url, referenceEvent(PODS, ref), 'structured');
        expect(answer).toEqual({ status: 400, text: expect.stringContaining('not a valid name') });
      }
      expect(proxy.calls).toEqual([]);
    },
  );

  test.each([
    [{}, '', 'specversion'],
    [{ 'content-type': 'application/cloudevents+json' }, '{', 'not JSON'],
    [{ 'content-type': 'application/cloudevents-batch+json' }, '[]', 'one event at a time'],
    [{ 'ce-specversion': '0.3', 'ce-type': 't', 'ce-id': '1', 'ce-source': 's' }, '', 'must be 1.0'],
  ])('a malformed event gets 400 with the cause: %j', async (headers, body, cause) => {
    const response = await fetch(fn.url, { method: 'POST', headers, body });
    expect([response.status, await response.text()]).toEqual([400, expect.stringContaining(cause)]);
  });

  test('a forged body changes nothing', async () => {
    const nb = await Subject.in(cluster);
    const notebook = await nb.create(TYPICAL);
    await send(fn.url, about(nb));
    const before = await nb.state();
    for (const verb of ['update', 'delete']) {
      const data = { ...notebook, spec: { auth: {}, image: 'forged' } };
      expect(
        await send(fn.url, new CloudEvent({ source: 'x', type: `dev.knative.apiserver.resource.${verb}`, data })),
      ).toEqual(DONE);
    }
    expect(await nb.state()).toEqual(before);
  });
});

describe('a run', () => {
  test('concurrent events share one run and one follow-up', async () => {
    const nb = await Subject.in(cluster);
    await nb.create();
    const { url, arrived } = await startCounting([]);
    const { release } = proxy.hold('create pods');
    const answers = Promise.all(Array.from({ length: 20 }, () => send(url, about(nb))));
    await arrived(20);
    release();
    expect(await answers).toEqual(Array(20).fill(DONE));
    expect(proxy.calls.filter(({ kind }) => kind === 'get marimos')).toHaveLength(2);
  });

  test('replacing a Pod takes two events, and the first does not wait', async () => {
    const nb = await Subject.in(cluster);
    await nb.create();
    await send(fn.url, about(nb));
    await nb.patch(PODS, { metadata: { finalizers: ['example.com/slow'] } });
    await nb.edit({ mode: 'run' });
    expect(await send(fn.url, about(nb))).toEqual(DONE);
    expect((await nb.get(PODS)).metadata.deletionTimestamp).toBeDefined();
    await nb.patch(PODS, { metadata: { finalizers: null } });
    expect(await send(fn.url, about(nb, PODS))).toEqual(DONE);
    await nb.settled();
  });

  test('a refusal is 204 with the cause in the status, and a failure is 503 until a retry has helped', async () => {
    const refused = await Subject.in(cluster, { 'pod-security.kubernetes.io/enforce': 'restricted' });
    await refused.create({ podOverrides: { hostPID: true } });
    expect(await send(fn.url, about(refused))).toEqual(DONE);
    expect((await refused.state()).ready.reason).toBe('PodSecurityViolation');
    await refused.delete();

    for (const failing of ['get marimos', 'create pods', 'patch status']) {
      const nb = await Subject.in(cluster);
      await nb.create();
      proxy.handle = ({ kind }, { fail }) => kind === failing && (fail(500), true);
      expect((await send(fn.url, about(nb))).status).toBe(503);
      proxy.handle = () => false;
      await eventually(async () => expect(await send(fn.url, about(nb))).toEqual(DONE));
      expect((await nb.state()).ready.reason).toBe('Starting');
    }
  });

  test('a quota that has yet to see the old Pod go, and a Pod that has ended, ask for a retry and need no sweep', async () => {
    const nb = await Subject.in(cluster);
    const retriesToTheEnd = async () => {
      await eventually(async () => expect(await send(fn.url, about(nb))).toEqual(DONE));
      expect((await nb.state()).ready.reason).toBe('Starting');
    };
    await nb.create();
    await send(fn.url, about(nb));
    await nb.setQuota({ pods: '1' }, { pods: '1' });
    await nb.edit({ mode: 'run' });
    expect((await send(fn.url, about(nb))).status).toBe(503);
    await nb.setQuota({ pods: '5' }, { pods: '0' });
    await retriesToTheEnd();

    await nb.patchStatus(PODS, { phase: 'Failed' });
    expect((await send(fn.url, about(nb, PODS))).status).toBe(503);
    await retriesToTheEnd();
  });

  test('a run ends at its deadline', async () => {
    const nb = await Subject.in(cluster);
    const { url } = await startCounting([], { deadlineMs: 200 });
    proxy.handle = () => true;
    const answer = await send(url, about(nb));
    expect(answer).toEqual({ status: 503, text: 'the run passed its deadline\n' });
  });

  test('SIGTERM lets the run in flight finish', async () => {
    const nb = await Subject.in(cluster);
    await nb.create();
    const stopping = await start();
    const { release, reached } = proxy.hold('create pods');
    const answer = send(stopping.url, about(nb));
    await reached();
    const stopped = stopping.stop('SIGTERM');
    await eventually(async () =>
      expect(
        await fetch(`${stopping.url}/readyz`).then(
          ({ ok }) => ok,
          () => false,
        ),
      ).toBe(false),
    );
    release();
    expect(await answer).toEqual(DONE);
    await stopped;
    expect(stopping.logs()).toContain('"stopped"');
    expect((await nb.state()).ready.reason).toBe('Starting');
  });
});

describe('a sweep', () => {
  test('pages through lists, writes only where needed, and goes past a broken notebook', async () => {
    const home = await Subject.in(cluster);
    const scoped = await start({ WATCH_NAMESPACES: home.ref.namespace });
    // More than one page of notebooks. Suspended ones are the cheapest to make.
    for (let index = 0; index < 260; index++) await home.sibling(`nb-${index}`).create({ suspend: true });
    await home.sibling('a-broken').create();
    proxy.handle = ({ name }, { fail }) => name === 'a-broken' && (fail(500), true);
    expect((await send(scoped.url, ping())).status).toBe(503);
    expect(await cluster.client.list(SERVICES, { namespace: home.ref.namespace })).toHaveLength(260);

    await home.sibling('a-broken').delete();
    proxy.calls.length = 0;
    expect(await send(scoped.url, ping(), 'structured')).toEqual(DONE);
    expect(proxy.calls.map(({ verb }) => verb)).toEqual(Array(7).fill('list'));

    await home.sibling('nb-99').delete(SERVICES);
    await send(scoped.url, ping());
    expect(proxy.writes().map(({ kind, name }) => `${kind} ${name}`)).toEqual(['create services nb-99']);
    await scoped.stop();
  });

  test('runs once at a time', async () => {
    const { url, arrived } = await startCounting([await cluster.namespace()]);
    const { release, reached } = proxy.hold('list pods');
    const sweeps = () => proxy.calls.filter(({ kind }) => kind === 'list pods').length;
    const answers = Promise.all(Array.from({ length: 5 }, () => send(url, ping())));
    await arrived(5);
    await reached();
    expect(sweeps()).toBe(1);
    release();
    await answers;
    expect(sweeps()).toBe(2);
  });

  test('mends what dropped, repeated and shuffled events across three processes left', async () => {
    const [calm, rough] = [await Subject.in(cluster), await Subject.in(cluster)];
    const env = { WATCH_NAMESPACES: `${calm.ref.namespace},${rough.ref.namespace}` };
    const functions = await Promise.all([1, 2, 3].map(() => runReady(cluster, 'function', env)));
    const stopped = new AbortController();
    const mailbox = [];
    await watchEvents(
      cluster.client,
      stopped.signal,
      (event) => event.namespace === rough.ref.namespace && mailbox.push(event),
    );
    const roll = dice(5);

    const names = ['a', 'b', 'c', 'd', 'e', 'f'];
    const changes = [
      (nb) => nb.create({ content: TYPICAL.content }),
      (nb) => nb.edit({ storage: { size: '2Gi' }, auth: PASSWORD }),
      (nb) => nb.delete(SERVICES),
      (nb) => nb.edit({ content: `# ${nb.ref.name}`, port: 9000 }),
      (nb) => nb.edit({ suspend: nb.ref.name < 'c', content: nb.ref.name < 'e' ? undefined : null }),
    ];
    let delivered = 0;
    for (const change of changes) {
      for (const name of names) {
        await Promise.all([change(calm.sibling(name)), change(rough.sibling(name))]);
        await send(functions[0].url, about(calm.sibling(name)));
      }
      const kept = mailbox.splice(0).filter(() => roll(2) === 0);
      const shuffled = [...kept, ...kept, ...kept].map((event) => [roll(9999), event]).sort(([a], [b]) => a - b);
      await Promise.all(shuffled.map(([order, event]) => send(functions[order % 3].url, event)));
      delivered += shuffled.length;
    }
    stopped.abort();
    expect(delivered).toBeGreaterThan(30);

    expect(await send(functions[1].url, ping())).toEqual(DONE);
    for (const name of names) expect(await rough.sibling(name).snapshot()).toEqual(await calm.sibling(name).snapshot());
  });
});
