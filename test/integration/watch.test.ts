import { readFileSync, writeFileSync } from 'node:fs';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { startReconciler } from '../../functions/triggers/reconciler.ts';
import { Cache, NotCachedError, NotSyncedError } from '../../kube/cache.ts';
import { CONFIG_MAPS, objectPath, PODS } from '../../kube/resources.ts';
import { resource } from '../../sandbox/installation.ts';
import { startCluster } from '../support/cluster.ts';
import { startProxy } from '../support/proxy.ts';
import { eventually, Subject, TYPICAL } from '../support/subject.ts';
import { runReady } from '../support/triggers.ts';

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

describe('the cache', () => {
  const MAPS = { resource: CONFIG_MAPS, view: (object) => object };
  let cache;
  const start = (options = {}) => {
    cache = new Cache(proxy.context().client, { namespaces: [nb.ref.namespace], onError: () => {}, ...options });
    cache.watch(MAPS, () => {});
  };
  const add = (name) => cluster.client.create(CONFIG_MAPS, { metadata: { ...nb.ref, name } });
  const names = () => [...cache.values(MAPS)].map(({ metadata }) => metadata.name);
  afterEach(() => cache.stop());

  test('a read before the first list is a time-out, never "not found"', async () => {
    await add('nb');
    const { release } = proxy.hold('list configmaps');
    start({ syncTimeoutMs: 200 });
    await expect(cache.get(MAPS, nb.ref)).rejects.toThrow(NotSyncedError);
    await expect(cache.get(MAPS, nb.sibling('absent').ref)).rejects.toThrow('timed out');
    release();
    await eventually(async () => expect(await cache.get(MAPS, nb.ref)).toMatchObject({ metadata: nb.ref }));
    expect(await cache.get(MAPS, nb.sibling('absent').ref)).toBeUndefined();
  });

  test('a kind or a namespace that is not cached is a different error', async () => {
    start();
    await expect(cache.get({ ...MAPS, resource: PODS }, nb.ref)).rejects.toThrow(NotCachedError);
    await expect(cache.get(MAPS, { namespace: 'default', name: 'nb' })).rejects.toThrow(NotCachedError);
  });

  test('a list whose second page fails is not believed, at first or on a relist', async () => {
    for (let index = 0; index < 260; index++) await add(`map-${index}`);
    let failures = 0;
    const failSecondPage = ({ query }, { fail }) => query.has('continue') && (fail(++failures % 2 ? 500 : 410), true);
    proxy.handle = failSecondPage;
    start();
    await eventually(() => expect(failures).toBe(2));
    expect(() => cache.peek(MAPS, nb.sibling('map-0').ref)).toThrow(NotSyncedError);
    proxy.handle = () => false;
    await eventually(() => expect(names()).toHaveLength(260));

    proxy.handle = (call, exchange) =>
      call.verb === 'watch' ? (exchange.fail(410), true) : failSecondPage(call, exchange);
    proxy.dropConnections();
    await cluster.client.delete(CONFIG_MAPS, nb.sibling('map-0').ref);
    await eventually(() => expect(failures).toBe(3));
    expect(names()).toHaveLength(260);
    proxy.handle = () => false;
    await eventually(() => expect(names()).toHaveLength(259));
  });
});

describe('the reconciler converges, with no needless restart, after a watch', () => {
  const error = (object) => `${JSON.stringify({ type: 'ERROR', object })}\n`;
  const tooLarge = { code: 504, details: { causes: [{ reason: 'ResourceVersionTooLarge' }] } };
  test.each([
    ['expires', true, (answer, to) => answer.once('data', () => to.end(error({ code: 410 })))],
    ['is ahead of a restored etcd', true, (answer, to) => answer.once('data', () => to.end(error(tooLarge)))],
    ['stalls silently', false, (answer) => answer.resume()],
    [
      'ends in the middle of a line',
      false,
      (answer, to) => answer.once('data', (chunk) => to.end(chunk.subarray(0, 90))),
    ],
    [
      'is reset in the middle of a line',
      false,
      (answer, to) => answer.once('data', (chunk) => to.write(chunk.subarray(0, 90), () => to.destroy())),
    ],
    ['sends garbage', false, (answer, to) => answer.once('data', () => to.write('<html>\n'))],
  ])('%s', async (_name, relists, relay) => {
    let isBroken = true;
    proxy.handle = ({ verb }, { forward }) => verb === 'watch' && isBroken && forward(relay);
    const { cache, stop } = startReconciler(proxy.context(), { namespaces: [nb.ref.namespace], watchSeconds: 3 });
    await eventually(() =>
      expect(proxy.calls.filter(({ verb, code }) => verb === 'watch' && code === 200)).toHaveLength(5),
    );
    isBroken = false;
    await nb.start(TYPICAL);
    await nb.markPodReady();
    await nb.reason('Running');
    await eventually(() => expect(cache.whyNotCurrent()).toBeUndefined());
    await stop();
    expect(proxy.podsMade(nb.ref.namespace)).toBe(1);
    expect(proxy.calls.filter(({ kind }) => kind === 'list marimos')).toHaveLength(relists ? 2 : 1);
  });
});

test('a rotated service-account token is picked up', async () => {
  const RELEASE = 'marimo-serverless';
  const secrets = resource('v1', 'Secret');
  const tokenFile = `${cluster.folder}/rotating-token`;
  /** A token lasts as long as the object that it is bound to. */
  const issue = async (name) => {
    await cluster.client.create(secrets, { metadata: { namespace: RELEASE, name } });
    const account = objectPath(resource('v1', 'ServiceAccount'), { namespace: RELEASE, name: `${RELEASE}-reconciler` });
    const body = { spec: { boundObjectRef: { apiVersion: 'v1', kind: 'Secret', name } } };
    const { status } = await cluster.client.transport.json({ method: 'POST', path: `${account}/token`, body });
    writeFileSync(tokenFile, status.token);
    return `Bearer ${status.token}`;
  };
  const first = await issue('first');
  // The same provider that reads a Pod's token.
  const config = JSON.parse(readFileSync(proxy.kubeconfig, 'utf8'));
  config.users[0].user = { 'auth-provider': { name: 'tokenFile', config: { tokenFile } } };
  writeFileSync(proxy.kubeconfig, JSON.stringify(config));
  const reconciler = await runReady(cluster, 'reconciler', {
    KUBECONFIG: proxy.kubeconfig,
    WATCH_NAMESPACES: nb.ref.namespace,
  });
  await nb.start();

  const second = await issue('second');
  await cluster.client.delete(secrets, { namespace: RELEASE, name: 'first' });
  // The API server remembers a good token for 10 s.
  await eventually(async () =>
    expect((await cluster.kubectl(['--token', first.slice(7), 'get', 'marimos'])).code).toBe(1),
  );
  await nb.edit({ mode: 'run' });
  await nb.settled();
  expect(proxy.writes().at(-1).authorization).toBe(second);
  expect(reconciler.logs()).not.toContain('"warn"');
  await reconciler.stop();
});

test('a restart of the API server restarts no Pod, and nothing is missed', async () => {
  const reconciler = await runReady(cluster, 'reconciler', { WATCH_NAMESPACES: nb.ref.namespace });
  const before = await nb.start(TYPICAL);
  await cluster.restartApiServer(() =>
    eventually(async () => expect(await (await fetch(`${reconciler.url}/readyz`)).text()).toMatch(/^cannot watch/)),
  );
  await eventually(() => nb.sibling('after').create(TYPICAL));
  await nb.sibling('after').settled();
  await reconciler.ready();
  expect(await nb.state()).toEqual(before);
});
