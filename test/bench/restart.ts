// From `kubectl apply` of an env change to the new notebook answering at its Service, with an edit session open.
// Beside it, a plain Pod running marimo, replaced with `kubectl replace --force`. Usage: restart.ts [ROUNDS]
import { availableParallelism, cpus } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { CONFIG_MAPS, SERVICES } from '../../kube/resources.ts';
import { eventually, IMAGE, ONE_NODE, TestCluster } from '../e2e/support/cluster.ts';
import { python, STORAGE, TestNotebook } from '../e2e/support/notebook.ts';

const TARGET_SECONDS = 6;
const ROUNDS = Number(process.argv[2] ?? 7);
const PLAIN_ROUNDS = 2;
/** The kubelet is up to 2 s slower to stop a Pod that has only just become ready, so both cases are timed. */
const IN_USE_MS = 5000;
const content = python('6 * 7');

if (!ONE_NODE) throw new Error('this benchmark runs on the one-node cluster: unset KUBECONFIG');
if (!Number.isInteger(ROUNDS) || ROUNDS < 1) throw new Error('ROUNDS must be a whole number above 0');

/** A token belongs to one Pod, so an answer that refuses the old one comes from the new Pod. */
async function secondsToRestart(notebook: TestNotebook, restart: () => Promise<unknown>, upForMs = 0): Promise<number> {
  const [token, url] = [await notebook.token(), await notebook.url()];
  const session = await notebook.open(token);
  await session.run('print("answer", 6 * 7)');
  await session.hears('answer 42');
  const refusesOldToken = async () => {
    const headers = { authorization: `Basic ${btoa(`user:${token}`)}`, connection: 'close' };
    const { status } = await fetch(`${url}/api/status`, {
      headers,
      redirect: 'manual',
      signal: AbortSignal.timeout(250),
    });
    if (status !== 401) throw new Error(`the answer is ${status}`);
  };
  await sleep(upForMs);
  const start = performance.now();
  await restart();
  await eventually(refusesOldToken, 120_000, 50);
  const seconds = (performance.now() - start) / 1000;
  session.close();
  return seconds;
}

async function ours(cluster: TestCluster, upForMs: number): Promise<number[]> {
  const notebook = new TestNotebook(cluster, `ours-${upForMs}`);
  const spec = (round: number) => ({ content, storage: STORAGE, env: [{ name: 'ROUND', value: String(round) }] });
  await notebook.start(spec(0));
  const times = [];
  for (let round = 1; round <= ROUNDS; round++) {
    times.push(await secondsToRestart(notebook, () => notebook.apply(spec(round)), upForMs));
    if ((await notebook.sh('echo $ROUND')) !== `${round}\n`) throw new Error('the change has not taken effect');
  }
  await notebook.patch({ suspend: true });
  return times;
}

async function plain(cluster: TestCluster): Promise<number[]> {
  const notebook = new TestNotebook(cluster, 'plain');
  const [metadata, labels] = [notebook.ref, { app: 'plain' }];
  await cluster.client.create(CONFIG_MAPS, { metadata, data: { 'notebook.py': content } });
  await cluster.client.create(SERVICES, { metadata, spec: { selector: labels, ports: [{ port: 2718 }] } });
  const pod = (round: number) => {
    const container = {
      name: 'marimo',
      image: IMAGE,
      command: 'marimo edit --headless --host=0.0.0.0 --skip-update-check /content/notebook.py'.split(' '),
      env: [{ name: 'ROUND', value: String(round) }],
      volumeMounts: [{ name: 'content', mountPath: '/content' }],
    };
    const spec = { containers: [container], volumes: [{ name: 'content', configMap: { name: 'plain' } }] };
    return JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata: { ...metadata, labels }, spec });
  };
  await notebook.kubectl(['create', '-f', '-'], pod(0));
  await eventually(() => notebook.token());
  const times = [];
  for (let round = 1; round <= PLAIN_ROUNDS; round++) {
    times.push(await secondsToRestart(notebook, () => notebook.kubectl(['replace', '--force', '-f', '-'], pod(round))));
  }
  await notebook.kubectl(['delete', 'pod', 'plain', '--now']);
  return times;
}

function report(name: string, times: number[]): number {
  const sorted = times.toSorted((a, b) => a - b);
  const median = (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
  console.log(`${name}: median ${median.toFixed(1)} s (${times.map((time) => time.toFixed(1)).join(', ')})`);
  return median;
}

const cluster = new TestCluster();
try {
  await cluster.start({ main: 'baseline' });
  console.log(`${availableParallelism()} cores, ${cpus()[0]?.model}`);
  const inUse = report('marimo-serverless, in use for 5 s', await ours(cluster, IN_USE_MS));
  const justStarted = report('marimo-serverless, only just started', await ours(cluster, 0));
  report('plain Pod', await plain(cluster));
  const isMet = Math.max(inUse, justStarted) <= TARGET_SECONDS;
  console.log(`The target of ${TARGET_SECONDS} s is ${isMet ? 'met' : 'missed'}.`);
  process.exitCode = isMet ? 0 : 1;
} finally {
  await cluster.stop();
}
