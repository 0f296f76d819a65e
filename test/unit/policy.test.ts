import { mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { parsePolicy } from '../../webhook/policy/load.ts';
import { cli, notebook, review, STORAGE, startPlainWebhook, verdict } from '../support/admission.ts';

const folder = mkdtempSync(join(tmpdir(), 'policy-'));
afterAll(() => rmSync(folder, { recursive: true }));

const stored = (spec, metadata?) => notebook({ storage: STORAGE, ...spec }, metadata);
const textOf = (...rules) => JSON.stringify({ rules: rules.map((rule) => ({ message: 'no', ...rule })) });
const policyOf = (...rules) => parsePolicy(textOf(...rules), 'policy.yaml');
const example = (name) => parsePolicy(readFileSync(`manifests/policies/${name}.yaml`, 'utf8'), name);

describe('the examples', () => {
  const gpus = (count) => ({ resources: { limits: { 'nvidia.com/gpu': count } } });
  const sidecar = (more) => ({ sidecars: [{ name: 'a', image: 'registry.example.com/a', ...more }] });
  const init = (more) => ({ podOverrides: { initContainers: [{ name: 'a', image: 'busybox:1', ...more }] } });
  const privileged = { securityContext: { privileged: true } };

  test.each([
    ['require-auth', true, {}],
    ['require-auth', true, { auth: { password: { secretKeyRef: { name: 'a', key: 'b' } } } }],
    ['require-auth', false, { auth: {} }],
    ['allowed-registries', true, { content: 'a', mounts: ['cw://b'], ...sidecar({}) }],
    ['allowed-registries', true, { source: 'https://example.com/a.git' }],
    ['allowed-registries', false, { image: 'ghcr.io/marimo-team.example.org/a' }],
    ['allowed-registries', false, sidecar({ image: 'busybox:5000/a' })],
    ['allowed-registries', false, init({ image: 'other' })],
    ['storage-ceiling', true, { storage: { size: '102400Mi' } }],
    ['storage-ceiling', true, { storage: undefined }],
    ['storage-ceiling', false, { storage: { size: '102401Mi' } }],
    ['gpu-ceiling', true, {}],
    ['gpu-ceiling', true, gpus(1)],
    ['gpu-ceiling', false, { ...gpus(1), ...sidecar(gpus('1')) }],
    ['gpu-ceiling', true, gpus(8), ['ml-team']],
    ['gpu-ceiling', false, gpus('9'), ['ml-team']],
    ['no-privileged', true, sidecar({ securityContext: { privileged: false } })],
    ['no-privileged', false, sidecar(privileged)],
    ['no-privileged', false, init(privileged)],
    ['no-privileged', false, { mounts: ['cw://b'] }],
  ])('%s: %s for %j', async (name, isAllowed, spec, groups?) => {
    const policy = await example(name);
    const { denials } = verdict(stored(spec), undefined, policy, { userInfo: { groups } });
    const denial = expect.stringContaining(`${policy.rules[0].message} (policy ${name})`);
    expect(denials).toEqual(isAllowed ? [] : [denial]);
  });
});

describe('a rule', () => {
  test('warns or denies, in its namespaces only', async () => {
    const policy = await policyOf(
      { expression: 'false', action: 'warn', field: 'spec.image' },
      { expression: 'false', name: 'closed', namespaces: ['prod'] },
    );
    expect(verdict(stored({}), undefined, policy)).toEqual({
      denials: [],
      warnings: ['spec.image: no (policy rule 1)'],
    });
    expect(verdict(stored({}, { namespace: 'prod' }), undefined, policy).denials).toEqual(['spec: no (policy closed)']);
  });

  test('is reported with the built-in findings', async () => {
    expect(verdict(stored({ baseUrl: 'x' }), undefined, await policyOf({ expression: 'false' })).denials).toHaveLength(
      2,
    );
  });

  test.each([
    'int(object.spec.env[0].value) > 0',
    'object.metadata[object.spec.env[0].value] == 1',
    'object.spec.env[0].value',
  ])('that throws denies, even if it would only warn, and quotes no value: %s', async (expression) => {
    const policy = await policyOf({ expression, action: 'warn' });
    const { denials } = verdict(stored({ env: [{ name: 'A', value: 'PLANTED' }] }), undefined, policy);
    expect(denials).toEqual([expect.stringContaining('could not be evaluated')]);
    expect(denials[0]).not.toContain('PLANTED');
  });

  test.each(['all(d, true)', 'map(d, d).size() > 0'])('that would loop for hours is stopped: %s', async (innermost) => {
    const list = 'object.spec.env';
    const policy = await policyOf({
      expression: `${list}.all(a, ${list}.all(b, ${list}.all(c, ${list}.${innermost})))`,
    });
    const env = Array(1000).fill({ name: 'A' });
    expect(verdict(stored({ env }), undefined, policy).denials).toEqual([expect.stringContaining('took too long')]);
    expect(verdict(stored({ env: env.slice(0, 2) }), undefined, policy).denials).toEqual([]);
  });
});

describe('on an update', () => {
  test('a rule that the stored notebook breaks only warns, until what it reads changes', async () => {
    const [ceiling, registries] = [await example('storage-ceiling'), await example('allowed-registries')];
    const large = { storage: { size: '1Ti' } };
    const edit = verdict(stored({ ...large, suspend: true }), stored(large), ceiling);
    expect(edit).toEqual({ denials: [], warnings: [expect.stringContaining('at most 100Gi')] });
    expect(verdict(stored(large), notebook({}), ceiling).denials).toHaveLength(1);
    expect(verdict(stored({ image: 'a', suspend: true }), stored({ image: 'a' }), registries).denials).toEqual([]);
    expect(verdict(stored({ image: 'b' }), stored({ image: 'a' }), registries).denials).toHaveLength(1);
  });

  test('a rule on the user or the old object judges every edit, but none of labels or finalizers', async () => {
    const policy = await policyOf(
      { expression: "request.userInfo.username == 'admin'" },
      { expression: 'oldObject == null || object.spec.?baseUrl == oldObject.spec.?baseUrl' },
    );
    const asUser = { userInfo: { username: 'user' } };
    expect(verdict(stored({ baseUrl: '/a' }), stored({}), policy, asUser).denials).toHaveLength(2);
    const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': '{}' };
    const labelled = stored({}, { labels: { a: 'b' }, annotations });
    expect(verdict(labelled, stored({}, { finalizers: ['a/b'] }), policy, asUser).denials).toEqual([]);
  });
});

test.each([
  ['expression: object.spec.port >', '4:5 rules[1].expression: Unexpected token'],
  ['expression: objet.spec.port > 1', '4:5 rules[1].expression: Unknown variable: objet'],
  ['expression: "1 + 1"', 'must give true or false'],
  ["expression: url('https://a').getHost() == 'a'", 'getHost() is not supported'],
  ["expression: timestamp('2026-01-01T00:00:00Z') != null", 'timestamp() is not supported'],
  ["expression: authorizer.group('').allowed()", 'is not supported'],
  ['expression: cel.bind(a, 1, a == 1)', 'bind() is not supported'],
  ['expression: object.metadata.labels.all(k, v, k == v)', 'rules[1].expression: '],
  ["expression: object.spec.image.indexOf('a', 1) == 1", '.indexOf(string, int)'],
  ['expression: 1u == 1u', 'unsigned'],
  ["expression: object.spec.image.matches('(?=a)')", 'rules[1].expression: error parsing regexp'],
  ['expression: object.spec.image.matches(object.spec.content)', 'literal string'],
  ['expresion: "true"', '4:5 rules[1].expresion: unknown field: did you mean "expression"?'],
  ['expression: "true"\n    action: block', '5:5 rules[1].action: must be deny or warn'],
  ['expression: "true"\n    namespaces: prod', '5:5 rules[1].namespaces: must be a list'],
  ['expression: "true"\n    expression: "false"', '5:5 not valid YAML'],
])('a file with %j is refused at load', async (line, words) => {
  const text = `rules:\n  - {expression: "true", message: a}\n  - message: b\n    ${line}\n`;
  await expect(parsePolicy(text, 'policy.yaml')).rejects.toThrow(words);
});

test('a broken file stops start-up with its line', async () => {
  const file = join(folder, 'broken.yaml');
  writeFileSync(file, 'rules:\n  - message: a\n    expression: a ==\n');
  const { code, stderr } = await cli(['webhook', '--tls', 'off', '--policy', file]);
  expect([code, stderr]).toEqual([2, expect.stringContaining(`${file}:3:5 rules[0].expression`)]);
});

test('the file reloads as a ConfigMap is swapped, and the last good one outlives a broken, empty or missing one', async () => {
  let versions = 0;
  const publish = (text?) => {
    const version = join(folder, `v${++versions}`);
    mkdirSync(version);
    if (text !== undefined) writeFileSync(join(version, 'policy.yaml'), text);
    symlinkSync(version, join(folder, 'next'));
    renameSync(join(folder, 'next'), join(folder, 'data'));
  };
  publish(textOf({ expression: 'false', message: 'first' }));
  const webhook = await startPlainWebhook(['--policy', join(folder, 'data/policy.yaml')]);
  onTestFinished(() => webhook.stop('SIGKILL'));
  const denial = async () => (await webhook.ask('/validate', review(stored({})))).status?.message;
  const metrics = async () => (await fetch(`${webhook.url}/metrics`)).text();
  const patiently = { timeout: 20_000 };

  expect(await denial()).toContain('first');
  for (const [index, broken] of ['rules: [', '', undefined].entries()) {
    publish(broken);
    await expect.poll(metrics, patiently).toContain(`policy_reloads_total{result="failed"} ${index + 1}`);
    expect(await denial()).toContain('first');
  }
  expect(await metrics()).toMatch(/^marimo_serverless_policy_broken 1$/m);
  publish(textOf({ expression: 'false', message: 'second' }));
  await expect.poll(denial, patiently).toContain('second');
  expect(await metrics()).toMatch(/^marimo_serverless_policy_broken 0$/m);
});
