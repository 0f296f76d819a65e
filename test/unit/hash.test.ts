import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { tryQuantity } from '../../kube/quantity.ts';
import { desiredConfigMap } from '../../notebook/children.ts';
import { changedFields, fieldDigests, HashError, podHash, podInput } from '../../notebook/hash.ts';
import { desiredPodSpec } from '../../notebook/pod.ts';
import { DEFAULT_SETTINGS } from '../../notebook/settings.ts';
import { seeded } from '../support/seeds.ts';
import { anySpec, consistent, FIELD_VALUES } from '../support/specs.ts';

const DEFAULTS = { image: 'ghcr.io/marimo-team/marimo:latest', port: 2718, mode: 'edit' };
const notebook = (spec, metadata = {}) => ({
  metadata: { name: 'nb', namespace: 'ns', ...metadata },
  spec: { ...DEFAULTS, ...spec },
});
const hashOf = (spec, metadata?) => podHash(notebook(spec, metadata));

// These values are stored on users' Pods. A change here restarts every notebook: never update them.
describe('golden values', () => {
  const everything = {
    image: 'example.com/marimo:1',
    port: 8080,
    mode: 'run',
    source: 'https://git.example.com/a.git',
    sourceRef: 'v1',
    storage: { size: '2Gi' },
    auth: { password: { secretKeyRef: { name: 'login', key: 'password' } } },
    env: [
      { name: 'A', value: 'é😀' },
      { name: 'B', valueFrom: { resourceFieldRef: { resource: 'limits.memory', divisor: '1Mi' } } },
    ],
    resources: { limits: { memory: '1Gi', 'nvidia.com/gpu': 1 }, requests: { cpu: '500m' } },
    baseUrl: '/team/nb',
    sidecars: [{ name: 's', image: 'i', exposePort: 9000, args: ['a'], securityContext: { privileged: false } }],
    mounts: ['rsync://./data', 'cw://bucket/path'],
    podOverrides: {
      nodeSelector: { pool: 'gpu' },
      securityContext: null,
      volumes: [{ name: 'v', emptyDir: { sizeLimit: '1Gi' } }],
    },
  };
  const restarted = { annotations: { 'marimo.io/restarted-at': '2026-01-01T00:00:00Z' } };

  test.each([
    ['defaults', {}, {}, '36b5ef34f0d9c39df136f3fb424fe24b'],
    ['open', { auth: {} }, {}, 'f9ce6e4f9c88ce0625feeebf8401f11a'],
    ['content', { content: 'import marimo\n', storage: { size: '1Gi' } }, {}, '49a4afbcae0d46f78b48301527217856'],
    ['everything', everything, restarted, '71da457476de777229c961f10ed360f8'],
  ])('%s', (_name, spec, metadata, golden) => {
    expect(hashOf(spec, metadata)).toBe(golden);
  });

  test('field digests', () => {
    expect(fieldDigests(podInput(notebook({ auth: {} })))).toEqual({
      auth: 'e10808d4',
      image: '04c444fd',
      mode: '860d9eaa',
      port: 'c47e82e0',
    });
  });
});

test.each([
  [
    'key order',
    { podOverrides: { nodeSelector: { a: '1', b: '2' } } },
    { podOverrides: { nodeSelector: { b: '2', a: '1' } } },
  ],
  [
    'the spelling of a quantity',
    { resources: { limits: { cpu: 1, memory: '1Gi' } } },
    { resources: { limits: { cpu: '1000m', memory: '1024Mi' } } },
  ],
  [
    'a spelled-out default',
    { env: [{ name: 'A', valueFrom: { fieldRef: { fieldPath: 'x' } } }] },
    { env: [{ name: 'A', value: '', valueFrom: { fieldRef: { apiVersion: 'v1', fieldPath: 'x' } } }] },
  ],
  [
    'size, class, suspend and retention',
    { storage: { size: '1Gi' } },
    { storage: { size: '2Gi', storageClassName: 'a' }, suspend: true, volumeRetention: 'Delete' },
  ],
])('%s makes no difference', (_name, a, b) => {
  expect(hashOf(a)).toBe(hashOf(b));
});

test.each([
  [
    'a variable that looks like a quantity',
    { env: [{ name: 'A', value: '1' }] },
    { env: [{ name: 'A', value: '1000m' }] },
  ],
  ['an open notebook', {}, { auth: {} }],
  ['null in a patch', { podOverrides: {} }, { podOverrides: { securityContext: null } }],
  ['an empty argument', { sidecars: [{ name: 's', args: ['a'] }] }, { sidecars: [{ name: 's', args: ['a', ''] }] }],
])('%s makes a difference', (_name, a, b) => {
  expect(hashOf(a)).not.toBe(hashOf(b));
});

test('of the metadata, only restarted-at counts', () => {
  expect(hashOf({}, { name: 'other', namespace: 'other', labels: { a: 'b' }, annotations: { c: 'd' } })).toBe(
    hashOf({}),
  );
  const restarted = notebook({}, { annotations: { 'marimo.io/restarted-at': 'now' } });
  expect(changedFields(podInput(notebook({})), podInput(restarted))).toEqual(['restarted-at']);
});

test('what cannot be hashed is an error', () => {
  const deep = Array.from({ length: 100 }).reduce((inner) => ({ inner }), {});
  expect(() => hashOf({ podOverrides: deep })).toThrow(HashError);
});

/** As the API server would store it: without empty lists, maps of amounts and values, and with one spelling of each amount. */
function stored(spec) {
  const normal = (key, value) => {
    if (['cpu', 'memory'].includes(key)) return String(tryQuantity(value));
    const isEmpty = ['[]', '{}', '""', '{"limits":{}}'].includes(JSON.stringify(value));
    return isEmpty && key !== 'emptyDir' ? undefined : value;
  };
  return JSON.stringify(
    [desiredPodSpec(notebook(spec), DEFAULT_SETTINGS), desiredConfigMap(notebook(spec))?.data],
    normal,
  );
}

test('the hash changes when, and only when, the Pod or its content would', () => {
  const change = fc
    .constantFrom(...Object.keys(FIELD_VALUES))
    .chain((field) => fc.tuple(fc.constant(field), fc.constantFrom(undefined, ...FIELD_VALUES[field])));
  const outcomes = new Set();
  const property = fc.property(anySpec, change, (before, [field, value]) => {
    const after = consistent({ ...before, [field]: value }, field);
    const isSame = stored(before) === stored(after);
    outcomes.add(isSame);
    expect(hashOf(before) === hashOf(after)).toBe(isSame);
  });
  fc.assert(property, seeded(2000));
  expect(outcomes.size).toBe(2);
});
