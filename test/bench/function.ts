import { PODS } from '../../kube/resources.ts';
import { freePort } from '../support/cluster.ts';
import { command, launch, medians, peakMiBOf, report, timed, untilListening } from './measure.ts';
import { withSite } from './site.ts';
import { floorServer, timeToFirstAnswer } from './webhook.ts';

async function post(port, type, about = {}) {
  const attributes = Object.entries({ specversion: '1.0', id: '1', source: 'bench', type, ...about });
  const headers = Object.fromEntries(attributes.map(([name, value]) => [`ce-${name}`, value]));
  const { status } = await fetch(`http://127.0.0.1:${port}`, { method: 'POST', headers });
  if (status !== 204) throw new Error(`the function answered ${status}`);
}

export function knativeFunction() {
  return withSite({ notebooks: 1000 }, async ({ cluster, namespace, add, writes }) => {
    const KUBECONFIG = await cluster.kubeconfigFor('function');
    const start = async () => {
      const port = String(await freePort());
      const running = launch(command('function'), { PORT: port, KUBECONFIG });
      await untilListening(port);
      return { ...running, port };
    };

    const warm = await start();
    const sweep = () => timed(() => post(warm.port, 'dev.knative.sources.ping'));
    await sweep();
    await warm.stop();

    // As in production, where the function has scaled to zero since the last ping.
    const before = await writes();
    let peakMiB = 0;
    const [swept] = await medians(5, async () => {
      const cold = await start();
      const elapsed = await timed(() => post(cold.port, 'dev.knative.sources.ping'));
      peakMiB = Math.max(peakMiB, cold.peakMiB());
      await cold.stop();
      return elapsed;
    });
    const written = (await writes()) - before;
    report(`A new process's sweep over 1,000 converged notebooks, with ${written} writes`, 'ms', { ours: swept }, [
      'under 2 s, no write',
      swept < 2000 && written === 0,
    ]);

    report('Function peak memory in that sweep', 'MiB', { ours: peakMiB });

    const backlog = await cluster.run('backlog');
    await backlog.ready();
    const [polled] = await medians(21, () => timed(async () => (await fetch(`${backlog.url}/backlog`)).json()));
    report('`GET /backlog` over them', 'ms', { ours: polled });
    report('`backlog` peak memory', 'MiB', { ours: peakMiBOf(backlog.pid) });
    await backlog.stop();

    const coldStart = async (round) => {
      const name = `cold-${round}`;
      await add(name);
      const cold = await start();
      await post(cold.port, 'dev.knative.apiserver.ref.add', { kind: 'MarimoNotebook', namespace, name });
      const elapsed = performance.now() - cold.startedAt;
      await cold.stop();
      if (!(await cluster.client.get(PODS, { namespace, name }))) throw new Error('no Pod was created');
      return elapsed;
    };
    const [ours, floor] = await medians(11, coldStart, () => timeToFirstAnswer(cluster, floorServer(cluster)));
    report('Function start to first Pod and status, among 1,000 notebooks', 'ms', { ours, floor }, [
      'at most 4× the floor',
      ours <= 4 * floor,
    ]);
  });
}
