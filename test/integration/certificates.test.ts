import { once } from 'node:events';
import { createServer as createHttpsServer } from 'node:https';
import { createServer } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from 'vitest';
import { SECRETS } from '../../kube/resources.ts';
import { NOTEBOOKS } from '../../notebook/names.ts';
import { RELEASE, resource } from '../../sandbox/installation.ts';
import { issue } from '../../webhook/certificates/issue.ts';
import { managedCertificate } from '../../webhook/certificates/managed.ts';
import { freePort, startCluster } from '../support/cluster.ts';
import { eventually } from '../support/subject.ts';

const SECRET = { namespace: RELEASE, name: `${RELEASE}-webhook` };
const CONFIGURATIONS = ['Mutating', 'Validating'].map((type) =>
  resource('admissionregistration.k8s.io/v1', `${type}WebhookConfiguration`),
);
const TIMING = { lifetimeMs: 86_400_000, pollMs: 100, promoteAfterMs: 2000, retireAfterMs: 4000 };

let cluster;
let url;
let replicas = [];
let turn = 0;
/** Stands in for the Service: connections go to each replica in turn. */
const service = createServer((socket) => replicas[turn++ % replicas.length].server.emit('connection', socket));

async function startReplica(timing = {}, env = {}) {
  const KUBECONFIG = await cluster.kubeconfigFor('webhook');
  const source = await managedCertificate({
    env: { KUBECONFIG, POD_NAMESPACE: RELEASE, WEBHOOK_HOST: '127.0.0.1', ...env },
    log: pino({ level: 'silent' }),
    timing: { ...TIMING, ...timing },
  });
  // Closing each connection makes the API server check the certificate on every call.
  const server = createHttpsServer(source.current(), (request, response) => {
    void json(request).then(({ apiVersion, kind, request: { uid } }) => {
      response.writeHead(200, { connection: 'close', 'content-type': 'application/json' });
      response.end(JSON.stringify({ apiVersion, kind, response: { uid, allowed: true } }));
    });
  });
  source.onChange((certificate) => server.setSecureContext(certificate));
  replicas.push({ source, server });
  return source;
}

const admit = () =>
  cluster.client.create(NOTEBOOKS, { metadata: { name: 'a', namespace: 'default' }, spec: {} }, { dryRun: true });

async function trusted() {
  const configurations = await Promise.all(CONFIGURATIONS.map((kind) => cluster.client.get(kind, { name: RELEASE })));
  return configurations.map(({ webhooks }) => atob(webhooks[0].clientConfig.caBundle ?? ''));
}

/** Keeps admitting until both replicas serve another certificate and the old one is distrusted. A failure throws. */
async function admitThroughSwitch(sources, old) {
  const deadline = Date.now() + 60_000;
  while ((await trusted()).some((bundle) => bundle.includes(old))) {
    await admit();
    expect(Date.now()).toBeLessThan(deadline);
  }
  await admit();
  for (const source of sources) expect(source.current().cert).not.toBe(old);
}

/** Until the API server has taken in the registration, it admits without calling. */
const calledByApiServer = () =>
  eventually(async () => {
    const before = turn;
    await admit();
    expect(turn - before).toBe(2);
  });

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.kubeconfigFor('webhook');
  await once(service.listen(0, '127.0.0.1'), 'listening');
  url = `https://127.0.0.1:${service.address().port}`;
});

afterEach(async () => {
  for (const { source } of replicas) source.close();
  replicas = [];
  await cluster.client.delete(SECRETS, SECRET);
});

afterAll(async () => {
  service.close();
  await cluster?.stop();
});

test('it is not ready until the webhook is registered', async () => {
  const source = await startReplica();
  expect(source.whyNotReady()).toMatch(/there is no \w+WebhookConfiguration/);
  await cluster.registerWebhook(url);
  await eventually(() => expect(source.whyNotReady()).toBeUndefined());
});

test('replicas that start at once agree, and put back a caBundle that was wiped', async () => {
  const sources = await Promise.all([startReplica(), startReplica(), startReplica()]);
  const { cert } = sources[0].current();
  expect(sources.map((source) => source.current().cert)).toEqual([cert, cert, cert]);
  expect(await trusted()).toEqual([cert, cert]);

  for (const kind of CONFIGURATIONS) await cluster.client.delete(kind, { name: RELEASE });
  await cluster.registerWebhook(url);
  await eventually(async () => expect(await trusted()).toEqual([cert, cert]));
  await calledByApiServer();
});

