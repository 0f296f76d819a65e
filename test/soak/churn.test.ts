import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { PODS } from '../../kube/resources.ts';
import { startCluster } from '../support/cluster.ts';
import { eventually, Subject, TYPICAL } from '../support/subject.ts';
import { ping, runReady, send, watchEvents } from '../support/triggers.ts';

const WARM_UP_MS = 90_000;
const CHURN_MS = 600_000;
/** The API server, and then our servers, close a connection that has been idle for about 90 s. */
const IDLE_MS = 100_000;

async function probe(server) {
  const readings = () => server.logs().match(/^\{"probe".*/gm) ?? [];
  const last = readings().at(-1);
  process.kill(server.pid, 'SIGUSR2');
  await eventually(() => expect(readings().at(-1)).not.toBe(last));
  return JSON.parse(readings().at(-1)).probe;
}

test('ten minutes of churn leave heap, sockets and timers where they began', async () => {
  const cluster = await startCluster();
  onTestFinished(() => cluster.stop());
  const env = {
    NODE_OPTIONS: `--max-old-space-size=64 --import=${pathToFileURL('test/support/probe.mjs').href}`,
    LOG_LEVEL: 'error',
  };
  const servers = { webhook: await cluster.startWebhook({ env }) };
  for (const command of ['reconciler', 'function', 'backlog']) servers[command] = await runReady(cluster, command, env);
  const stopped = new AbortController();
  onTestFinished(() => stopped.abort());
  await watchEvents(cluster.client, stopped.signal, (event) => send(servers.function.url, event).catch(() => {}));

  const home = await Subject.in(cluster, { 'pod-security.kubernetes.io/enforce': 'restricted' });
  let lives = 0;
  /** Every notebook has a new name, so that anything kept by key would add up. */
  async function live() {
    const nb = home.sibling(`nb-${++lives}`);
    await nb.start({ ...TYPICAL, volumeRetention: 'Delete' });
    await nb.markPodReady();
    await nb.edit({ content: `# ${lives}` });
    await nb.settled();
    await nb.delete(PODS);
    await nb.edit({ podOverrides: { hostNetwork: true } });
    await nb.reason('PodSecurityViolation');
    await Promise.all([
      send(servers.function.url, ping()),
      fetch(`${servers.backlog.url}/backlog`).then((answer) => answer.text()),
    ]);
    await nb.delete();
    await sleep(100);
    await nb.collectGarbage();
  }
  async function churnThenMeasure(ms) {
    const end = Date.now() + ms;
    const worker = async () => {
      while (Date.now() < end) await live();
    };
    await Promise.all([worker(), worker(), worker()]);
    await sleep(IDLE_MS);
    return Promise.all(Object.values(servers).map(probe));
  }

  const before = await churnThenMeasure(WARM_UP_MS);
  const after = await churnThenMeasure(CHURN_MS);
  console.log(`${lives} notebooks came and went`, Object.keys(servers), before, after);
  for (const [index, name] of Object.keys(servers).entries()) {
    // Compiled code goes on growing a little. One more socket is a watch that is just being renewed.
    expect(after[index].heapMiB, name).toBeLessThan(before[index].heapMiB + 2);
    expect(after[index].sockets, name).toBeLessThanOrEqual(before[index].sockets + 1);
    expect(after[index].timers, name).toBeLessThanOrEqual(before[index].timers);
  }
});
