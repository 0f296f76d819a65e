// One installation's life, in order: the manifest, then the chart.
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { CLAIMS, PODS, SECRETS } from '../../kube/resources.ts';
import { NOTEBOOKS } from '../../notebook/names.ts';
import { RELEASE } from '../../sandbox/installation.ts';
import { execute } from '../../sandbox/processes.ts';
import { issue } from '../../webhook/certificates/issue.ts';
import { succeed } from '../support/tools.ts';
import { eventually, kubectl, NEEDS_ONE_NODE, ONE_NODE } from './support/cluster.ts';
import { inRelease, OWN_IMAGE, Release } from './support/release.ts';

if (!ONE_NODE) console.warn(`Skipping the installation, which ${NEEDS_ONE_NODE}`);

const WEBHOOK = `${RELEASE}-webhook`;
const CONFIGURATIONS = 'mutatingwebhookconfigurations,validatingwebhookconfigurations';
const manifest = () => readFileSync('manifests/install.yaml', 'utf8').replaceAll('image: IMAGE', `image: ${OWN_IMAGE}`);

describe.skipIf(!ONE_NODE)('an installation', () => {
  let release;
  let kept;
  let uids;

  const uidsOf = (ref) =>
    Promise.all([NOTEBOOKS, PODS, CLAIMS].map(async (kind) => (await release.client.get(kind, ref))?.metadata.uid));
  const admit = (spec = {}) =>
    release.client.create(NOTEBOOKS, { metadata: { name: 'probe', namespace: release.team }, spec }, { dryRun: true });

  async function webhookPods() {
    const pods = await release.client.list(PODS, {
      namespace: RELEASE,
      labelSelector: 'app.kubernetes.io/component=webhook',
    });
    expect(pods).toHaveLength(2);
    return pods;
  }

  const bothServeAnother = () =>
    eventually(
      async () => {
        for (const { metadata } of await webhookPods())
          expect(await inRelease('logs', metadata.name)).toContain('serving a new certificate');
      },
      200_000,
      1000,
    );

  /** Runs `disturb` under three streams of applies, none of which may fail. */
  async function underApplies(disturb) {
    await eventually(admit);
    const failures = [];
    let [applies, isOver] = [0, false];
    const streams = ['a', 'b', 'c'].map(async (name) => {
      while (!isOver) {
        const metadata = { name, namespace: release.team, annotations: { count: String(++applies) } };
        await release.client
          .apply(NOTEBOOKS, { metadata, spec: { suspend: true } })
          .catch((error) => failures.push(error.status?.message ?? error.message));
        await sleep(50);
      }
    });
    try {
      await disturb();
    } finally {
      isOver = true;
      await Promise.all(streams);
    }
    console.log(`${applies} applies, ${failures.length} failed`);
    expect(failures).toEqual([]);
    expect(applies).toBeGreaterThan(20);
  }

  beforeAll(async () => {
    release = new Release();
    await release.prepare();
  });
  afterAll(() => release.remove());

  test('install.yaml runs a notebook, all under the restricted profile', async () => {
    await kubectl(['apply', '-f', '-'], manifest());
    await release.rolledOut();
    kept = (await release.create('kept', { storage: { size: '1Gi' } })).ref;
    await kubectl(['wait', '--namespace', kept.namespace, 'marimo/kept', '--for=condition=Ready', '--timeout=150s']);
    uids = await uidsOf(kept);

    const inside = await inRelease(
      'exec',
      `deployment/${WEBHOOK}`,
      '--',
      'sh',
      '-c',
      'id -u; node -v; ls /app; touch /tmp/x 2>&1 || :',
    );
    expect(inside).toMatch(/^65532\nv24\.\S+\nLICENSE\ndist\npackage.json\n.*Read-only file system\n$/);
  });

  test('its Pods use less memory than they request, and have not restarted', async () => {
    for (const { metadata, spec, status } of await release.client.list(PODS, { namespace: RELEASE })) {
      const summary = await inRelease('exec', metadata.name, '--', 'cat', '/proc/1/smaps_rollup');
      const mebibytes = Number(/Pss:\s+(\d+)/.exec(summary)[1]) / 1024;
      console.log(`${metadata.name}: ${mebibytes.toFixed(0)} MiB`);
      expect(mebibytes).toBeLessThan(Number.parseInt(spec.containers[0].resources.requests.memory));
      expect(status.containerStatuses[0].restartCount).toBe(0);
    }
  });

  test('view, edit and admin cover notebooks', async () => {
    const answers = {};
    for (const role of ['view', 'edit', 'admin']) {
      await kubectl(['create', 'rolebinding', role, '-n', release.team, '--clusterrole', role, '--user', role]);
      const may = async (...what) =>
        (await execute('kubectl', ['auth', 'can-i', ...what, '-n', release.team, '--as', role])).code === 0;
      await eventually(async () => expect(await may('list', 'marimos')).toBe(true));
      answers[role] = [await may('create', 'marimos'), await may('patch', 'marimos', '--subresource=status')];
    }
    expect(answers).toEqual({ view: [false, false], edit: [true, false], admin: [true, false] });
  });

  test('applying it again fails no request, and caBundle comes back after a replace', async () => {
    const bundles = () => kubectl(['get', CONFIGURATIONS, '-o', 'jsonpath={..caBundle}']);
    const before = await bundles();
    await underApplies(() => kubectl(['apply', '-f', '-'], manifest()));
    expect(await bundles()).toBe(before);

    const configurations = manifest()
      .split('---\n')
      .filter((text) => /^kind: \w+WebhookConfiguration/m.test(text));
    await kubectl(['delete', CONFIGURATIONS, RELEASE]);
    await kubectl(['create', '-f', '-'], configurations.join('---\n'));
    await eventually(async () => expect(await bundles()).toBe(before));
  });

  test('its uninstall command keeps the notebook, and the chart takes over', async () => {
    await kubectl(['delete', '-f', 'manifests/install.yaml', '-l', `app.kubernetes.io/name=${RELEASE}`]);
    expect(await kubectl(['get', CONFIGURATIONS, '-o', 'name'])).toBe('');
    await release.upgrade();
    expect(await uidsOf(kept)).toEqual(uids);
  });

  test('a new key and a rolling restart fail no request', async () => {
    const served = async () =>
      (await release.client.get(SECRETS, { namespace: RELEASE, name: WEBHOOK })).data['tls.key'];
    const old = await served();
    await underApplies(async () => {
      await inRelease('delete', 'secret', WEBHOOK);
      await bothServeAnother();
      await inRelease('rollout', 'restart', 'deployment');
      await release.rolledOut();
    });
    expect(await served()).not.toBe(old);
  });

  test('an upgrade brings a new CRD and a policy, fails no request and restarts no notebook', async () => {
    const chart = mkdtempSync(join(tmpdir(), 'chart-'));
    onTestFinished(() => rmSync(chart, { recursive: true }));
    cpSync('manifests/chart', chart, { recursive: true });
    const crd = join(chart, 'files/crd.yaml');
    writeFileSync(crd, readFileSync(crd, 'utf8').replace('name: Phase', 'name: Upgraded'));
    const policies = [{ expression: 'object.spec.port != 4000', message: 'port 4000 is taken' }];
    await underApplies(() => release.upgrade({ policies, notebooks: { initImage: 'busybox:newer' } }, chart));

    expect(await kubectl(['get', 'marimos', '-A'])).toContain('UPGRADED');
    await expect(admit({ port: 4000 })).rejects.toMatchObject({
      status: { message: expect.stringContaining('is taken') },
    });
    expect(await uidsOf(kept)).toEqual(uids);
  });

  test('a broken policy fails the upgrade, while the old Pods go on serving', async () => {
    const upgradeTo = (expression, ...flags) =>
      release.upgrade({ policies: [{ expression, message: 'm' }] }, undefined, flags);
    await underApplies(async () => {
      await expect(upgradeTo('true ==', '--wait', '--timeout=15s')).rejects.toThrow(`Deployment/${RELEASE}/${WEBHOOK}`);
      const logs = () => inRelease('logs', '-l', 'app.kubernetes.io/component=webhook');
      await eventually(async () => expect(await logs()).toMatch(/^marimo-serverless: .*rules\[0\]\.expression/m));
      await upgradeTo('true');
    });
  });

  test('a mounted certificate is reloaded when its Secret changes, and fails no request', async () => {
    const [first, second] = await Promise.all([1, 2].map(() => issue(`${WEBHOOK}.${RELEASE}.svc`, 86_400_000)));
    const store = ({ cert, key }) =>
      release.client.apply(SECRETS, {
        metadata: { namespace: RELEASE, name: 'mine' },
        data: { 'tls.crt': btoa(cert), 'tls.key': btoa(key) },
      });
    await store(first);
    await release.upgrade({ webhook: { tlsSecret: 'mine', caBundle: first.cert + second.cert } });
    await underApplies(async () => {
      await store(second);
      await bothServeAnother();
    });
  });

  test('with the webhook down, a notebook can be deleted but not created', async () => {
    await inRelease('scale', `deployment/${WEBHOOK}`, '--replicas=0');
    const down = { status: { message: expect.stringContaining('failed calling webhook') } };
    await eventually(() => expect(admit()).rejects.toMatchObject(down));
    await kubectl(['delete', '--namespace', release.team, 'marimo/a', '--cascade=foreground', '--timeout=100s']);
  });

  test('helm uninstall deletes no notebook and no volume, and leaves nothing else', async () => {
    await succeed('helm', ['uninstall', RELEASE, '--namespace', RELEASE]);
    await eventually(admit);
    expect(await uidsOf(kept)).toEqual(uids);
    const kinds = `${CONFIGURATIONS},clusterroles,clusterrolebindings,roles,serviceaccounts,secrets,services,deployments`;
    await eventually(async () => expect(await inRelease('get', kinds, '-o', 'name')).not.toContain(RELEASE));
  });
});
