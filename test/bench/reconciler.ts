import { setTimeout as sleep } from 'node:timers/promises';
import { plan } from '../../functions/plan.ts';
import { CHILDREN, notebookKind } from '../../functions/views.ts';
import { applyStatus } from '../../kube/apply-status.ts';
import { KubeClient } from '../../kube/client.ts';
import { CONFIG_MAPS, PODS } from '../../kube/resources.ts';
import { FIELD_MANAGER, NOTEBOOKS } from '../../notebook/names.ts';
import { DEFAULT_SETTINGS } from '../../notebook/settings.ts';
import { command, inParallel, launch, median, report, timed } from './measure.ts';
import { notebook } from './notebooks.ts';
import { withSite } from './site.ts';

const ours = async ({ cluster, from }) =>
  launch(command('reconciler'), { PORT: '0', KUBECONFIG: from(await cluster.kubeconfigFor('reconciler')) });
const peerFrom = (commandLine) =>
  commandLine &&
  (({ cluster, from }) => launch(['sh', '-c', `exec ${commandLine}`], { KUBECONFIG: from(cluster.kubeconfig) }));

/** The reconciler's own five writes, worked out beforehand, in its three rounds. */
function roundsFor(stored) {
  const view = notebookKind(DEFAULT_SETTINGS).view(stored);
  const children = {};
  return [1, 2, 3].map(() =>
    plan(view, children, DEFAULT_SETTINGS, Date.now()).map(({ kind, object, status }) => {
      if (status) return (client) => applyStatus(client, NOTEBOOKS, stored, status);
      children[kind] = CHILDREN[kind].view(object);
      return (client) => client.create(CHILDREN[kind].resource, object);
    }),
  );
}

const directClient = async ({ cluster, from }) =>
  KubeClient.connect({ KUBECONFIG: from(await cluster.kubeconfigFor('reconciler')) }, FIELD_MANAGER);

async function writeDirectly(site) {
  const client = await directClient(site);
  const work = site.stored.map((stored) => roundsFor(stored).flat());
  const elapsed = await timed(async () => {
    await inParallel(16, work.length, async (index) => {
      for (const write of work[index]) await write(client);
    });
    await site.until((done) => done.size === work.length);
  });
  return { seconds: elapsed / 1000 };
}

const drainWith = (start) => async (site) => {
  const count = site.stored.length;
  const before = await site.writes();
  const operator = await start(site);
  const seconds = ((await site.until((done) => done.size === count)) - operator.startedAt) / 1000;
  await sleep(2000);
  const result = { seconds, cpuMs: operator.cpuMs() / count, peakMiB: operator.peakMiB() };
  const converged = await site.writes();
  await operator.stop();
  const restarted = await start(site);
  await sleep(5000);
  await restarted.stop();
  return { ...result, writes: (converged - before) / count, idleWrites: (await site.writes()) - converged };
};

/** Runs each contender on a control plane of its own, and gives `pick` for one figure of them all. */
async function contest(options, contenders) {
  const results = {};
  for (const [name, contender] of Object.entries(contenders))
    if (contender) results[name] = await withSite(options, contender);
  return (field) => Object.fromEntries(Object.entries(results).map(([name, result]) => [name, result[field]]));
}

export async function backlog({ operator }) {
  const contenders = { floor: writeDirectly, ours: drainWith(ours), peer: operator && drainWith(peerFrom(operator)) };
  const distant = (await contest({ notebooks: 1000, roundTripMs: 10 }, contenders))('seconds');
  const holds = distant.ours <= 1.3 * distant.floor && !(distant.peer < 5 * distant.ours);
  report('1,000 waiting notebooks, API server 10 ms away', 's', distant, [
    'at most 1.3× the floor, 0.2× the peer',
    holds,
  ]);

  const pick = await contest({ notebooks: 1000 }, contenders);
  const [near, cpu, writes, idle] = ['seconds', 'cpuMs', 'writes', 'idleWrites'].map(pick);
  report('The same on loopback', 's', near, ['at most 1.3× the floor', near.ours <= 1.3 * near.floor]);
  report('Reconciler CPU for each of them, start-up included', 'ms', cpu, [
    'at most 0.5× the peer',
    cpu.peer && cpu.ours <= cpu.peer / 2,
  ]);
  report('Reconciler peak memory with them alone', 'MiB', pick('peakMiB'));
  report('Writes for a new notebook', '', writes, ['5', Math.round(writes.ours * 100) === 500]);
  report('Writes at rest and after a restart', '', idle, ['none', idle.ours === 0]);
}

