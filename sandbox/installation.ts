// Does to a control plane what the chart does to a cluster, from the chart's own files, with processes for Pods.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { collectionPath, type KubeObject, type Resource } from '../kube/resources.ts';
import type { ControlPlane } from './control-plane.ts';
import { type Daemon, freePort } from './processes.ts';

export type Role = 'reconciler' | 'function' | 'backlog' | 'webhook';

export interface RunOptions {
  args?: string[];
  env?: NodeJS.ProcessEnv;
}

export type Running = Daemon & { url: string; ready(): Promise<void> };

/** The name of the chart's webhook configurations, and of its usual namespace. */
export const RELEASE = 'marimo-serverless';
const RBAC = 'rbac.authorization.k8s.io';

/** A path in the package. This file and the bundle are both one folder below its root. */
export const packaged = (path: string): string => join(import.meta.dirname, '..', path);
const chartFile = (name: string): unknown => parse(readFileSync(packaged(`manifests/chart/files/${name}`), 'utf8'));

export function resource(apiVersion: string, kind: string): Resource {
  return { apiVersion, kind, plural: `${kind.toLowerCase()}s` };
}

export class Installation {
  readonly #plane: ControlPlane;
  readonly #kubeconfigs = new Map<Role, Promise<string>>();

  constructor(plane: ControlPlane) {
    this.#plane = plane;
  }

  async installCrd(crd: KubeObject = parse(readFileSync(packaged('manifests/crd.yaml'), 'utf8'))): Promise<void> {
    await this.#apply('apiextensions.k8s.io/v1', 'CustomResourceDefinition', crd);
    await this.#plane.waitUntil('serving notebooks', async () => {
      // kubectl needs all three: the resource, its discovery entry and its schema.
      const get = <T>(path: string): Promise<T> => this.#plane.client.transport.json({ method: 'GET', path });
      await get('/apis/marimo.io/v1alpha1/marimos');
      await get('/apis/marimo.io/v1alpha1');
      return 'apis/marimo.io/v1alpha1' in (await get<{ paths: object }>('/openapi/v3')).paths;
    });
  }

  /** Credentials of a service account with exactly the permissions that the chart gives this role. */
  kubeconfigFor(role: Role): Promise<string> {
    const kubeconfig = this.#kubeconfigs.get(role) ?? this.#createAccount(role);
    this.#kubeconfigs.set(role, kubeconfig);
    return kubeconfig;
  }

  /** Starts a command under its role. It may not be listening yet: see `ready()`. */
  async run(command: Role, { args = [], env = {} }: RunOptions = {}): Promise<Running> {
    const PORT = env.PORT ?? String(await freePort());
    const KUBECONFIG = 'KUBECONFIG' in env ? env.KUBECONFIG : await this.kubeconfigFor(command);
    const commandLine = [process.execPath, packaged('dist/main.js'), command, ...args];
    const daemon = this.#plane.spawn(command, commandLine, { ...env, PORT, KUBECONFIG });
    const url = `http://127.0.0.1:${PORT}`;
    const ready = (): Promise<void> => daemon.waitUntil('ready', async () => (await fetch(`${url}/readyz`)).ok);
    return Object.assign(daemon, { url, ready });
  }

  /** Points the API server at `url`. Without `ca`, whatever `caBundle` is there stays. */
  async registerWebhook(url: string, ca?: string): Promise<void> {
    const { common, configurations } = chartFile('webhooks.yaml') as {
      common: object;
      configurations: { kind: string; path: string; webhook: object }[];
    };
    for (const { kind, path, webhook } of configurations) {
      const clientConfig = { url: url + path, caBundle: ca && Buffer.from(ca).toString('base64') };
      await this.#apply('admissionregistration.k8s.io/v1', kind, {
        metadata: { name: RELEASE },
        webhooks: [{ ...common, ...webhook, clientConfig }],
      });
    }
  }

  /** Runs the webhook with no cluster access, and resolves once the API server calls both of its endpoints. */
  async startWebhook({ args = [], env }: RunOptions = {}): Promise<Running & { webhookUrl: string }> {
    const { certFile, keyFile, client } = this.#plane;
    const port = String(await freePort());
    const webhook = await this.run('webhook', {
      args: ['--webhook-port', port, '--tls-cert', certFile, '--tls-key', keyFile, ...args],
      env: { KUBECONFIG: undefined, ...env },
    });
    await webhook.ready();
    const webhookUrl = `https://127.0.0.1:${port}`;
    await this.registerWebhook(webhookUrl, readFileSync(certFile, 'utf8'));

    const notebooks = { apiVersion: 'marimo.io/v1alpha1', kind: 'MarimoNotebook', plural: 'marimos' };
    const probe = { metadata: { name: 'probe', namespace: 'kube-public' }, spec: { content: '' } };
    await webhook.waitUntil('called by the API server', async () => {
      // A policy may deny the probe: only the calls matter.
      await client.create(notebooks, probe, { dryRun: true }).catch(() => {});
      const metrics = await (await fetch(`${webhook.url}/metrics`)).text();
      return metrics.includes('endpoint="mutate"') && metrics.includes('endpoint="validate"');
    });
    return Object.assign(webhook, { webhookUrl });
  }

  async #createAccount(role: Role): Promise<string> {
    const [name, namespace] = [`${RELEASE}-${role}`, RELEASE];
    await this.#apply('v1', 'Namespace', { metadata: { name: namespace } });
    await this.#apply('v1', 'ServiceAccount', { metadata: { name, namespace } });
    const grants = chartFile(`rbac/${role}.yaml`) as Record<string, Rule[]>;
    for (const [scope, rules] of Object.entries(grants)) {
      const metadata = scope === 'ownNamespace' ? { name, namespace } : { name };
      const kind = metadata.namespace ? 'Role' : 'ClusterRole';
      await this.#apply(`${RBAC}/v1`, kind, { metadata, rules });
      await this.#apply(`${RBAC}/v1`, `${kind}Binding`, {
        metadata,
        roleRef: { apiGroup: RBAC, kind, name },
        subjects: [{ kind: 'ServiceAccount', name, namespace }],
      });
      await this.#waitForGrant(name, rules[0]);
    }
    const path = `${collectionPath(resource('v1', 'ServiceAccount'), namespace)}/${name}/token`;
    const { status } = await this.#post<{ token: string }>(path, { expirationSeconds: 365 * 24 * 3600 });
    return this.#plane.writeKubeconfig(role, status.token);
  }

  /** The authorizer learns of a binding a moment after it is stored. */
  #waitForGrant(account: string, rule: Rule | undefined): Promise<void> {
    const review = {
      user: `system:serviceaccount:${RELEASE}:${account}`,
      resourceAttributes: {
        namespace: RELEASE,
        group: rule?.apiGroups[0],
        resource: rule?.resources[0],
        name: rule?.resourceNames?.[0],
        verb: rule?.verbs[0],
      },
    };
    return this.#plane.waitUntil(`authorizing ${account}`, async () => {
      const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
      return (await this.#post<{ allowed: boolean }>(path, review)).status.allowed;
    });
  }

  #post<Status>(path: string, spec: object): Promise<{ status: Status }> {
    return this.#plane.client.transport.json({ method: 'POST', path, body: { spec } });
  }

  #apply<T extends KubeObject>(apiVersion: string, kind: string, object: T): Promise<KubeObject> {
    return this.#plane.client.apply(resource(apiVersion, kind), object);
  }
}

interface Rule {
  apiGroups: string[];
  resources: string[];
  resourceNames?: string[];
  verbs: string[];
}
