// What the replicas share through the Secret, and how it moves on. A switch takes three steps, so that every
// certificate which any replica serves is trusted all along: stage the next, promote it, and retire the previous.
import { X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import { checked, type KeyPair } from './index.ts';
import { issue } from './issue.ts';

export interface Keyring {
  current: KeyPair;
  /** Trusted, and not served yet. */
  next?: KeyPair;
  /** Trusted, and served only by a replica that has not caught up. */
  previous?: string;
}

export interface Schedule {
  lifetimeMs: number;
  /** For every API server to see a new `caBundle`. */
  promoteAfterMs: number;
  /** For every replica to see a promotion. */
  retireAfterMs: number;
}

export interface Situation {
  host: string;
  schedule: Schedule;
  /** What this replica serves, if it has started. */
  served: KeyPair | undefined;
  /** For how long the API server has had the stored keyring's bundle. */
  trustedForMs: number;
}

export function bundleOf({ previous, current, next }: Keyring): string {
  return [previous, current.cert, next?.cert].join('');
}

/** Undefined for a pair that is damaged, expired or for another host. */
function usable({ cert = '', key = '' }: Partial<KeyPair>, host: string): KeyPair | undefined {
  try {
    const certificate = new X509Certificate(cert);
    const matches = isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host);
    return matches && checked({ cert, key }).expiry > new Date() ? { cert, key } : undefined;
  } catch {
    return undefined;
  }
}

export function fromSecretData(data: Record<string, string>, host: string): Keyring | undefined {
  const text = (name: string): string => Buffer.from(data[name] ?? '', 'base64').toString();
  const pair = (name: string): KeyPair | undefined =>
    usable({ cert: text(`${name}.crt`), key: text(`${name}.key`) }, host);
  const current = pair('tls');
  return current && { current, next: pair('next'), previous: text('previous.crt') || undefined };
}

/** For a merge patch, where null removes a key. */
export function toSecretData({ current, next, previous }: Keyring): Record<string, string | null> {
  const encode = (text: string | undefined): string | null => (text ? Buffer.from(text).toString('base64') : null);
  return {
    'tls.crt': encode(current.cert),
    'tls.key': encode(current.key),
    'next.crt': encode(next?.cert),
    'next.key': encode(next?.key),
    'previous.crt': encode(previous),
  };
}

/** The keyring to store now. It is `stored` itself when nothing is due. */
export async function advance(stored: Keyring | undefined, situation: Situation): Promise<Keyring> {
  const { host, schedule, served, trustedForMs } = situation;
  const fresh = (): Promise<KeyPair> => issue(host, schedule.lifetimeMs);
  if (!stored) {
    // Deleting the Secret asks for a new key. What is being served stays until that one is trusted.
    const current = served && usable(served, host);
    return current ? { current, next: await fresh() } : { current: await fresh() };
  }
  const { current, next, previous } = stored;
  if (next) return trustedForMs >= schedule.promoteAfterMs ? { current: next, previous: current.cert } : stored;
  if (previous) return trustedForMs >= schedule.retireAfterMs ? { current } : stored;
  const isDue = checked(current).expiry.getTime() - Date.now() < schedule.lifetimeMs / 3;
  return isDue ? { current, next: await fresh() } : stored;
}