export async function oneNotebook({ operator }) {
  const oneByOne = async (site, prepareWrites = (_stored) => async () => {}) => {
    const samples = [];
    for (let index = 0; index < 60; index++) {
      const write = prepareWrites(await site.add(`nb-${index}`));
      samples.push(await timed(() => Promise.all([write(), site.until((done) => done.has(`nb-${index}`))])));
      await sleep(100);
    }
    return { ms: median(samples.slice(10)) };
  };
  const using = (start) => async (site) => {
    const running = await start(site);
    return oneByOne(site).finally(running.stop);
  };
  const floor = async (site) => {
    const client = await directClient(site);
    return oneByOne(site, (stored) => {
      const rounds = roundsFor(stored);
      return async () => {
        for (const round of rounds) await Promise.all(round.map((write) => write(client)));
      };
    });
  };
  const ms = (
    await contest(
      { notebooks: 0, roundTripMs: 10 },
      { floor, ours: using(ours), peer: operator && using(peerFrom(operator)) },
    )
  )('ms');
  report('One new notebook to all children and status, 10 ms away', 'ms', ms, ['at most 52 ms', ms.ours <= 52]);
}

export async function memoryAmongOthers({ operator }) {
  const amongOthers = (start) => async (site) => {
    const { client } = site.cluster;
    await inParallel(16, 5000, async (index) => {
      const { metadata, spec } = notebook(`other-${index}`, site.namespace);
      await client.create(CONFIG_MAPS, { metadata, data: { file: spec.content } });
      await client.create(PODS, {
        metadata,
        spec: { containers: [{ name: 'app', image: spec.image, env: spec.env, resources: spec.resources }] },
      });
    });
    return drainWith(start)(site);
  };
  const peak = (
    await contest({ notebooks: 1000 }, { ours: amongOthers(ours), peer: operator && amongOthers(peerFrom(operator)) })
  )('peakMiB');
  report('Reconciler peak memory: 1,000 notebooks among 5,000 other Pods and ConfigMaps', 'MiB', peak, [
    'at most 110 MiB',
    peak.ours <= 110,
  ]);
}

export function editDuringBacklog() {
  return withSite({ notebooks: 1500 }, async (site) => {
    const reconciler = await ours(site);
    let finished;
    await site.until((done) => (finished = [...done.keys()]).length >= 100);
    const samples = [];
    for (const name of finished.slice(0, 9)) {
      const { env } = notebook(name).spec;
      await site.cluster.client.patch(NOTEBOOKS, { namespace: site.namespace, name }, { spec: { env } });
      samples.push(await timed(() => site.until((done) => done.get(name) === 2)));
      await sleep(200);
    }
    await site.until((done) => (finished = done.size));
    await reconciler.stop();
    const worst = Math.max(...samples);
    report(
      `An edit to a new Pod and status, worst of 9, with ${1500 - finished} or more notebooks waiting`,
      'ms',
      { ours: worst },
      ['within 250 ms', worst <= 250],
    );
  });
}

export async function tenThousand() {
  const contenders = { floor: writeDirectly, ours: drainWith(ours) };
  const small = (await contest({ notebooks: 1000 }, contenders))('seconds');
  const pick = await contest({ notebooks: 10_000 }, contenders);
  const large = pick('seconds');
  report('10,000 waiting notebooks, on loopback', 's', large);
  const growth = { ours: large.ours / 10 / small.ours, floor: large.floor / 10 / small.floor };
  report('Time for each of 10,000 against each of 1,000', 'times', growth, ['at most 1.3', growth.ours <= 1.3]);
  const peak = pick('peakMiB');
  report('Reconciler peak memory with 10,000 notebooks', 'MiB', peak, ['under 250 MiB', peak.ours < 250]);
}
