import { beforeEach, expect, test } from 'vitest';
import { Store } from '../../kube/store.ts';

const ref = { namespace: 'ns', name: 'a' };
const at = (version) => ({ metadata: { ...ref, resourceVersion: String(version) } });
const listOf = async function* (version, ...items) {
  yield { metadata: { resourceVersion: String(version) }, items };
};

let store;
let changes;
beforeEach(async () => {
  changes = [];
  const onChange = (_before, after) => changes.push(after?.metadata.resourceVersion ?? 'gone');
  store = new Store({ view: (object) => object, onChange, onError: () => {} });
  await store.replace(listOf(8));
});

test('our own write is readable at once, is not undone by older events, and its echo is silent', () => {
  store.remember(at(10));
  store.update('ADDED', at(9));
  expect(store.get(ref)).toEqual(at(10));
  store.update('MODIFIED', at(10));
  store.update('MODIFIED', at(11));
  expect([store.get(ref), changes]).toEqual([at(11), ['9', '11']]);
});

test('a slow reply does not bring back what the watch has seen deleted', () => {
  store.update('ADDED', at(9));
  store.update('DELETED', at(10));
  store.remember(at(9));
  expect(store.get(ref)).toBeUndefined();
});

test('a write that the watch never shows is forgotten at the next bookmark', () => {
  store.remember(at(10));
  store.update('BOOKMARK', { metadata: { resourceVersion: '12' } });
  expect(store.get(ref)).toBeUndefined();
});

test('a relist reports what changed and what went, our own writes included, and nothing else', async () => {
  await store.replace(listOf(9, at(9)));
  await store.replace(listOf(10, at(9)));
  await store.replace(listOf(11));
  store.remember(at(12));
  await store.replace(listOf(13));
  expect([store.get(ref), changes]).toEqual([undefined, ['9', 'gone', 'gone']]);
});
