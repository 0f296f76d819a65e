import type { IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { urlToHttpOptions } from 'node:url';
import { type CredentialSource, Credentials } from './credentials.ts';
import { ApiError, messageOf, type Status } from './errors.ts';

export interface Request {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  /** Already encoded, with its `?`. */
  query?: string;
  /** A string is sent as it is, anything else as JSON. */
  body?: unknown;
  contentType?: string;
  signal?: AbortSignal;
  /** How long the connection may stay silent. */
  silenceMs?: number;
}

export interface TransportOptions {
  silenceMs?: number;
  /** Told of every request. The code is 0 when there was no answer. */
  onRequest?: (method: string, code: number) => void;
}

/** Longer than the 10 s that an admission webhook may take by default. */
const SILENCE_MS = 15_000;
const MAX_THROTTLED_TRIES = 4;
const MAX_RETRY_AFTER_S = 10;

export function queryOf(parameters: Record<string, string | undefined>): string {
  const given = Object.entries(parameters).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return `?${new URLSearchParams(given).toString()}`;
}

function readBody(response: IncomingMessage): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    response.on('data', (chunk: Buffer) => chunks.push(chunk));
    response.on('end', () => resolve(Buffer.concat(chunks).toString()));
    response.on('error', reject);
  });
}

/** HTTP to the API server. It repeats only what is known not to have been carried out: a 401 and a 429. */
export class Transport {
  readonly #credentials: Credentials;
  readonly #options: TransportOptions;
  readonly #host: string | null | undefined;
  readonly #port: string;
  readonly #pathPrefix: string;
  readonly #headers: string[];

  constructor(source: CredentialSource, options: TransportOptions = {}) {
    this.#credentials = new Credentials(source);
    this.#options = options;
    const { server } = this.#credentials;
    this.#host = urlToHttpOptions(server).hostname;
    this.#port = server.port;
    this.#pathPrefix = server.pathname.replace(/\/$/, '');
    this.#headers = ['host', server.host, 'accept', 'application/json', 'user-agent', 'marimo-serverless'];
  }

  async json<T>(request: Request): Promise<T> {
    const body = await readBody(await this.open(request));
    try {
      return JSON.parse(body) as T;
    } catch {
      // The parser's own message would quote the body.
      throw new Error(`${request.method} ${request.path}: the answer is not JSON`);
    }
  }

  /** Resolves with a successful response, its body still unread. */
  async open(request: Request): Promise<IncomingMessage> {
    for (let tries = 1; ; tries++) {
      const response = await this.#send(request);
      const code = response.statusCode ?? 0;
      if (code >= 200 && code < 300) return response;

      const body = await readBody(response);
      if (code === 401 && tries === 1) {
        this.#credentials.expire();
      } else if (code === 429 && tries < MAX_THROTTLED_TRIES) {
        const seconds = Math.min(Number(response.headers['retry-after']) || 1, MAX_RETRY_AFTER_S);
        await sleep(seconds * 1000 * (1 + Math.random() / 4), undefined, { signal: request.signal });
      } else {
        // A proxy or load balancer answers in text or HTML.
        const isStatus = response.headers['content-type']?.startsWith('application/json');
        throw new ApiError(`${request.method} ${request.path}`, code, isStatus ? (JSON.parse(body) as Status) : {});
      }
    }
  }

  close(): void {
    this.#credentials.close();
  }

  async #send({ method, path, query = '', body, contentType, signal, silenceMs }: Request): Promise<IncomingMessage> {
    const connection = await this.#credentials.connection();
    signal?.throwIfAborted();
    const payload = Buffer.from(typeof body === 'string' ? body : (JSON.stringify(body) ?? ''));
    const timeout = silenceMs ?? this.#options.silenceMs ?? SILENCE_MS;
    const headers = this.#headers.concat(connection.headers, 'content-type', contentType ?? 'application/json');
    headers.push('content-length', String(payload.length));

    return new Promise((resolve, reject) => {
      const { agent } = connection;
      const target = this.#pathPrefix + path + query;
      const outgoing = httpsRequest({
        host: this.#host,
        port: this.#port,
        path: target,
        method,
        headers,
        agent,
        timeout,
      });
      // The `signal` option does the same at several times the cost.
      const abort = (): unknown => outgoing.destroy(new Error('aborted'));
      signal?.addEventListener('abort', abort);
      outgoing.on('close', () => signal?.removeEventListener('abort', abort));
      outgoing.on('timeout', () => outgoing.destroy(new Error(`no answer for ${timeout / 1000} s`)));
      outgoing.on('error', (error) => {
        this.#options.onRequest?.(method, 0);
        reject(new Error(`${method} ${path}: ${messageOf(error)}`));
      });
      outgoing.on('response', (response) => {
        this.#options.onRequest?.(method, response.statusCode ?? 0);
        resolve(response);
      });
      outgoing.end(payload);
    });
  }
}
