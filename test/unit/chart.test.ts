import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { Metrics } from '../../cli/metrics.ts';
import { CHILD_SELECTOR } from '../../notebook/names.ts';
import { version } from '../../package.json';
import { execute } from '../../sandbox/processes.ts';
import { lacksProgram, renderChart } from '../support/tools.ts';

const ALERTS = 'manifests/chart/files/alerts.yaml';
const read = (file) => readFileSync(file, 'utf8');
const named = (objects, kind, part) =>
  objects.find((object) => object.kind === kind && object.metadata.name === `marimo-serverless-${part}`);
const alertNames = (groups) => groups.flatMap(({ rules }) => rules.map(({ alert }) => alert));

async function passes(program, args) {
  const { code, stdout, stderr } = await execute(program, args);
  expect(code, stdout + stderr).toBe(0);
}

test('the chart has the version of the package', () => {
  expect(parse(read('manifests/chart/Chart.yaml'))).toMatchObject({ version, appVersion: version });
});

test('every value and every alert is documented', () => {
  const paths = (value, prefix) =>
    Object.entries(value).flatMap(([key, inner]) =>
      !prefix && inner.constructor === Object && key !== 'nodeSelector' ? paths(inner, `${key}.`) : prefix + key,
    );
  for (const path of paths(parse(read('manifests/chart/values.yaml')), '')) {
    expect(read('docs/install.md')).toContain(`\`${path}\``);
  }
  for (const name of alertNames(parse(read(ALERTS)).groups)) expect(read('docs/operations.md')).toContain(name);
});

test('alerts use only metrics that exist, and every metric is documented', () => {
  const metrics = new Metrics();
  for (const name of Object.getOwnPropertyNames(Metrics.prototype)) if (name !== 'constructor') metrics[name]();
  const names = metrics.getMetricsAsArray().map(({ name }) => name);
  expect(names).toEqual(expect.arrayContaining(read(ALERTS).match(/marimo_serverless_\w+/g)));
  for (const name of names) expect(read('docs/operations.md')).toContain(name.replace('marimo_serverless_', '`'));
});

test.skipIf(lacksProgram('promtool'))(
  'each alert fires when it should, and none on a healthy installation',
  async () => {
    const file = 'test/unit/alerts.promtool.yaml';
    for (const name of alertNames(parse(read(ALERTS)).groups)) expect(read(file)).toContain(name);
    await passes('promtool', ['check', 'rules', ALERTS]);
    await passes('promtool', ['test', 'rules', file]);
  },
);

test.skipIf(lacksProgram('actionlint'))('the workflow passes actionlint', () =>
  passes('actionlint', ['.github/workflows/ci.yaml']),
);

describe.skipIf(lacksProgram('helm'))('the chart', () => {
  test('passes helm lint', () => passes('helm', ['lint', '--strict', 'manifests/chart', '--set', 'image=a']));

  test('is what install.yaml was generated from', () =>
    passes('npm', ['run', '--silent', 'generate:install', '--', '--check']));

  test.each([
    [{ image: '' }, 'set image to the one that you built'],
    [{ trigger: 'cron' }, 'trigger'],
    [{ watchNamespace: ['a'] }, 'watchNamespace'],
    [{ watchNamespaces: ['Team A'] }, 'watchNamespaces'],
    [{ notebooks: { uid: 0 } }, 'uid'],
    [{ policies: [{ expression: 'true' }] }, 'message'],
    [{ webhook: { url: 'http://plain.example' } }, 'url'],
    [{ webhook: { platform: 'knative' } }, 'needs webhook.url'],
    [{ webhook: { tlsSecret: 'mine' } }, 'needs webhook.caBundle'],
    [{ webhook: { tlsSecret: 'marimo-serverless-webhook', caBundle: '-----BEGIN CERTIFICATE-----' } }, 'another name'],
    [{ webhook: { url: 'https://a.example', certManager: true } }, 'set only one of'],
  ])('refuses %j', (values, message) => expect(renderChart(values)).rejects.toThrow(message));

  test.each([
    [1000660000, '1000660000'],
    ['none', 'none'],
  ])('gives every process the same settings, with the uid %s', async (uid, NOTEBOOK_UID) => {
    const notebooks = { uid, initImage: 'i', gitImage: 'g', s3fsImage: 's', s3Endpoint: 'https://s3.example' };
    const objects = await renderChart({ trigger: 'keda', notebooks, clusterDomain: 'k8s.example' });
    for (const part of ['webhook', 'reconciler', 'backlog']) {
      const { env } = named(objects, 'Deployment', part).spec.template.spec.containers[0];
      expect(Object.fromEntries(env.map(({ name, value }) => [name, value]))).toMatchObject({
        NOTEBOOK_UID,
        DEFAULT_INIT_IMAGE: 'i',
        GIT_IMAGE: 'g',
        S3FS_IMAGE: 's',
        S3_ENDPOINT: 'https://s3.example',
        CLUSTER_DOMAIN: 'k8s.example',
      });
    }
  });

  test('gives a webhook that is handed its certificate no credentials', async () => {
    const objects = await renderChart({ webhook: { certManager: true } });
    expect(named(objects, 'Deployment', 'webhook').spec.template.spec.automountServiceAccountToken).toBe(false);
    expect(['Role', 'ClusterRole'].map((kind) => named(objects, kind, 'webhook'))).toEqual([undefined, undefined]);
  });

  test.each([
    [{}, 'Deployment', 'webhook'],
    [{ platform: 'knative', url: 'https://a.example' }, 'Service', 'admission'],
  ])('starts new webhook Pods for an edited policy, under %j', async (webhook, kind, part) => {
    const templateFor = async (expression) =>
      named(await renderChart({ webhook, policies: [{ expression, message: 'm' }] }), kind, part).spec.template;
    expect(await templateFor('true')).toEqual(await templateFor('true'));
    expect(await templateFor('true ==')).not.toEqual(await templateFor('true'));
  });

  test("has Knative watch the reconciler's children, owned or not", async () => {
    const { spec } = named(await renderChart({ trigger: 'knative' }), 'ApiServerSource', 'children');
    const matchLabels = Object.fromEntries(CHILD_SELECTOR.split(',').map((pair) => pair.split('=')));
    expect(spec.owner).toBeUndefined();
    expect(spec.resources.map(({ selector }) => selector)).toEqual(Array(4).fill({ matchLabels }));
  });

  test.each([
    ['watch', ['MarimoWebhookDown', 'MarimoReconcilerDown']],
    ['keda', ['MarimoWebhookDown', 'MarimoBacklogDown']],
    ['knative', ['MarimoWebhookDown']],
  ])('under %s, alerts only on what should be up', async (trigger, expected) => {
    const { spec } = named(await renderChart({ trigger, monitoring: { alerts: true } }), 'PrometheusRule', 'alerts');
    expect(alertNames(spec.groups).filter((name) => name.endsWith('Down'))).toEqual(expected);
  });
});
