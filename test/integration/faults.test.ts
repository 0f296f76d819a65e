// One notebook's whole life through a failing API server must end as it does through a sound one.
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { reconcile } from '../../functions/reconcile.ts';
import { sweep } from '../../functions/sweep.ts';
import { startReconciler } from '../../functions/triggers/reconciler.ts';
import { CLAIMS } from '../../kube/resources.ts';
import { leftByOperator } from '../support/adopted.ts';
import { startCluster } from '../support/cluster.ts';
import { startProxy } from '../support/proxy.ts';
import { dice, seeds } from '../support/seeds.ts';
import { eventually, Subject, TYPICAL } from '../support/subject.ts';

let cluster;
beforeAll(async () => {
  cluster = await startCluster();
});
afterAll(() => cluster?.stop());

const FAULTS = {
  409: ({ fail }) => fail(409, {}, { reason: 'Conflict' }),
  429: ({ fail }) => fail(429, { 'retry-after': '1' }),
  500: ({ fail }) => fail(500),
  'a reset': ({ reset }) => reset(),
  'a hang': () => {},
  'a lost reply': async ({ commit, reset }, { isWrite }) => {
    if (isWrite) await commit();
    reset();
  },
};

const each = (verb, plurals) => plurals.map((plural) => `${verb} ${plural}`);
const CHILDREN = ['pods', 'services', 'configmaps', 'persistentvolumeclaims'];
const CALLS = [
  ...each('list', ['marimos', ...CHILDREN]),
  ...each('create', ['events', ...CHILDREN]),
  ...each('patch', ['status', ...CHILDREN]),
  ...each('delete', ['pods', 'configmaps']),
  'dry-run pods',
  'get marimos',
];

/** Each returns how to stop it. */
const TRIGGERS = {
  watch: {
    calls: [...CALLS, ...each('watch', ['marimos', ...CHILDREN])],
    start: (context, namespaces) => startReconciler(context, { namespaces, watchSeconds: 2 }).stop,
  },
  sweeps: {
    calls: [...CALLS, ...each('get', CHILDREN)],
    start(context, namespaces) {
      let isRunning = true;
      const loop = (async () => {
        for (; isRunning; await sleep(200))
          await sweep(context, namespaces, (ref) => reconcile(context, ref)).catch(() => {});
      })();
      return () => ((isRunning = false), loop);
    },
  },
};

async function live(trigger, handle) {
  const old = await Subject.in(cluster);
  const young = old.sibling('young');
  const { claim } = await leftByOperator(old);
  const proxy = await startProxy(cluster);
  proxy.handle = handle;
  const stop = TRIGGERS[trigger].start(proxy.context({ silenceMs: 1500 }), [old.ref.namespace]);
  try {
    await Promise.all([old.settled(), young.start(TYPICAL)]);
    await Promise.all([old.edit({ content: '# two', port: 3000 }), young.edit({ content: null })]);
    await Promise.all([old.settled(), young.settled()]);
  } finally {
    await stop();
    proxy.stop();
  }
  expect((await old.get(CLAIMS)).metadata.uid).toBe(claim.metadata.uid);
  const end = { old: await old.snapshot(), young: await young.snapshot(), podsMade: proxy.podsMade(old.ref.namespace) };
  return { end, calls: proxy.calls };
}

describe.concurrent.each(Object.keys(TRIGGERS))('from %s', (trigger) => {
  let undisturbed;
  beforeAll(async () => {
    undisturbed = (await live(trigger, () => false)).end;
    expect(undisturbed.podsMade).toBe(3);
  });

  test.each(Object.keys(FAULTS))('%s on the first call of each kind changes nothing', async (fault) => {
    const disturbed = new Set();
    const { end } = await live(trigger, async (call, exchange) => {
      if (disturbed.has(call.kind)) return false;
      disturbed.add(call.kind);
      await FAULTS[fault](exchange, call);
      return true;
    });
    expect([...disturbed]).toEqual(expect.arrayContaining(TRIGGERS[trigger].calls));
    expect(end).toEqual(undisturbed);
  });

  test.each(seeds(2))('faults of every sort on one call in eight change nothing (seed %i)', async (seed) => {
    const roll = dice(seed);
    const faults = Object.values(FAULTS);
    const { end } = await live(trigger, async (call, exchange) => {
      if (roll(8) > 0) return false;
      await faults[roll(faults.length)](exchange, call);
      return true;
    });
    expect(end).toEqual(undisturbed);
  });
});

async function watching(nb, handle) {
  const proxy = await startProxy(cluster);
  proxy.handle = handle;
  const { stop } = startReconciler(proxy.context(), { namespaces: [nb.ref.namespace] });
  onTestFinished(async () => {
    proxy.stop();
    await stop();
  });
  return proxy;
}

test('a 429 is not repeated before its Retry-After', async () => {
  const nb = await Subject.in(cluster);
  let throttled;
  const proxy = await watching(nb, (call, { fail }) => {
    if (throttled || call.kind !== 'create pods') return false;
    throttled = call;
    fail(429, { 'retry-after': '2' });
    return true;
  });
  await nb.start();
  expect(proxy.calls.findLast(({ kind }) => kind === 'create pods').at - throttled.at).toBeGreaterThanOrEqual(2000);
});

test('a step that keeps failing backs off and shows in the status, while other notebooks go on', async () => {
  const nb = await Subject.in(cluster);
  const [failing, hanging] = [nb.sibling('failing'), nb.sibling('hanging')];
  const proxy = await watching(nb, ({ kind, name }, { fail }) => {
    if (kind === 'create pods' && name === 'failing') fail(500, {}, { message: 'failed calling webhook "mesh"' });
    return kind === 'create pods' && name !== 'nb';
  });
  await Promise.all([failing.create(), hanging.create()]);
  await nb.start();
  await eventually(async () => expect((await failing.get()).status).toMatchObject({ phase: 'Failed' }));
  expect((await failing.state()).ready).toMatchObject({
    reason: 'ApiError',
    message: expect.stringContaining('"mesh"'),
  });

  const tries = proxy.calls
    .filter(({ kind, name }) => kind === 'create pods' && name === 'failing')
    .map(({ at }) => at);
  expect(tries.length).toBeGreaterThanOrEqual(4);
  for (const [index, least] of [375, 750, 1500].entries())
    expect(tries[index + 1] - tries[index]).toBeGreaterThanOrEqual(least);
});

test('the status does not catch up with Retain while the volume still has its owner', async () => {
  const nb = await Subject.in(cluster);
  const proxy = await watching(
    nb,
    ({ kind }, { fail }) => kind === 'patch persistentvolumeclaims' && (fail(403), true),
  );
  await nb.start({ ...TYPICAL, volumeRetention: 'Delete' });
  await nb.edit({ volumeRetention: 'Retain' });
  expect((await nb.reason('Refused')).notebook.status.observedGeneration).toBe(1);
  proxy.handle = () => false;
  await eventually(async () => expect((await nb.get()).status.observedGeneration).toBe(2));
  expect((await nb.get(CLAIMS)).metadata.ownerReferences).toBeUndefined();
});
