// What we assume of Kubernetes, put to a real API server and kubectl.
import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { ApiError } from '../../kube/errors.ts';
import { tryQuantity } from '../../kube/quantity.ts';
import { CLAIMS, CONFIG_MAPS, PODS, SERVICES } from '../../kube/resources.ts';
import { parseDocuments } from '../../kube/yaml.ts';
import { desiredClaim, desiredConfigMap, desiredService } from '../../notebook/children.ts';
import { NOTEBOOKS } from '../../notebook/names.ts';
import { desiredPod } from '../../notebook/pod.ts';
import { DEFAULT_SETTINGS } from '../../notebook/settings.ts';
import { admit } from '../../webhook/admit.ts';
import { parsePolicy } from '../../webhook/policy/load.ts';
import { cli, notebook, request, verdict } from '../support/admission.ts';
import { CASES } from '../support/admission-cases.ts';
import { CEL_CASES, CEL_OBJECT } from '../support/cel-cases.ts';
import { type Cluster, startCluster } from '../support/cluster.ts';
import { riskyName, riskySpec } from '../support/risky-specs.ts';

let cluster: Cluster;
beforeAll(async () => {
  cluster = await startCluster();
});
afterAll(() => cluster?.stop());

/** The API server's refusal, or '' if it accepts the object. */
async function refusalOf(resource, object): Promise<string> {
  try {
    await cluster.client.create(resource, object, { dryRun: true });
    return '';
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return error.status.message ?? error.message;
  }
}

/** Undefined if the notebook is denied, or warned that it needs another Kubernetes. */
async function childRefusals(object): Promise<string | undefined> {
  object.metadata.namespace = 'default';
  const { denials, warnings } = admit(request(object), DEFAULT_SETTINGS);
  if (denials.length > 0 || warnings.some(({ message }) => /Kubernetes|feature gate/.test(message))) return undefined;
  const children = [
    [PODS, desiredPod(object, DEFAULT_SETTINGS)],
    [SERVICES, desiredService(object)],
    [CLAIMS, desiredClaim(object)],
    [CONFIG_MAPS, desiredConfigMap(object)],
  ].filter(([, child]) => child);
  return (await Promise.all(children.map(([resource, child]) => refusalOf(resource, child)))).join('');
}

test('the API server accepts the children of whatever admit allows', async () => {
  const numRuns = Number(process.env.RUNS ?? 1200);
  const drawn = fc.sample(fc.tuple(riskySpec, riskyName), { seed: Number(process.env.SEED ?? 4), numRuns });
  const notebooks = [
    ...drawn.map(([spec, name]) => notebook(spec, { name })),
    ...CASES.map(({ object }) => structuredClone(object)),
    notebook({ content: 'é'.repeat(512 * 1024) }),
  ];
  const refused = new Map();
  let admitted = 0;
  for (const object of notebooks) {
    const refusal = await childRefusals(object);
    if (refusal !== undefined) admitted++;
    if (refusal) refused.set(refusal, JSON.stringify(object.spec));
  }
  expect([...refused]).toEqual([]);
  expect(admitted).toBeGreaterThan(numRuns / 4);
  expect(admitted).toBeLessThan(numRuns * 0.9);
}, 600_000);

/** Resolves once the API server enforces it. Each expression judges the object that is named `case-INDEX`. */
async function installPolicy(name, resource, probe, expressions: string[]): Promise<void> {
  const [apiGroup, version] = `/${resource.apiVersion}`.split('/').slice(-2);
  const only = (target, expression) => ({
    expression: `object.metadata.name != '${target}' || (${expression})`,
    message: 'it is false',
  });
  const create = (kind, plural, spec) =>
    cluster.client.create(
      { apiVersion: 'admissionregistration.k8s.io/v1', kind, plural },
      { metadata: { name }, spec },
    );
  await create('ValidatingAdmissionPolicy', 'validatingadmissionpolicies', {
    matchConstraints: {
      resourceRules: [
        { apiGroups: [apiGroup], apiVersions: [version], resources: [resource.plural], operations: ['CREATE'] },
      ],
    },
    validations: [only('probe', 'false'), ...expressions.map((expression, index) => only(`case-${index}`, expression))],
  });
  await create('ValidatingAdmissionPolicyBinding', 'validatingadmissionpolicybindings', {
    policyName: name,
    validationActions: ['Deny'],
  });
  const object = { ...probe, metadata: { name: 'probe', namespace: 'default' } };
  await expect.poll(() => refusalOf(resource, object), { timeout: 60_000 }).toContain('it is false');
}

