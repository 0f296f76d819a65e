import { Agent, type RequestOptions } from 'node:https';
import { delimiter } from 'node:path';
import { createSecureContext } from 'node:tls';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { messageOf } from './errors.ts';

/** Token files are rotated long before they expire, and KubeConfig rereads every file on each call. */
const REFRESH_MS = 30_000;

export interface Connection {
  agent: Agent;
  /** Names and values in turn. */
  headers: string[];
}

export type CredentialSource = Partial<Record<'KUBECONFIG' | 'KUBERNETES_SERVICE_HOST', string>>;

function loadConfig(source: CredentialSource): KubeConfig {
  const config = new KubeConfig();
  const files = source.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  if (files.length === 0) {
    if (!source.KUBERNETES_SERVICE_HOST) throw new Error('no cluster to talk to: set KUBECONFIG, or run in a Pod');
    config.loadFromCluster();
  }
  for (const file of files) {
    const part = new KubeConfig();
    try {
      part.loadFromFile(file);
    } catch (error) {
      // A YAML error goes on to quote the file, keys included.
      throw new Error(`cannot read the kubeconfig ${file}: ${messageOf(error).split('\n')[0]}`);
    }
    config.mergeConfig(part, Boolean(config.currentContext));
  }
  return config;
}

function keepAliveAgent(config: KubeConfig, options: RequestOptions): Agent {
  // Only KubeConfig's own agent knows the way through a proxy.
  if (config.getCurrentCluster()?.proxyUrl) return Object.assign(options.agent as Agent, { keepAlive: true });
  // Given the certificates themselves, an agent parses them for each connection and copies them for each request.
  const { ca, cert, key, servername, rejectUnauthorized = true } = options;
  return new Agent({
    keepAlive: true,
    secureContext: createSecureContext({ ca, cert, key }),
    servername,
    rejectUnauthorized,
  });
}

/** The API server's address, and current credentials on one keep-alive agent. */
export class Credentials {
  readonly server: URL;
  readonly #source: CredentialSource;
  #config: KubeConfig | undefined;
  #current: Promise<Connection> | undefined;
  #readAt = 0;
  #agent: { identity: string; agent: Agent } | undefined;

  constructor(source: CredentialSource) {
    this.#source = source;
    this.#config = loadConfig(source);
    const server = this.#config.getCurrentCluster()?.server;
    if (!server?.startsWith('https://') || !URL.canParse(server)) {
      throw new Error(`the kubeconfig ${source.KUBECONFIG} has no current context with an https:// server`);
    }
    this.server = new URL(server);
  }

  connection(): Promise<Connection> {
    if (!this.#current || Date.now() - this.#readAt > REFRESH_MS) {
      this.#readAt = Date.now();
      this.#current = this.#read();
      this.#current.catch(() => this.expire());
    }
    return this.#current;
  }

  /** Makes the next request read the credentials afresh. KubeConfig holds a token for a minute, so it goes too. */
  expire(): void {
    this.#current = undefined;
    this.#config = undefined;
  }

  close(): void {
    this.#agent?.agent.destroy();
  }

  async #read(): Promise<Connection> {
    const options: RequestOptions = {};
    this.#config ??= loadConfig(this.#source);
    await this.#config.applyToHTTPSOptions(options);
    const identity = [options.ca, options.cert].join();
    if (this.#agent?.identity !== identity) this.#agent = { identity, agent: keepAliveAgent(this.#config, options) };
    const basic = options.auth && { Authorization: `Basic ${Buffer.from(options.auth).toString('base64')}` };
    return { agent: this.#agent.agent, headers: Object.entries({ ...basic, ...options.headers }).flat() as string[] };
  }
}
