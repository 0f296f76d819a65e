import { afterAll, beforeAll, expect, test } from 'vitest';
import { reconcile } from '../../functions/reconcile.ts';
import { PODS, SERVICES } from '../../kube/resources.ts';
import { startCluster } from '../support/cluster.ts';
import { startProxy } from '../support/proxy.ts';
import { eventually, Subject, TYPICAL } from '../support/subject.ts';

let cluster;
let watched;
let writer;
let backlog;
const answer = () => fetch(`${backlog.url}/backlog`);
const pending = (count) => eventually(async () => expect(await (await answer()).json()).toEqual({ pending: count }));
const run = (nb) => reconcile(writer.context(), nb.ref);

beforeAll(async () => {
  cluster = await startCluster();
  watched = await startProxy(cluster, 'backlog');
  writer = await startProxy(cluster);
});
afterAll(async () => {
  for (const proxy of [watched, writer]) proxy?.stop();
  await cluster?.stop();
});

test('it answers 503 until every kind is listed', async () => {
  const { release } = watched.hold('list pods');
  backlog = await cluster.run('backlog', { env: { KUBECONFIG: watched.kubeconfig } });
  await eventually(async () => {
    const response = await answer();
    expect([response.status, await response.text()]).toEqual([503, 'still listing pods\n']);
  });
  expect((await fetch(`${backlog.url}/readyz`)).status).toBe(503);
  release();
  await pending(0);
});

test('it counts new notebooks and drift, and not one that only waits for its Pod', async () => {
  const nb = await Subject.in(cluster);
  await Promise.all([nb.create(TYPICAL), nb.sibling('two').create()]);
  await pending(2);
  await Promise.all([run(nb), run(nb.sibling('two'))]);
  await pending(0);
  for (const change of [
    () => nb.patch(SERVICES, { spec: { type: 'NodePort' } }),
    () => nb.markPodReady(),
    () => nb.delete(PODS),
  ]) {
    await change();
    await pending(1);
    await run(nb);
    await pending(0);
  }
});

test('a notebook that is permanently broken counts only until its status says so', async () => {
  const nb = (await Subject.in(cluster)).sibling('01-intro');
  await nb.create();
  await pending(1);
  expect(await run(nb)).toEqual({ retryHelps: false });
  await pending(0);
});

test('a failed step counts again when its retry is due, with no event', async () => {
  const nb = await Subject.in(cluster, { 'pod-security.kubernetes.io/enforce': 'restricted' });
  await nb.create({ podOverrides: { hostPID: true } });
  // Each attempt doubles the wait. The fourth leaves time to see the count fall.
  let dueAt;
  await eventually(async () => {
    ({ dueAt } = await run(nb));
    expect((await nb.get()).status.failedSteps[0].attempts).toBe(4);
  });
  await pending(0);
  await pending(1);
  expect(Date.now()).toBeGreaterThanOrEqual(dueAt);
  await nb.delete();
});

test('it answers 503 while a watch is down, and has written nothing', async () => {
  watched.handle = ({ kind }, { fail }) => kind === 'watch services' && (fail(500), true);
  watched.dropConnections();
  await eventually(async () => expect(await (await answer()).text()).toMatch(/^cannot watch services/));
  watched.handle = () => false;
  await pending(0);
  expect(watched.writes()).toEqual([]);
});
