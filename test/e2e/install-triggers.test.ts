// The chart's trigger settings against the real programs, run as processes inside the one-node cluster:
//   APISERVER_ADAPTER   cmd/apiserver_receive_adapter of knative/eventing
//   KEDA_OPERATOR       cmd/operator of kedacore/keda, with KEDA_CRDS naming its config/crd/bases
// They listen on every interface, so they run nowhere else.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { CLAIMS, PODS, SERVICES } from '../../kube/resources.ts';
import { NOTEBOOKS } from '../../notebook/names.ts';
import { RELEASE } from '../../sandbox/installation.ts';
import { Daemon } from '../../sandbox/processes.ts';
import { issue } from '../../webhook/certificates/issue.ts';
import { asList, renderChart } from '../support/tools.ts';
import { eventually, kubectl, ONE_NODE } from './support/cluster.ts';
import { inRelease, Release } from './support/release.ts';

const { APISERVER_ADAPTER, KEDA_OPERATOR, KEDA_CRDS, KUBECONFIG, PATH } = process.env;
const [hasKnative, hasKeda] = [ONE_NODE && APISERVER_ADAPTER, ONE_NODE && KEDA_OPERATOR && KEDA_CRDS];
if (!hasKnative) console.warn("Skipping Knative's adapter, which needs APISERVER_ADAPTER and the one-node cluster");
if (!hasKeda) console.warn('Skipping KEDA, which needs KEDA_OPERATOR, KEDA_CRDS and the one-node cluster');

