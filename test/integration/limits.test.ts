// Each stated limit, against servers whose heap is capped.
import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { connect as connectTls } from 'node:tls';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { NOTEBOOKS } from '../../notebook/names.ts';
import { startCluster } from '../support/cluster.ts';
import { eventually, Subject } from '../support/subject.ts';
import { referenceEvent, runReady, send } from '../support/triggers.ts';

const MiB = 2 ** 20;
const env = { NODE_OPTIONS: '--max-old-space-size=192' };

let cluster;
let servers;
beforeAll(async () => {
  cluster = await startCluster();
  const webhook = await cluster.run('webhook', { args: ['--tls', 'off'], env });
  await webhook.ready();
  servers = { webhook, function: await runReady(cluster, 'function', env), tls: await cluster.startWebhook({ env }) };
});
afterAll(() => cluster?.stop());

const dial = (url) => connect(new URL(url).port, '127.0.0.1').on('error', () => {});
const closed = (socket) => new Promise((resolve) => socket.resume().on('close', resolve));
const head = (path, length) =>
  `POST ${path} HTTP/1.1\r\nhost: x\r\ncontent-type: application/json\r\ncontent-length: ${length}\r\n\r\n`;

async function review(specJson) {
  const object = `{"apiVersion":"marimo.io/v1alpha1","kind":"MarimoNotebook","metadata":{"name":"nb"},"spec":${specJson}}`;
  const body = `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"1","operation":"CREATE","object":${object}}}`;
  const answers = [];
  for (const path of ['/mutate', '/validate']) {
    const headers = { 'content-type': 'application/json' };
    answers.push((await (await fetch(servers.webhook.url + path, { method: 'POST', headers, body })).json()).response);
  }
  expect(answers[0].allowed).toBe(true);
  return answers[1];
}

test.concurrent.each([
  ['webhook', '/validate', 7],
  ['function', '/', 5],
])('the %s refuses a body past its limit before reading it', async (name, path, mebibytes) => {
  const socket = dial(servers[name].url);
  socket.write(head(path, mebibytes * MiB + 1));
  expect(await text(socket)).toMatch(/^HTTP\/1.1 413 .*too large/s);
});

const many = (count, item) => JSON.stringify(Array.from({ length: count }, (_, index) => item(index)));
test.each([
  ['nesting', `{"podOverrides":{"affinity":${'['.repeat(500_000)}${']'.repeat(500_000)}}}`, /nested more than 32/],
  ['variables', `{"env":${many(1001, (index) => ({ name: `V${index}` }))}}`, /spec\.env.*1,?000/],
  [
    'sidecars',
    `{"storage":{},"sidecars":${many(65, (index) => ({ name: `s${index}`, image: 'i' }))}}`,
    /spec\.sidecars.*64/,
  ],
  ['all', `{"mounts":${many(1_000_000, () => 1)}}`, /more than 100000 values/],
  [
    'overrides',
    `{"podOverrides":{"volumes":${many(40_000, (index) => ({ name: `v${index}` }))}}}`,
    /spec\.podOverrides/,
  ],
])('a review with too much in %s is denied with the cause', async (_name, spec, cause) => {
  const { allowed, status } = await review(spec);
  expect([allowed, status.code, status.message]).toEqual([false, 422, expect.stringMatching(cause)]);
});

test('a notebook at every limit at once is admitted and reconciled', async () => {
  const nb = await Subject.in(cluster);
  await nb.create({
    content: `#${'x'.repeat(1_000_000)}`,
    storage: {},
    env: JSON.parse(many(1000, (index) => ({ name: `V${index}`, value: 'x' }))),
    sidecars: JSON.parse(many(64, (index) => ({ name: `s${index}`, image: 'i', exposePort: 9000 + index }))),
    mounts: JSON.parse(many(32, (index) => `cw://bucket-${index}`)),
  });
  expect((await send(servers.function.url, referenceEvent(NOTEBOOKS, nb.ref))).status).toBe(204);
  expect((await nb.settled()).pod.spec.containers).toHaveLength(1 + 64 + 32);
});

test('a deeply nested event is answered', async () => {
  const data = `${'['.repeat(1_000_000)}${']'.repeat(1_000_000)}`;
  const body = `{"specversion":"1.0","id":"1","source":"s","type":"dev.knative.apiserver.resource.add","data":${data}}`;
  const response = await fetch(servers.function.url, {
    method: 'POST',
    headers: { 'content-type': 'application/cloudevents+json' },
    body,
  });
  expect([response.status, await response.text()]).toEqual([400, 'the event names no kind\n']);
});

test('connections that are silent, or send a byte at a time, are closed while others are served', async () => {
  const { port } = new URL(servers.tls.webhookUrl);
  const [headers, body] = [
    dial(servers.function.url),
    connectTls({ port, host: '127.0.0.1', ca: cluster.ca }).on('error', () => {}),
  ];
  headers.write('POST / HTTP/1.1\r\nx-slow: ');
  body.write(head('/validate', 10_000));
  const drip = setInterval(() => [headers, body].forEach((socket) => socket.write(' ')), 500);
  const silent = [dial(servers.function.url), dial(servers.tls.webhookUrl)];
  const allClosed = Promise.all([headers, body, ...silent].map(closed));
  await (await Subject.in(cluster)).create();
  await allClosed;
  clearInterval(drip);
});

test('connections past the limit are dropped, and the server goes on', async () => {
  const sockets = [];
  let dropped = 0;
  for (let index = 0; index < 1034; index++) {
    sockets.push(
      dial(servers.webhook.url)
        .resume()
        .on('end', () => dropped++),
    );
    await once(sockets[index], 'connect');
  }
  await eventually(() => expect(dropped).toBeGreaterThanOrEqual(10), 10_000);
  for (const socket of sockets) socket.destroy();
  await eventually(async () => expect((await review('{}')).allowed).toBe(true));
});