test('a certificate in its last third is renewed, and no request fails', async () => {
  const sources = [await startReplica(), await startReplica()];
  await calledByApiServer();
  const old = sources[0].current();
  sources.push(await startReplica({ lifetimeMs: 4 * TIMING.lifetimeMs }));
  await admitThroughSwitch(sources, old.cert);
  expect(sources[0].current().expiry.getTime()).toBeGreaterThan(old.expiry.getTime());
});

test('deleting the Secret replaces the key, and no request fails', async () => {
  const sources = [await startReplica(), await startReplica()];
  await calledByApiServer();
  const old = sources[0].current();
  await cluster.client.delete(SECRETS, SECRET);
  await admitThroughSwitch(sources, old.cert);
  expect(sources[0].current().key).not.toBe(old.key);
});

test('a Secret that a replica made again goes with the installation', async () => {
  await startReplica();
  await cluster.client.delete(SECRETS, SECRET);
  const configurations = await Promise.all(CONFIGURATIONS.map((kind) => cluster.client.get(kind, { name: RELEASE })));
  const owners = configurations.map(({ apiVersion, kind, metadata: { name, uid } }) => ({
    apiVersion,
    kind,
    name,
    uid,
  }));
  await eventually(async () =>
    expect((await cluster.client.get(SECRETS, SECRET)).metadata.ownerReferences).toEqual(owners),
  );
});

test('after an upgrade to another certificate, a departing replica writes nothing', async () => {
  const source = await startReplica();
  onTestFinished(async () => {
    for (const kind of CONFIGURATIONS) await cluster.client.delete(kind, { name: RELEASE });
    await cluster.registerWebhook(url);
  });
  const { cert } = await issue('elsewhere.example', TIMING.lifetimeMs);
  for (const kind of CONFIGURATIONS) {
    const { webhooks } = await cluster.client.get(kind, { name: RELEASE });
    webhooks[0].clientConfig.caBundle = btoa(cert);
    const metadata = { annotations: { 'marimo.io/certificate-provider': 'secret' } };
    await cluster.client.patch(kind, { name: RELEASE }, { metadata, webhooks });
  }
  await sleep(5 * TIMING.pollMs);
  expect(await trusted()).toEqual([cert, cert]);
  await eventually(() => expect(source.whyNotReady()).toMatch(/Validating.* trusts another certificate/));

  await cluster.client.delete(SECRETS, SECRET);
  await sleep(5 * TIMING.pollMs);
  expect(await cluster.client.get(SECRETS, SECRET)).toBeUndefined();
});

test('a stored certificate that is damaged or for another host is replaced', async () => {
  await cluster.client.create(SECRETS, { metadata: SECRET, stringData: { 'tls.crt': 'junk', 'tls.key': 'junk' } });
  (await startReplica({}, { WEBHOOK_HOST: 'elsewhere.example' })).close();
  replicas = [];
  await startReplica();
  await calledByApiServer();
});

test('a missing permission or setting is one line', async () => {
  const KUBECONFIG = await cluster.kubeconfigFor('backlog');
  await expect(startReplica({}, { KUBECONFIG })).rejects.toThrow(/^cannot manage .*403 Forbidden\. Grant the .*$/);
  await expect(startReplica({}, { POD_NAMESPACE: '' })).rejects.toThrow('set POD_NAMESPACE');
});

test('the webhook command serves it', async () => {
  const port = await freePort();
  await cluster.registerWebhook(`https://127.0.0.1:${port}`);
  const env = { POD_NAMESPACE: RELEASE, WEBHOOK_HOST: '127.0.0.1' };
  const webhook = await cluster.run('webhook', { args: ['--webhook-port', String(port)], env });
  await webhook.ready();
  await eventually(async () =>
    expect((await admit()).metadata.annotations).toHaveProperty(['marimo.io/pod-spec-hash']),
  );
  expect(await (await fetch(`${webhook.url}/metrics`)).text()).toMatch(/certificate_expiry_timestamp_seconds \d{10}/);
});
