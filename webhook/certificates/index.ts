// The certificate that the webhook serves. One that it manages itself is in managed.ts, which is slow to load.
import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';
import type { Logger } from 'pino';
import { messageOf } from '../../kube/errors.ts';

/** Both in PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

export type Certificate = KeyPair & { expiry: Date };

export interface CertificateSource {
  current(): Certificate;
  onChange(listener: (certificate: Certificate) => void): void;
  whyNotReady(): string | undefined;
  /** Stops looking for changes. */
  close(): void;
}

/** The kubelet swaps a mounted Secret by renaming a link, which a watch on the file itself would miss. */
const REREAD_MS = 2000;

/** Throws unless TLS can be served with this pair. */
export function checked({ cert, key }: KeyPair): Certificate {
  if (!key) throw new Error('the key is empty');
  createSecureContext({ cert, key });
  return { cert, key, expiry: new Date(new X509Certificate(cert).validTo) };
}

/** The certificate in use, and those who want to know when it changes. */
export class Served {
  readonly #listeners: ((certificate: Certificate) => void)[] = [];
  readonly #log: Logger;
  #certificate: Certificate;

  constructor(pair: KeyPair, log: Logger) {
    this.#certificate = checked(pair);
    this.#log = log;
  }

  replace(pair: KeyPair): void {
    if (pair.cert === this.#certificate.cert && pair.key === this.#certificate.key) return;
    this.#certificate = checked(pair);
    for (const listener of this.#listeners) listener(this.#certificate);
    this.#log.info({ expiry: this.#certificate.expiry }, 'serving a new certificate');
  }

  asSource(close: () => void, otherProblem?: () => string | undefined): CertificateSource {
    return {
      current: () => this.#certificate,
      onChange: (listener) => void this.#listeners.push(listener),
      whyNotReady: () => (this.#certificate.expiry < new Date() ? 'the certificate has expired' : otherProblem?.()),
      close,
    };
  }
}

/** Follows two files that something else renews, such as cert-manager. A broken pair leaves the last good one in use. */
export function certificateFromFiles(certFile: string, keyFile: string, log: Logger): CertificateSource {
  const read = (): KeyPair => ({ cert: readFileSync(certFile, 'utf8'), key: readFileSync(keyFile, 'utf8') });
  const explain = (error: unknown): string => `cannot serve TLS with ${certFile} and ${keyFile}: ${messageOf(error)}`;
  let served: Served;
  try {
    served = new Served(read(), log);
  } catch (error) {
    throw new Error(explain(error));
  }

  let lastProblem: string | undefined;
  const timer = setInterval(() => {
    try {
      served.replace(read());
      lastProblem = undefined;
    } catch (error) {
      const problem = explain(error);
      if (problem !== lastProblem) log.warn(`${problem}. The last good pair stays in use`);
      lastProblem = problem;
    }
  }, REREAD_MS).unref();
  return served.asSource(() => clearInterval(timer));
}
