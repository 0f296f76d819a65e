// Our merge against kubectl's own, and our table of PodSpec against an API server's.
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { podTypeTable } from '../../build/pod-types.ts';
import table from '../../kube/pod-types.json';
import { POD_SPEC } from '../../kube/pod-types.ts';
import { MergeError, strategicMerge } from '../../kube/strategic-merge.ts';
import { findBinaries } from '../../sandbox/binaries.ts';
import { execute } from '../../sandbox/processes.ts';
import { startCluster } from '../support/cluster.ts';

const SEED = 1;
const PATCHES = 100;
const ORIGINALS_FOR_EACH = 12;

async function kubectlMerge(originals: object[], spec: object) {
  const pods = originals.map((spec) =>
    JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a' }, spec }),
  );
  const args = ['patch', '--local', '-f', '-', '-p', JSON.stringify({ spec }), '-o', 'jsonpath={.spec}{"\\n"}'];
  const { code, stdout } = await execute(
    join(await findBinaries({ report: console.log }), 'kubectl'),
    args,
    pods.join('\n'),
  );
  // kubectl leaves nulls in what a patch adds. The API server reads them as absent.
  return code === 0
    ? stdout
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line, (_, value) => value ?? undefined))
    : 'fails';
}

const some = (fields: Record<string, fc.Arbitrary<unknown>>, requiredKeys: string[] = []) =>
  fc.record(fields, { requiredKeys, noNullPrototype: true });
const word = fc.constantFrom('a', 'b', 'c', 'd', 'e');
const number = fc.integer({ min: 1, max: 4 });

/** One shape gives originals and patches, so that they meet often. */
function podSpec(isPatch: boolean) {
  const nullable = (value: fc.Arbitrary<unknown>) => (isPatch ? fc.option(value, { freq: 6 }) : value);
  const map = nullable(fc.dictionary(word, nullable(word), { maxKeys: 3, noNullPrototype: true }));
  const keyed = (key: string, keys: fc.Arbitrary<unknown>, fields: object, hasDirectives = false) => {
    const item = some({ [key]: keys, ...fields }, [key]);
    if (!isPatch) return fc.uniqueArray(item, { selector: (item) => item[key], maxLength: 4 });
    const directive = fc.oneof(
      { weight: 4, arbitrary: keys.map((value) => ({ [key]: value, $patch: 'delete' })) },
      { weight: 1, arbitrary: fc.constant({ $patch: 'replace' }) },
    );
    const entry = hasDirectives ? fc.oneof({ weight: 3, arbitrary: item }, { weight: 1, arbitrary: directive }) : item;
    return nullable(fc.array(entry, { maxLength: 4 }));
  };
  const container = (hasDirectives: boolean) => ({
    image: nullable(word),
    args: nullable(fc.array(word, { maxLength: 3 })),
    env: keyed('name', word, { value: nullable(word) }, hasDirectives),
    ports: keyed('containerPort', number, { name: word }, hasDirectives),
    volumeMounts: keyed('mountPath', word, { name: word }, hasDirectives),
    resources: nullable(some({ limits: map })),
  });
  const context = { runAsUser: nullable(number), supplementalGroups: fc.array(number, { maxLength: 2 }) };
  const fields = {
    // kubectl copies a directive that is inside an added item, so only `main`, which every original has, gets them.
    containers: fc
      .tuple(
        some({ name: fc.constant('main'), ...container(true) }, ['name']),
        keyed('name', word, container(false)),
        fc.nat(4),
      )
      .map(([main, others, at]) => ((others ?? []) as object[]).toSpliced(at, 0, main)),
    initContainers: keyed('name', word, container(false), true),
    volumes: keyed(
      'name',
      word,
      { emptyDir: nullable(some({ medium: word })), secret: nullable(some({ secretName: word })) },
      true,
    ),
    tolerations: nullable(fc.array(some({ key: word }), { maxLength: 2 })),
    nodeSelector: map,
    securityContext: isPatch
      ? fc.oneof(
          nullable(some(context)),
          some({ ...context, $patch: fc.constantFrom('replace', 'delete') }, ['$patch']),
          some({ runAsUser: number, $retainKeys: fc.constant(['runAsUser']) }, ['$retainKeys']),
        )
      : some(context),
  };
  return some(fields, isPatch ? [] : ['containers', 'securityContext']);
}

test('random patches merge as kubectl patch --local merges them', async () => {
  const originals = fc.array(podSpec(false), { minLength: ORIGINALS_FOR_EACH, maxLength: ORIGINALS_FOR_EACH });
  for (const [specs, patch] of fc.sample(fc.tuple(originals, podSpec(true)), { seed: SEED, numRuns: PATCHES })) {
    const [before, theirs] = [structuredClone([specs, patch]), await kubectlMerge(specs, patch)];
    for (const [index, spec] of specs.entries()) {
      expect(strategicMerge(spec, patch, POD_SPEC), JSON.stringify({ spec, patch })).toEqual(theirs[index]);
    }
    expect([specs, patch]).toEqual(before);
  }
}, 240_000);

const named = (...names: string[]) => names.map((name) => ({ name }));
const ORIGINAL = {
  containers: named('a', 'b', 'c'),
  volumes: [{ name: 'a', emptyDir: {} }],
  securityContext: { supplementalGroups: [1, 2] },
};

test.for([
  { '$setElementOrder/containers': named('c', 'a') },
  { '$setElementOrder/containers': named('c', 'd', 'b', 'a'), containers: named('d', 'a') },
  { '$setElementOrder/initContainers': named('a') },
  { volumes: [{ name: 'a', $retainKeys: ['name', 'secret'], secret: { secretName: 's' } }] },
  { $patch: 'replace', containers: named('z') },
  { nodeSelector: { $patch: 'delete' } },
])('%j merges as in kubectl', async (patch) => {
  expect([strategicMerge(ORIGINAL, patch, POD_SPEC)]).toEqual(await kubectlMerge([ORIGINAL], patch));
});

test.for([
  { containers: [{ image: 'no name' }] },
  { containers: [{ $patch: 'delete' }] },
  { containers: [{ name: 'a', $patch: 'merge' }] },
  { containers: ['a'] },
  { securityContext: { $patch: 'drop' } },
  { securityContext: { $retainKeys: [], runAsUser: 1 } },
  { '$setElementOrder/containers': named('a', 'b'), containers: named('b', 'a') },
])('%j fails, as in kubectl', async (patch) => {
  expect(() => strategicMerge(ORIGINAL, patch, POD_SPEC)).toThrow(MergeError);
  expect(await kubectlMerge([ORIGINAL], patch)).toBe('fails');
});

test('a replacement of nothing is applied, where kubectl drops it', async () => {
  const patch = { nodeSelector: { $patch: 'replace', pool: 'gpu' } };
  expect(strategicMerge(ORIGINAL, patch, POD_SPEC)).toEqual({ ...ORIGINAL, nodeSelector: { pool: 'gpu' } });
  expect(await kubectlMerge([ORIGINAL], patch)).toEqual([ORIGINAL]);
});

test("the table of PodSpec holds all of the API server's", async ({ onTestFinished }) => {
  const cluster = await startCluster({ crd: false });
  onTestFinished(() => cluster.stop());
  const served = podTypeTable(await cluster.client.transport.json({ method: 'GET', path: '/openapi/v3/api/v1' }));
  // An alpha field of 1.30 that 1.31 removed.
  delete served.ClaimSource;
  delete served.PodResourceClaim.source;
  expect(table).toMatchObject(served);
});
