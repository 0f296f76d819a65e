// Stands between a process and the real API server, on loopback, to record its calls and to disturb them.
import { readFileSync, writeFileSync } from 'node:fs';
import { Agent, createServer, request } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pino } from 'pino';
import { expect } from 'vitest';
import { KubeClient } from '../../kube/client.ts';
import { FIELD_MANAGER } from '../../notebook/names.ts';
import { DEFAULT_SETTINGS } from '../../notebook/settings.ts';
import { eventually } from './subject.ts';

const VERBS = { POST: 'create', PATCH: 'patch', DELETE: 'delete', PUT: 'update' };

function describeCall({ method, url }, body) {
  const { pathname, searchParams: query } = new URL(url, 'https://proxy');
  const [, namespace, plural, name, subresource] =
    /^\/(?:api\/v1|apis\/[^/]+\/[^/]+)(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?(?:\/(\w+))?$/.exec(pathname) ??
    [];
  const read = query.has('watch') ? 'watch' : name ? 'get' : 'list';
  const verb = query.has('dryRun') ? 'dry-run' : (VERBS[method] ?? read);
  const isWrite = Object.values(VERBS).includes(verb) && plural !== 'selfsubjectaccessreviews';
  const objectName = name ?? (method === 'POST' ? JSON.parse(body).metadata?.name : undefined);
  return { verb, plural, namespace, name: objectName, query, isWrite, body, kind: `${verb} ${subresource ?? plural}` };
}

/** What a handler can do with a call. */
function exchange(call, incoming, outgoing, upstream) {
  const send = () =>
    new Promise((resolve, reject) => {
      const forwarded = request(upstream.server + incoming.url, {
        ...upstream,
        method: incoming.method,
        headers: incoming.headers,
      });
      forwarded.on('error', reject).on('response', (answer) => {
        call.code = answer.statusCode;
        resolve(answer);
      });
      forwarded.end(call.body);
      if (call.verb === 'watch') outgoing.on('close', () => forwarded.destroy());
    });
  return {
    /** `relay` takes the place of copying the answer's body. */
    async forward(relay = (answer, to) => answer.pipe(to)) {
      const answer = await send();
      answer.on('error', () => outgoing.destroy());
      outgoing.writeHead(answer.statusCode, answer.headers).flushHeaders();
      relay(answer, outgoing);
      return true;
    },
    /** The API server carries it out, and the caller hears nothing. */
    async commit() {
      await text(await send());
    },
    fail(code, headers = {}, status = {}) {
      outgoing.writeHead(code, { 'content-type': 'application/json', ...headers });
      outgoing.end(JSON.stringify({ kind: 'Status', code, message: 'injected', ...status }));
    },
    reset: () => incoming.socket.destroy(),
  };
}

/** Set `handle(call, exchange)` to disturb calls: it returns true for one that it has dealt with. */
export async function startProxy(cluster, role = 'reconciler') {
  const upstream = { server: cluster.server, agent: new Agent({ keepAlive: true, ca: cluster.ca }) };
  const tls = { cert: readFileSync(cluster.certFile), key: readFileSync(cluster.keyFile), keepAliveTimeout: 0 };
  const serve = async (incoming, outgoing) => {
    const body = await text(incoming);
    const call = { ...describeCall(incoming, body), at: Date.now(), authorization: incoming.headers.authorization };
    proxy.calls.push(call);
    const actions = exchange(call, incoming, outgoing, upstream);
    if (!(await proxy.handle(call, actions))) await actions.forward();
  };
  const server = createServer(
    tls,
    (incoming, outgoing) => void serve(incoming, outgoing).catch(() => outgoing.destroy()),
  );
  await new Promise((listening) => server.listen(0, '127.0.0.1', listening));

  const { port } = server.address();
  const kubeconfig = join(cluster.folder, `proxy-${port}.kubeconfig`);
  const direct = readFileSync(await cluster.kubeconfigFor(role), 'utf8');
  writeFileSync(kubeconfig, direct.replace(cluster.server, `https://127.0.0.1:${port}`));

  const proxy = {
    kubeconfig,
    calls: [],
    handle: (_call, _exchange): unknown => false,
    /** Keeps every call of this kind waiting until `release`. */
    hold(kind) {
      let release;
      const released = new Promise((resolve) => (release = resolve));
      proxy.handle = (call) => call.kind === kind && released;
      const reached = () => eventually(() => expect(proxy.calls.map((call) => call.kind)).toContain(kind));
      return { release: () => release(false), reached };
    },
    writes: () => proxy.calls.filter(({ isWrite }) => isWrite),
    /** How many Pods the API server has made in a namespace, whether or not the caller heard of them. */
    podsMade: (namespace) =>
      proxy.calls.filter((call) => call.kind === 'create pods' && call.namespace === namespace && call.code === 201)
        .length,
    /** For running the functions in this process. */
    context: (options = {}) => ({
      client: KubeClient.connect({ KUBECONFIG: kubeconfig }, FIELD_MANAGER, options),
      settings: DEFAULT_SETTINGS,
      log: pino({ level: 'silent' }),
    }),
    dropConnections: () => server.closeAllConnections(),
    stop() {
      server.close().closeAllConnections();
      upstream.agent.destroy();
    },
  };
  return proxy;
}
