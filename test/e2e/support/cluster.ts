// The cluster that KUBECONFIG names, with the reconciler and the webhook running on this machine for a few namespaces.
import { randomBytes } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'yaml';
import { KubeClient } from '../../../kube/client.ts';
import { NOTEBOOKS } from '../../../notebook/names.ts';
import { packaged, resource } from '../../../sandbox/installation.ts';
import { Daemon, freePort } from '../../../sandbox/processes.ts';
import { succeed } from '../../support/tools.ts';

export const HOST = process.env.E2E_HOST;
export const IMAGE = process.env.E2E_IMAGE ?? 'ghcr.io/marimo-team/marimo:latest';
export const ONE_NODE = Boolean(process.env.E2E_ONE_NODE);
export const NEEDS_HOST = 'set E2E_HOST to an address of this machine that the cluster can reach';
export const NEEDS_ONE_NODE = "needs the one-node cluster's fixtures";

const RUN_LABEL = 'marimo.io/e2e-run';
const CRD = 'crd/marimos.marimo.io';

/** Repeats `check` until it stops throwing. */
export async function eventually<T>(check: () => T | Promise<T>, timeoutMs = 150_000, intervalMs = 250): Promise<T> {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(intervalMs);
    }
  }
}

export const kubectl = (args: string[], stdin?: string) => succeed('kubectl', args, stdin);

export class TestCluster {
  readonly client = KubeClient.connect(process.env, 'e2e');
  readonly folder = mkdtempSync(join(tmpdir(), 'marimo-e2e-'));
  readonly #id = `e2e-${randomBytes(3).toString('hex')}`;
  readonly #daemons: Daemon[] = [];
  #ownsCrd = false;

  namespace(name = 'main'): string {
    return `${this.#id}-${name}`;
  }

  /** `namespaces` gives each one's Pod Security level. `env` is for the reconciler. */
  async start(namespaces: Record<string, string>, env: NodeJS.ProcessEnv = {}): Promise<void> {
    this.#ownsCrd = !(await kubectl(['get', CRD, '--ignore-not-found', '-o', 'name']));
    await kubectl(['apply', '--server-side', '-f', packaged('manifests/crd.yaml')]);
    await eventually(() => this.client.list(NOTEBOOKS));
    const names = Object.keys(namespaces).map((name) => this.namespace(name));
    for (const [name, level] of Object.entries(namespaces)) {
      const labels = { [RUN_LABEL]: this.#id, 'pod-security.kubernetes.io/enforce': level };
      await this.client.create(resource('v1', 'Namespace'), { metadata: { name: this.namespace(name), labels } });
      await eventually(() => kubectl(['-n', this.namespace(name), 'get', 'serviceaccount', 'default']));
    }
    await this.#serve(['reconciler'], { ...env, KUBECONFIG: process.env.KUBECONFIG, WATCH_NAMESPACES: names.join() });
    if (HOST) await this.#startWebhook(HOST);
  }

  /** A process that `stop()` ends. */
  spawn(name: string, command: string[], env: NodeJS.ProcessEnv = process.env): Daemon {
    const daemon = new Daemon(name, command, { cwd: this.folder, env });
    this.#daemons.push(daemon);
    return daemon;
  }

  /** All that the reconciler and the webhook have logged. */
  logs(): string {
    return this.#daemons
      .flatMap((daemon) => (/^(reconciler|webhook)$/.test(daemon.name) ? daemon.logs() : []))
      .join('');
  }

  /** Fails if a Pod cannot be taken down, such as for a mount that was left behind. */
  async stop(): Promise<void> {
    try {
      const kinds = 'mutatingwebhookconfigurations,validatingwebhookconfigurations,namespaces';
      await kubectl(['delete', kinds, '-l', `${RUN_LABEL}=${this.#id}`, '--timeout=150s']);
      if (this.#ownsCrd) await kubectl(['delete', CRD]);
    } finally {
      await Promise.all(this.#daemons.map((daemon) => daemon.stop('SIGKILL')));
      this.client.close();
      rmSync(this.folder, { recursive: true, force: true });
    }
  }

  async #serve(args: string[], env: NodeJS.ProcessEnv): Promise<void> {
    const PORT = String(await freePort());
    const command = [process.execPath, packaged('dist/main.js'), ...args];
    const daemon = this.spawn(args[0], command, { PATH: process.env.PATH, HOME: process.env.HOME, ...env, PORT });
    await daemon.waitUntil('ready', async () => (await fetch(`http://${env.HOST ?? '127.0.0.1'}:${PORT}/readyz`)).ok);
  }

  async #startWebhook(host: string): Promise<void> {
    const [cert, key, port] = [join(this.folder, 'tls.crt'), join(this.folder, 'tls.key'), await freePort()];
    const request = `req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=e2e -addext subjectAltName=IP:${host}`;
    await succeed('openssl', [...request.split(' '), '-out', cert, '-keyout', key]);
    await this.#serve(['webhook', `--webhook-port=${port}`, '--tls-cert', cert, '--tls-key', key], { HOST: host });

    const { common, configurations } = parse(readFileSync(packaged('manifests/chart/files/webhooks.yaml'), 'utf8'));
    const labels = { [RUN_LABEL]: this.#id };
    for (const { kind, path, webhook } of configurations) {
      const clientConfig = { url: `https://${host}:${port}${path}`, caBundle: readFileSync(cert, 'base64') };
      const webhooks = [{ ...common, ...webhook, clientConfig, namespaceSelector: { matchLabels: labels } }];
      const configuration = { metadata: { name: this.#id, labels }, webhooks };
      await this.client.create(resource('admissionregistration.k8s.io/v1', kind), configuration);
    }
    const probe = { metadata: { name: 'probe', namespace: this.namespace() }, spec: {} };
    await eventually(async () => {
      const { metadata } = await this.client.create(NOTEBOOKS, probe, { dryRun: true });
      if (!metadata.annotations) throw new Error('the API server does not call the webhook');
    });
  }
}
