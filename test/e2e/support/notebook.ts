// One notebook, handled as its user would: with kubectl and over HTTP.
import { randomUUID } from 'node:crypto';
import WebSocket from 'ws';
import { EVENTS, PODS, SECRETS, SERVICES } from '../../../kube/resources.ts';
import { NOTEBOOKS } from '../../../notebook/names.ts';
import { eventually, IMAGE, kubectl, ONE_NODE, type TestCluster } from './cluster.ts';

export const STORAGE = { size: '1Gi' };

export const python = (code: string) =>
  `import marimo\n\napp = marimo.App()\n\n\n@app.cell\ndef _():\n    ${code}\n    return\n`;

export class TestNotebook {
  readonly cluster: TestCluster;
  readonly ref: { name: string; namespace: string };

  constructor(cluster: TestCluster, name: string, namespace?: string) {
    this.cluster = cluster;
    this.ref = { name, namespace: cluster.namespace(namespace) };
  }

  kubectl(args: string[], stdin?: string): Promise<string> {
    return kubectl(['-n', this.ref.namespace, ...args], stdin);
  }

  manifest(spec: object, annotations?: object): string {
    const { apiVersion, kind } = NOTEBOOKS;
    return JSON.stringify({
      apiVersion,
      kind,
      metadata: { ...this.ref, annotations },
      spec: { image: IMAGE, ...spec },
    });
  }

  async apply(spec: object, annotations?: object): Promise<void> {
    await this.kubectl(['apply', '-f', '-'], this.manifest(spec, annotations));
  }

  /** Applies, and waits until the new spec answers. */
  async start(spec: object, annotations?: object): Promise<void> {
    await this.apply(spec, annotations);
    await this.reason('Running');
  }

  async patch(spec: object): Promise<void> {
    await this.cluster.client.patch(NOTEBOOKS, this.ref, { spec });
  }

  async secret(name: string, stringData: Record<string, string>): Promise<void> {
    const secret = { metadata: { name, namespace: this.ref.namespace }, stringData };
    await this.cluster.client.apply(SECRETS, secret);
  }

  get() {
    return this.cluster.client.get(NOTEBOOKS, this.ref);
  }

  pod() {
    return this.cluster.client.get(PODS, this.ref);
  }

  async podUid() {
    return (await this.pod())?.metadata.uid;
  }

  /** Waits until Ready gives this reason for the current generation. */
  reason(wanted: string, message = /(?:)/) {
    return eventually(async () => {
      const { metadata, status } = (await this.get()) ?? {};
      const ready = status?.conditions?.find(({ type }) => type === 'Ready');
      if (
        ready?.reason === wanted &&
        message.test(ready.message) &&
        status?.observedGeneration === metadata?.generation
      ) {
        return { ...ready, phase: status?.phase };
      }
      const pod = JSON.stringify((await this.pod())?.status);
      throw new Error(`${this.ref.name} is not ${wanted} ${message}: ${JSON.stringify(status)}\nPod: ${pod}`);
    });
  }

  async events(reason?: string) {
    const fieldSelector = `involvedObject.kind=MarimoNotebook,involvedObject.name=${this.ref.name}`;
    const events = await this.cluster.client.list(EVENTS, { namespace: this.ref.namespace, fieldSelector });
    return events.filter((event) => !reason || event.reason === reason);
  }

  sh(script: string, container = 'marimo'): Promise<string> {
    return this.kubectl(['exec', this.ref.name, '-c', container, '--', 'sh', '-ec', script]);
  }

  /** Of every container. */
  logs(): Promise<string> {
    return this.kubectl(['logs', this.ref.name, '--all-containers', '--ignore-errors']);
  }

