// Kills a real reconciler as soon as the API server has committed its k-th write, for every k.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { reconcile } from '../../functions/reconcile.ts';
import { CLAIMS } from '../../kube/resources.ts';
import { leftByOperator } from '../support/adopted.ts';
import { startCluster } from '../support/cluster.ts';
import { startProxy } from '../support/proxy.ts';
import { eventually, Subject, TYPICAL } from '../support/subject.ts';

let cluster;
beforeAll(async () => {
  cluster = await startCluster();
});
afterAll(() => cluster?.stop());

async function editedTo(nb, context, spec, edit) {
  await nb.create(spec);
  await reconcile(context, nb.ref);
  await nb.edit(edit);
}

const SCENARIOS = {
  create: { prepare: (nb) => nb.create(TYPICAL), writes: 5 },
  edit: { prepare: (nb, context) => editedTo(nb, context, TYPICAL, { content: '# two', port: 3000 }), writes: 6 },
  suspend: { prepare: (nb, context) => editedTo(nb, context, TYPICAL, { suspend: true }), writes: 3 },
  takeover: { prepare: (nb) => leftByOperator(nb), writes: 5 },
  'takeover of an open Pod': { prepare: (nb) => leftByOperator(nb, { args: ['run'] }), writes: 7 },
  delete: {
    async prepare(nb) {
      await leftByOperator(nb, { metadata: { finalizers: ['example.com/hold'] } });
      await nb.delete();
    },
    async finish(nb) {
      await eventually(async () => expect((await nb.get(CLAIMS)).metadata.ownerReferences).toBeUndefined());
      await nb.edit({}, { finalizers: null });
      await nb.collectGarbage();
    },
    writes: 1,
  },
};

/** `crashAt` 0 is the undisturbed run. */
async function play({ prepare, finish = (nb) => nb.settled() }, crashAt) {
  const nb = await Subject.in(cluster);
  const proxy = await startProxy(cluster);
  await prepare(nb, proxy.context());
  const claimBefore = await nb.get(CLAIMS);
  proxy.calls.length = 0;
  const start = () =>
    cluster.run('reconciler', { env: { KUBECONFIG: proxy.kubeconfig, WATCH_NAMESPACES: nb.ref.namespace } });

  let reconciler = await start();
  if (crashAt > 0) {
    const doomed = reconciler;
    proxy.handle = async (call, { commit }) => {
      const position = proxy.writes().indexOf(call) + 1;
      if (position !== crashAt) return position > crashAt;
      await commit();
      await doomed.stop('SIGKILL');
      return true;
    };
    await doomed.exited;
    expect(proxy.writes()[crashAt - 1].code).toBeLessThan(300);
    proxy.handle = () => false;
    reconciler = await start();
  }
  await finish(nb);
  await reconciler.ready();
  await reconciler.stop();
  proxy.stop();

  const claim = await nb.get(CLAIMS);
  expect(claim.metadata.uid).toBe((claimBefore ?? claim).metadata.uid);
  return {
    writes: proxy.writes().length,
    end: { state: await nb.snapshot(), podsMade: proxy.podsMade(nb.ref.namespace) },
  };
}

test.concurrent.each(Object.entries(SCENARIOS))(
  'a crash after any write of %s ends as no crash does',
  async (_name, scenario) => {
    const undisturbed = await play(scenario, 0);
    expect(undisturbed.writes).toBe(scenario.writes);
    for (let k = 1; k <= scenario.writes; k++)
      expect((await play(scenario, k)).end, `write ${k}`).toEqual(undisturbed.end);
  },
  240_000,
);