test("our CEL and the API server's give the same verdicts", async () => {
  await installPolicy(
    'cel',
    NOTEBOOKS,
    CEL_OBJECT,
    CEL_CASES.map(({ expression }) => expression),
  );
  const resultOf = (refusal = '') => (refusal === '' ? 'true' : refusal.includes('it is false') ? 'false' : 'error');
  const asUser = { dryRun: true, userInfo: { username: 'admin', groups: ['system:authenticated'] } };
  for (const [index, { expression, result }] of CEL_CASES.entries()) {
    const object = { ...CEL_OBJECT, metadata: { ...CEL_OBJECT.metadata, name: `case-${index}`, namespace: 'default' } };
    const theirs = await refusalOf(NOTEBOOKS, object);
    const policy = await parsePolicy(JSON.stringify({ rules: [{ expression, message: 'it is false' }] }), 'policy');
    const [ours] = verdict(object, undefined, policy, asUser).denials;
    expect.soft([resultOf(theirs), resultOf(ours)], `${expression}\n${theirs}\n${ours}`).toEqual([result, result]);
  }
});

test('quantities agree with the API server, in grammar and to the last digit', async () => {
  const sameAmount = `isQuantity(object.data.text) ? object.data.nanos != '' &&
    quantity(object.data.text).compareTo(quantity(object.data.nanos + 'n')) == 0 : object.data.nanos == ''`;
  await installPolicy('quantities', CONFIG_MAPS, {}, [sameAmount]);
  const parts = fc.tuple(
    fc.constantFrom('', '', '', '+', '-', ' ', '--'),
    fc.stringMatching(/^[0-9]{0,21}$/),
    fc.oneof(fc.constant(''), fc.stringMatching(/^\.[0-9]{0,12}$/)),
    fc.constantFrom(
      ...'||n|u|m|k|M|G|T|P|E|Ki|Mi|Gi|Ti|Pi|Ei|e3|E-4|e+20|e-30|e007|K|ki|GB|i|e|e1.5|e1k|.| '.split('|'),
    ),
  );
  const edges = [
    '',
    '.',
    '+',
    '-',
    '-.',
    'Gi',
    'm',
    'e3',
    'E',
    'Ei',
    'Pi',
    '.Ki',
    '1.',
    '1.G',
    '8Ei',
    '-9Ei',
    '0.1n',
    '0x10',
    '1_000',
    '１',
  ];
  const disagreements: string[] = [];
  for (const text of [
    ...edges,
    ...fc.sample(parts, { seed: 7, numRuns: Number(process.env.RUNS ?? 400) }).map((part) => part.join('')),
  ]) {
    const data = { text, nanos: String(tryQuantity(text) ?? '') };
    if (await refusalOf(CONFIG_MAPS, { metadata: { name: 'case-0', namespace: 'default' }, data }))
      disagreements.push(text);
  }
  expect(disagreements).toEqual([]);
});

test('YAML is read as kubectl reads it', async () => {
  const scalars =
    `0644 0o644 -010 08 0x1F 0b11 1_000 +1 1.0 1. .5 1e3 1E-2 1e 0. 0.0 1:30 2026-01-02 2026-01-02T03:04:05Z
    yes No ON off y N True tRUE ~ null Null nil 1.2.3 1Gi "yes" '0644' _1 0x 1e999 = <a`.split(/\s+/);
  const text = `apiVersion: marimo.io/v1alpha1
kind: MarimoNotebook
metadata: {name: nb}
spec:
  podOverrides:
    scalars:\n${[...scalars, '!!str 1', '!!int "1"', '!!binary aGk='].map((scalar) => `      - ${scalar}`).join('\n')}
    keys: {on: a, 010: b, 1.5: c, "n": d}
    twice: {a: 1, a: 2}
    base: &base {a: 1, b: 1}
    other: &other {b: 2, c: 2}
    alias: *base
    mergeFirst: {<<: *base, a: 3}
    mergeLast: {a: 3, <<: *base}
    mergeMany: {<<: [*base, *other]}
    literal: |
      a
        b

    folded: >-
      a
      b
    escapes: "\\u00e9\\t\\x41\\
      b"
`;
  const local = ['patch', '--local', '-f', '-', '--type', 'merge', '-p', '{}', '-o', 'json'];
  for (const variant of [text, text.replaceAll('\n', '\r\n')]) {
    const { stdout, stderr } = await cluster.kubectl(local, variant);
    expect(stderr).toBe('');
    expect(parseDocuments(variant, 'file')[0]?.value).toEqual(JSON.parse(stdout));
  }
});

test('kubectl reads back what render prints, and the API server accepts it', async () => {
  const env = ['yes', '0644', '0o644', '1e3', '1_0', '~', '1:30', '2026-01-02', '<<', '=', '0X1F', '0b1', '+.5'].map(
    (value, index) => ({ name: `V${index}`, value }),
  );
  const content = '  indented\n\n\ttab \r\nlast  \u0085\u2028\u007f\n\n';
  const rendered = await cli(['render', '-'], JSON.stringify(notebook({ env, content, storage: {} })));
  const { stdout, stderr } = await cluster.kubectl(
    ['apply', '--dry-run=server', '-f', '-', '-o', 'json'],
    rendered.stdout,
  );
  expect(stderr).toBe('');
  const [claim, configMap, service, pod] = JSON.parse(stdout).items;
  expect([claim.kind, service.kind]).toEqual(['PersistentVolumeClaim', 'Service']);
  expect(Object.values(configMap.data)).toEqual([content]);
  expect(pod.spec.containers[0].env).toEqual(expect.arrayContaining(env));
});