  async token(): Promise<string> {
    const logs = await this.kubectl(['logs', this.ref.name, '-c', 'marimo']);
    const token = /access_token=([^\s&"]+)/.exec(logs)?.[1];
    if (!token) throw new Error(`no token in the log:\n${logs}`);
    return token;
  }

  async forward(port: number): Promise<string> {
    const { name, namespace } = this.ref;
    const forward = this.cluster.spawn('forward', [
      'kubectl',
      '-n',
      namespace,
      'port-forward',
      `svc/${name}`,
      `:${port}`,
    ]);
    await forward.waitUntil('forwarding', async () => forward.logs().includes('Forwarding from 127'));
    return `http://${/127\.0\.0\.1:\d+/.exec(forward.logs())?.[0]}`;
  }

  /** The address of a port of the Service, by default marimo's. */
  async url(wanted?: number): Promise<string> {
    const { spec } = (await this.cluster.client.get(SERVICES, this.ref)) ?? {};
    const port = wanted ?? Number(spec?.ports?.[0]?.port);
    return ONE_NODE ? `http://${spec?.clusterIP}:${port}` : this.forward(port);
  }

  /** Tries again until something answers: a Service takes a moment to reach a ready Pod. */
  fetch(path: string, { token, port }: { token?: string; port?: number } = {}): Promise<Response> {
    const headers = { connection: 'close', ...(token && { authorization: `Basic ${btoa(`user:${token}`)}` }) };
    return eventually(async () =>
      fetch((await this.url(port)) + path, { headers, redirect: 'manual', signal: AbortSignal.timeout(5000) }),
    );
  }

  /** Whether marimo gives its page, or asks for a login. */
  async admits(token?: string, path = '/'): Promise<boolean> {
    const response = await this.fetch(path, { token });
    if (response.status === 200 && (await response.text()).includes('marimo-server-token')) return true;
    if (response.status === 401 || response.headers.get('location')?.includes('/auth/login')) return false;
    throw new Error(`unexpected answer ${response.status}`);
  }

  async opensSocket(path: string): Promise<boolean> {
    const socket = new WebSocket((await this.url()).replace('http', 'ws') + path);
    return new Promise<boolean>((resolve, reject) => {
      socket.on('open', () => resolve(true));
      socket.on('error', (error) => (error.message.includes('403') ? resolve(false) : reject(error)));
    }).finally(() => socket.terminate());
  }

  /** Opens a session, with its kernel, as the browser does. */
  async open(token?: string, file?: string) {
    const page = await (await this.fetch('/', { token })).text();
    const [url, session] = [await this.url(), `s_${randomUUID().slice(0, 6)}`];
    const headers = {
      ...(token && { authorization: `Basic ${btoa(`user:${token}`)}` }),
      'marimo-session-id': session,
      'marimo-server-token': /marimo-server-token data-token="([^"]*)"/.exec(page)?.[1] ?? '',
      'content-type': 'application/json',
      connection: 'close',
    };
    const query = new URLSearchParams({
      session_id: session,
      ...(file && { file }),
      ...(token && { access_token: token }),
    });
    const socket = new WebSocket(`${url.replace('http', 'ws')}/ws?${query.toString()}`);
    let heard = '';
    socket.on('message', (data: Buffer) => {
      heard += data.toString();
    });
    socket.on('error', (error) => {
      heard += error.message;
    });
    const hears = (text: string) =>
      eventually(() => {
        if (!heard.includes(text)) throw new Error(`the session has not said ${text}: ${heard.slice(-2000)}`);
      }, 60_000);
    const post = async (path: string, body: object) => {
      const response = await fetch(`${url}/api${path}`, { method: 'POST', headers, body: JSON.stringify(body) });
      if (!response.ok) throw new Error(`${path}: ${response.status} ${await response.text()}`);
      return response.text();
    };
    await hears('kernel-ready');
    return {
      hears,
      post,
      run: (code: string) => post('/kernel/run', { cellIds: ['test'], codes: [code] }),
      save: (filename: string, code: string) =>
        post('/kernel/save', { cellIds: ['Hbol'], codes: [code], names: ['_'], configs: [{}], filename }),
      close: () => socket.terminate(),
    };
  }
}
