import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { reconcile } from '../../functions/reconcile.ts';
import { tryQuantity } from '../../kube/quantity.ts';
import { specSchema } from '../../notebook/schema.ts';
import { startCluster } from '../support/cluster.ts';
import { startProxy } from '../support/proxy.ts';
import { seeded, timeout } from '../support/seeds.ts';
import { anySpec, FIELD_VALUES, SINGLE_CHANGES } from '../support/specs.ts';
import { Subject } from '../support/subject.ts';

let cluster;
let proxy;
let context;
let namespaces;
let count = 0;
beforeAll(async () => {
  cluster = await startCluster();
  await cluster.startWebhook();
  proxy = await startProxy(cluster);
  context = proxy.context();
  namespaces = [await cluster.namespace(), await cluster.namespace()];
});
afterAll(async () => {
  proxy?.stop();
  await cluster?.stop();
});

/** Resolves with whether B was admitted after A. */
async function endsAsBAlone(a, b, extraPasses) {
  const name = `nb-${++count}`;
  const [edited, alone] = namespaces.map((namespace) => new Subject(cluster.client, namespace, name));
  await edited.create(a);
  await reconcile(context, edited.ref);
  const denial = await edited.replaceSpec(b).then(
    () => undefined,
    (error) => error,
  );
  const storageOf = ({ storage }) => storage && `${tryQuantity(storage.size)} ${storage.storageClassName}`;
  const isOpen = ({ auth }) => JSON.stringify(auth) === '{}';
  const breaks = a.storage && storageOf(a) !== storageOf(b) ? 'spec.storage' : isOpen(b) && !isOpen(a) && 'spec.auth';
  expect(denial?.status.message).toEqual(breaks ? expect.stringContaining(breaks) : undefined);
  if (denial) return false;
  await alone.create(b);
  await Promise.all([reconcile(context, edited.ref), reconcile(context, alone.ref)]);
  await edited.settled();
  const [afterEdit, direct] = await Promise.all([edited.snapshot(), alone.snapshot()]);
  expect(afterEdit).toEqual(direct);

  proxy.calls.length = 0;
  for (let pass = 0; pass < extraPasses; pass++) await reconcile(context, edited.ref);
  expect(proxy.writes()).toEqual([]);
  return true;
}

test('the specs under test cover every field', () => {
  expect(Object.keys(FIELD_VALUES).sort()).toEqual(Object.keys(specSchema.properties).sort());
});

test('setting, changing or unsetting any one field ends as the new spec alone does, or is denied', async () => {
  for (const [a, b] of SINGLE_CHANGES) await endsAsBAlone(a, b, 1);
});

test(
  'any spec after any other ends as it does alone, or is denied, and ten more passes write nothing',
  async () => {
    let admitted = 0;
    const property = fc.asyncProperty(anySpec, anySpec, fc.boolean(), async (a, b, keepsStorage) => {
      if (await endsAsBAlone(a, keepsStorage && a.storage ? { ...b, storage: a.storage } : b, 10)) admitted++;
    });
    await fc.assert(property, { ...seeded(25), endOnFailure: true });
    expect(admitted).toBeGreaterThan(10);
  },
  timeout(90_000),
);
