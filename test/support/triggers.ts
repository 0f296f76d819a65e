// The three triggers as real processes, with stand-ins for the parts of Knative and KEDA that drive them.
import { setTimeout as sleep } from 'node:timers/promises';
import { CloudEvent, HTTP } from 'cloudevents';
import { CLAIMS, CONFIG_MAPS, PODS, SERVICES } from '../../kube/resources.ts';
import { watch } from '../../kube/watch.ts';
import { CHILD_SELECTOR, NOTEBOOKS } from '../../notebook/names.ts';

const source = 'https://kubernetes.default.svc';

export const ping = () => new CloudEvent({ source, type: 'dev.knative.sources.ping' });

/** As an ApiServerSource in Reference mode sends it. */
export function referenceEvent({ apiVersion, kind }, { namespace, name }, verb = 'update') {
  const type = `dev.knative.apiserver.ref.${verb}`;
  const data = { apiVersion, kind, namespace, name };
  return new CloudEvent({ source, type, apiversion: apiVersion, kind, namespace, name, data });
}

export async function send(url, event, mode = 'binary') {
  const { headers, body } = HTTP[mode](event);
  const response = await fetch(url, { method: 'POST', headers, body });
  return { status: response.status, text: await response.text() };
}

/** Calls `deliver` for each change from now on. Like Knative's adapter, it says nothing of what exists already. */
export async function watchEvents(client, signal, deliver) {
  const verbs = { ADDED: 'add', MODIFIED: 'update', DELETED: 'delete' };
  const start = (resource) =>
    new Promise((listed) => {
      const sink = {
        replace: async (pages) => (await pages.next()).value.metadata.resourceVersion,
        update: (type, { metadata }) => verbs[type] && deliver(referenceEvent(resource, metadata, verbs[type])),
        report: listed,
      };
      const labelSelector = resource === NOTEBOOKS ? undefined : CHILD_SELECTOR;
      void watch(client, resource, sink, { signal, labelSelector });
    });
  await Promise.all([NOTEBOOKS, PODS, SERVICES, CLAIMS, CONFIG_MAPS].map(start));
}

export async function runReady(cluster, command, env = {}) {
  const running = await cluster.run(command, { env });
  await running.ready();
  return running;
}

async function repeat(signal, ms, action) {
  while (!signal.aborted) {
    await action();
    await sleep(ms);
  }
}

/** Each resolves with `stop` and the `logs` of its processes so far. */
export const TRIGGERS = {
  async watch(cluster, env) {
    const reconciler = await runReady(cluster, 'reconciler', env);
    return { stop: () => reconciler.stop(), logs: () => reconciler.logs() };
  },

  async knative(cluster, env) {
    const stopped = new AbortController();
    const fn = await runReady(cluster, 'function', env);
    const deliver = (event) => send(fn.url, event).catch(() => {});
    await watchEvents(cluster.client, stopped.signal, deliver);
    const pings = repeat(stopped.signal, 1000, () => deliver(ping()));
    const stop = async () => {
      stopped.abort();
      await pings;
      await fn.stop();
    };
    return { stop, logs: () => fn.logs() };
  },

  async keda(cluster, env) {
    const stopped = new AbortController();
    const backlog = await runReady(cluster, 'backlog', env);
    const started = [backlog];
    let reconciler;
    let activeAt = 0;
    const scaling = repeat(stopped.signal, 100, async () => {
      const { pending } = await (await fetch(`${backlog.url}/backlog`)).json();
      if (pending > 0) {
        activeAt = Date.now();
        if (!reconciler) started.push((reconciler = await runReady(cluster, 'reconciler', env)));
      } else if (reconciler && Date.now() - activeAt > 300) {
        await reconciler.stop();
        reconciler = undefined;
      }
    });
    const stop = async () => {
      stopped.abort();
      await scaling;
      await Promise.all([backlog.stop(), reconciler?.stop()]);
    };
    return { stop, logs: () => started.map((process) => process.logs()).join('') };
  },
};
