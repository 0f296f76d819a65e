import { writeFileSync } from 'node:fs';
import { Agent, request } from 'node:https';
import { text } from 'node:stream/consumers';
import { NOTEBOOKS } from '../../notebook/names.ts';
import { resource } from '../../sandbox/installation.ts';
import { freePort } from '../support/cluster.ts';
import { command, inParallel, launch, medians, percentile, report, timed, untilListening } from './measure.ts';
import { notebook, updateReview } from './notebooks.ts';

const CONNECTIONS = 8;

export const floorServer =
  ({ certFile, keyFile }) =>
  (port) => [process.execPath, 'test/bench/floor-server.mjs', port, certFile, keyFile];
const ourServer =
  ({ certFile, keyFile }, ...more) =>
  (port) =>
    command('webhook', '--webhook-port', port, '--tls-cert', certFile, '--tls-key', keyFile, ...more);
const peerServer =
  ({ certFile, keyFile }, commandLine) =>
  (port) => [
    'env',
    `WEBHOOK_PORT=${port}`,
    `TLS_CERT=${certFile}`,
    `TLS_KEY=${keyFile}`,
    'sh',
    '-c',
    `exec ${commandLine}`,
  ];

async function start(cluster, commandLine) {
  const port = String(await freePort());
  const server = launch(commandLine(port), { PORT: '0' });
  const agent = new Agent({ keepAlive: true, ca: cluster.ca });
  await untilListening(port);
  const review = async (body, index = 1) => {
    const options = { host: '127.0.0.1', port, agent, method: 'POST', headers: { 'content-type': 'application/json' } };
    const path = index % 2 ? '/validate' : '/mutate';
    const answer = await text(
      await new Promise((resolve, reject) =>
        request({ ...options, path }, resolve)
          .on('error', reject)
          .end(body),
      ),
    );
    if (!answer.includes('"allowed":true')) throw new Error(`a review was not allowed: ${answer.slice(0, 500)}`);
  };
  return { ...server, review };
}

export async function timeToFirstAnswer(cluster, commandLine) {
  const body = updateReview(0);
  const server = await start(cluster, commandLine);
  await server.review(body);
  const elapsed = performance.now() - server.startedAt;
  await server.stop();
  return elapsed;
}

/** CPU milliseconds for each review, once warm, and the peak memory of each server. Each object goes to both endpoints. */
async function underLoad(cluster, commandLines, count, size?) {
  const servers = await Promise.all(commandLines.map((commandLine) => start(cluster, commandLine)));
  const batches = [];
  const round = (server) => async (index) => {
    const bodies = (batches[index] ??= Array.from({ length: count / 2 }, (_, offset) =>
      updateReview(index * count + offset, size),
    ));
    batches[index - 1] = undefined;
    const before = server.cpuMs();
    await inParallel(CONNECTIONS, count, (offset) => server.review(bodies[offset >> 1], offset));
    return (server.cpuMs() - before) / count;
  };
  const costs = await medians(7, ...servers.map(round));
  const memory = servers.map((server) => server.peakMiB());
  await Promise.all(servers.map((server) => server.stop()));
  return { costs, memory };
}

function policyFile(cluster, count) {
  const expressions = [
    (index) => `pod.spec.containers.all(c, !c.image.startsWith("blocked-${index}.example.com/"))`,
    (index) =>
      `!has(object.spec.storage) || quantity(object.spec.storage.size).isLessThan(quantity("${100 + index}Gi"))`,
    (index) => `!object.metadata.name.matches("^reserved-${index}-[a-z]+$")`,
  ];
  const rules = Array.from({ length: count }, (_, index) => ({
    name: `rule-${index}`,
    expression: expressions[index % 3](index),
    message: 'no',
    action: 'deny',
  }));
  const file = `${cluster.folder}/policy-${count}.json`;
  writeFileSync(file, JSON.stringify({ rules }));
  return file;
}

/** At most in proportion: twice the input may cost twice as much, with a quarter more for noise. */
const inProportion = (full, half) => [
  `in proportion: ${(full / half).toFixed(2)}× the cost of half the size`,
  full / half <= 2.5,
];

export async function webhook(cluster, peers) {
  const servers = [ourServer(cluster), floorServer(cluster)];
  if (peers.webhook) servers.push(peerServer(cluster, peers.webhook));
  const named = ([ours, floor, peer]) => ({ ours, floor, peer });
  const { costs, memory } = await underLoad(cluster, servers, 6000);
  const rate = named(costs.map((cost) => 1000 / cost));
  report('Reviews per CPU-second', '', rate, [
    'at least 0.5× the floor, 2.5× the peer',
    rate.ours >= rate.floor / 2 && !(rate.ours < 2.5 * rate.peer),
  ]);
  const peak = named(memory);
  report('Webhook peak memory under load', 'MiB', peak, ['at most 1.4× the floor', peak.ours <= 1.4 * peak.floor]);

  const start = named(await medians(15, ...servers.map((server) => () => timeToFirstAnswer(cluster, server))));
  report('Webhook start to first answer', 'ms', start, ['at most 2.2× the floor', start.ours <= 2.2 * start.floor]);
}

export async function largeReviews(cluster) {
  const pair = [ourServer(cluster), floorServer(cluster)];
  for (const [work, count, sized] of [
    ['A review with 1 MiB of content', 60, (share) => ({ contentBytes: 1_040_000 * share })],
    ['A review with 50 sidecars and 500 variables', 600, (share) => ({ sidecars: 50 * share, env: 500 * share })],
  ]) {
    const [ours, floor] = (await underLoad(cluster, pair, count, sized(1))).costs;
    const [half] = (await underLoad(cluster, pair.slice(0, 1), count, sized(0.5))).costs;
    report(work, 'CPU ms', { ours, floor }, inProportion(ours, half));
  }
  const policed = [50, 25].map((rules) => ourServer(cluster, '--policy', policyFile(cluster, rules)));
  const [ours, half, floor] = (await underLoad(cluster, [...policed, pair[1]], 2000)).costs;
  report('A review under 50 policy rules', 'CPU ms', { ours, floor }, inProportion(ours, half));
}

/** Server-side applies, in turn to a namespace that the webhook covers and to one that it does not. */
export async function applyLatency(cluster) {
  const namespaces = [await cluster.namespace(), await cluster.namespace({ unchecked: 'true' })];
  await cluster.startWebhook();
  for (const kind of ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration']) {
    const configurations = resource('admissionregistration.k8s.io/v1', kind);
    const { metadata, webhooks } = await cluster.client.get(configurations, { name: 'marimo-serverless' });
    const namespaceSelector = { matchExpressions: [{ key: 'unchecked', operator: 'DoesNotExist' }] };
    await cluster.client.patch(configurations, metadata, {
      webhooks: webhooks.map((hook) => ({ ...hook, namespaceSelector })),
    });
  }
  const samples = [[], []];
  for (let round = 0; round < 1500; round++) {
    for (const [index, namespace] of namespaces.entries()) {
      const object = notebook(`nb-${round % 50}`, namespace);
      const elapsed = await timed(() => cluster.client.apply(NOTEBOOKS, object));
      if (round >= 500) samples[index].push(elapsed);
    }
  }
  for (const share of [0.5, 0.99]) {
    const [ours, floor] = samples.map((values) => percentile(values, share));
    report(`An apply through the API server, p${share * 100} (floor: no webhook)`, 'ms', { ours, floor });
  }
}