describe.skipIf(!hasKnative && !hasKeda)('triggers', () => {
  const folder = mkdtempSync(join(tmpdir(), 'triggers-'));
  const daemons = [];
  let release;

  const uidOf = async (kind, ref) => (await release.client.get(kind, ref))?.metadata.uid;
  const becomesReady = ({ namespace, name }) =>
    kubectl(['wait', '--namespace', namespace, `marimo/${name}`, '--for=condition=Ready', '--timeout=150s']);
  const isReplaced = (kind, ref, old) =>
    eventually(async () => expect([old, undefined]).not.toContain(await uidOf(kind, ref)));

  async function comesBack(kind, ref) {
    const uid = await eventually(async () => (await release.client.get(kind, ref)).metadata.uid);
    await release.client.delete(kind, ref);
    await isReplaced(kind, ref, uid);
  }

  function start(name, command, env) {
    daemons.push(new Daemon(name, command, { cwd: folder, env: { PATH, ...env } }));
    return daemons.at(-1);
  }

  beforeEach(async () => {
    release = new Release();
    await release.prepare();
  });
  afterEach(async ({ task }) => {
    if (task.result.state === 'fail') for (const daemon of daemons) console.log(daemon.failure('ran').message);
    // KEDA must outlive its ScaledObject, to remove the finalizer.
    await release.remove();
    await Promise.all(daemons.splice(0).map((daemon) => daemon.stop('SIGKILL')));
  });
  afterAll(() => rmSync(folder, { recursive: true }));

  /** What Knative's controller would give an adapter for this source. It guesses the plural as here. */
  async function startAdapter({ metadata, spec }, sink) {
    const resources = spec.resources.map(({ apiVersion, kind, selector }) => {
      const [Version, Group = ''] = apiVersion.split('/').reverse();
      const labels = Object.entries(selector?.matchLabels ?? {}).map((pair) => pair.join('='));
      return { gvr: { Group, Version, Resource: `${kind.toLowerCase()}s` }, selector: labels.join() };
    });
    expect(spec.namespaceSelector).toEqual({});
    const config = parse(readFileSync(KUBECONFIG, 'utf8'));
    config.users[0].user = { token: (await inRelease('create', 'token', spec.serviceAccountName)).trim() };
    const kubeconfig = join(folder, `${metadata.name}.kubeconfig`);
    writeFileSync(kubeconfig, JSON.stringify(config));
    return start(metadata.name, [APISERVER_ADAPTER], {
      KUBECONFIG: kubeconfig,
      K_SINK: sink,
      K_SOURCE_CONFIG: JSON.stringify({ allNamespaces: true, resources, mode: spec.mode, owner: spec.owner }),
      NAME: metadata.name,
      NAMESPACE: RELEASE,
      SYSTEM_NAMESPACE: RELEASE,
    });
  }

  test.skipIf(!hasKnative)("Knative's adapters drive the function, under the chart's accounts", async () => {
    const objects = await renderChart({ trigger: 'knative' });
    const isKnative = ({ apiVersion }) => apiVersion.includes('knative.dev');
    await kubectl(['apply', '-f', '-'], asList(objects.filter((object) => !isKnative(object))));
    const accounts = ['function', 'source'].map((role) => `${RELEASE}-${role}`);
    onTestFinished(() => kubectl(['delete', 'clusterroles,clusterrolebindings', ...accounts]));
    await release.rolledOut();

    // With no Serving and no Broker, the Service's template runs as a Pod, and events go straight to it.
    const { timeoutSeconds: _, ...spec } = objects.find((object) => isKnative(object) && object.kind === 'Service').spec
      .template.spec;
    for (const probe of ['readinessProbe', 'livenessProbe']) spec.containers[0][probe].httpGet.port = 8080;
    await release.client.create(PODS, { metadata: { namespace: RELEASE, name: 'function' }, spec });
    await inRelease('wait', 'pod/function', '--for=condition=Ready', '--timeout=150s');
    const sink = `http://${await inRelease('get', 'pod/function', '-o', 'jsonpath={.status.podIP}')}:8080`;
    const sources = objects.filter(({ kind }) => kind === 'ApiServerSource');
    const adapters = await Promise.all(sources.map((source) => startAdapter(source, sink)));

    // An adapter does not say when it is watching: edit a notebook, and then its Service, until each is acted on.
    const first = (await release.create('first', { suspend: true, storage: {} })).ref;
    await eventually(async () => {
      await release.client.patch(NOTEBOOKS, first, { metadata: { labels: { at: String(Date.now()) } } });
      expect((await release.client.get(NOTEBOOKS, first)).status.phase).toBe('Suspended');
    });
    await eventually(async () => {
      const service = await release.client.patch(SERVICES, first, { spec: { selector: { at: String(Date.now()) } } });
      await eventually(
        async () => expect((await release.client.get(SERVICES, first)).spec).not.toEqual(service.spec),
        3000,
      );
    });

    const { ref } = await release.create('nb');
    await becomesReady(ref);
    const pod = await uidOf(PODS, ref);
    await release.client.patch(NOTEBOOKS, ref, { spec: { env: [{ name: 'A', value: 'b' }] } });
    await isReplaced(PODS, ref, pod);
    await comesBack(SERVICES, ref);
    expect((await release.client.get(CLAIMS, first)).metadata.ownerReferences).toBeUndefined();
    await comesBack(CLAIMS, first);
    for (const adapter of adapters) expect(adapter.logs()).not.toMatch(/forbidden|failed to send/i);
  });

  test.skipIf(!hasKeda)('KEDA takes the reconciler from 0 to 1 and back', async () => {
    await kubectl(['apply', '--server-side', '-f', KEDA_CRDS]);
    onTestFinished(() => kubectl(['delete', '-f', KEDA_CRDS]));
    await kubectl(['wait', '--for=condition=Established', '-f', KEDA_CRDS]);
    await release.upgrade({ trigger: 'keda', keda: { cooldownPeriod: 10 } });

    // The cluster has no DNS, so KEDA gets a hosts file of its own.
    const backlog = await release.client.get(SERVICES, { namespace: RELEASE, name: `${RELEASE}-backlog` });
    writeFileSync(join(folder, 'hosts'), `${backlog.spec.clusterIP} ${RELEASE}-backlog.${RELEASE}.svc.cluster.local\n`);
    const { cert, key } = await issue('keda', 86_400_000);
    for (const [name, text] of Object.entries({ 'ca.crt': cert, 'tls.crt': cert, 'tls.key': key }))
      writeFileSync(join(folder, name), text);
    const withHosts = ['unshare', '--mount', 'sh', '-c', 'mount --bind hosts /etc/hosts && exec "$@"', 'sh'];
    start('keda', [...withHosts, KEDA_OPERATOR, '--cert-dir', folder], {
      KUBECONFIG,
      WATCH_NAMESPACE: '',
      KEDA_CLUSTER_OBJECT_NAMESPACE: 'default',
    });

    const reconcilers = () => inRelease('get', 'pods', '-l', 'app.kubernetes.io/component=reconciler', '-o', 'name');
    const reachesZero = () => eventually(async () => expect(await reconcilers()).toBe(''));
    await reachesZero();

    const { ref } = await release.create('nb');
    const broken = (await release.create('broken', { podOverrides: { hostNetwork: true } })).ref;
    await becomesReady(ref);
    expect((await release.client.get(NOTEBOOKS, broken)).status.phase).toBe('Failed');
    await reachesZero();

    await comesBack(SERVICES, ref);
    await reachesZero();

    // The last step of an upgrade to `watch`.
    await inRelease('delete', 'scaledobject', `${RELEASE}-reconciler`);
    await eventually(async () => expect(await reconcilers()).not.toBe(''));
  });
});
