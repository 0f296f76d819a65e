import type { Server as TlsServer } from 'node:https';
import { parseArgs } from 'node:util';
import type { Logger } from 'pino';
import { createServer } from '../../kube/http-server.ts';
import { admit } from '../../webhook/admit.ts';
import { type CertificateSource, certificateFromFiles } from '../../webhook/certificates/index.ts';
import type { Policy } from '../../webhook/policy/policy.ts';
import { MAX_REVIEW_BYTES, serveReviews, type WebhookOptions } from '../../webhook/server.ts';
import { Metrics } from '../metrics.ts';
import { createLogger, serve } from '../serve.ts';
import { isPort, listenAddress, notebookSettings } from '../settings.ts';

export const usage = `Usage: marimo-serverless webhook [OPTIONS]

Answers admission reviews at POST /mutate and /validate. Probes and metrics are on $HOST:$PORT.

  --webhook-port PORT   The HTTPS port for reviews (default 9443)
  --tls-cert FILE       With --tls-key: serve this certificate, and reload it when it changes.
  --tls-key FILE        Without them, the webhook makes its own and needs the cluster.
  --tls off             Serve reviews in plain HTTP on $PORT, behind a platform that ends TLS
  --policy FILE         CEL rules of your own, reloaded when the file changes`;

const TEXT = { type: 'string' } as const;
const OPTIONS = { 'webhook-port': TEXT, 'tls-cert': TEXT, 'tls-key': TEXT, tls: TEXT, policy: TEXT };
/** The probes take no body. */
const MAX_PROBE_BYTES = 1024;

function readFlags(args: string[]) {
  const { values } = parseArgs({ args, options: OPTIONS });
  const { tls = 'on', 'tls-cert': certFile, 'tls-key': keyFile, 'webhook-port': port, policy } = values;
  if (tls !== 'on' && tls !== 'off') throw new Error(`--tls must be on or off, not ${JSON.stringify(tls)}`);
  if (tls === 'off' && (certFile ?? keyFile ?? port) !== undefined) {
    throw new Error('--tls off serves on $PORT: leave out --tls-cert, --tls-key and --webhook-port');
  }
  if ((certFile === undefined) !== (keyFile === undefined)) throw new Error('--tls-cert and --tls-key go together');
  if (port !== undefined && !isPort(port)) {
    throw new Error(`--webhook-port must be a port number, not ${JSON.stringify(port)}`);
  }
  return { isPlain: tls === 'off', certFile, keyFile, port: Number(port ?? 9443), policyFile: policy };
}

async function followPolicy(file: string, log: Logger, metrics: Metrics): Promise<() => Policy> {
  const { watchPolicy } = await import('../../webhook/policy/watch.ts');
  return watchPolicy(file, log, metrics.policyReloads());
}

async function ownCertificate(log: Logger, metrics: Metrics): Promise<CertificateSource> {
  const { managedCertificate } = await import('../../webhook/certificates/managed.ts');
  return managedCertificate({ env: process.env, log, onRequest: metrics.apiRequests() });
}

export async function run(args: string[]): Promise<void> {
  const { isPlain, certFile, keyFile, port, policyFile } = readFlags(args);
  const [log, metrics, settings, { host }] = [createLogger(), new Metrics(), notebookSettings(), listenAddress()];
  const policy = policyFile === undefined ? undefined : await followPolicy(policyFile, log, metrics);
  const options: WebhookOptions = {
    judge: (request) => admit(request, settings, policy?.()),
    log,
    onReview: metrics.admissions(),
  };

  if (isPlain) {
    const server = createServer(MAX_REVIEW_BYTES);
    return serve(server, { log, metrics, whyNotReady: () => undefined, drain: serveReviews(server, options) });
  }

  const source =
    certFile !== undefined && keyFile !== undefined
      ? certificateFromFiles(certFile, keyFile, log)
      : await ownCertificate(log, metrics);
  const { cert, key } = source.current();
  const server = createServer(MAX_REVIEW_BYTES, { cert, key });
  source.onChange(({ cert, key }) => (server.server as TlsServer).setSecureContext({ cert, key }));
  metrics.certificateExpiry(() => source.current().expiry);
  const drainReviews = serveReviews(server, options);
  log.info({ address: await server.listen({ host, port }) }, 'serving reviews');

  const drain = async (): Promise<void> => {
    await drainReviews();
    await server.close();
  };
  return serve(createServer(MAX_PROBE_BYTES), { log, metrics, whyNotReady: () => source.whyNotReady(), drain });
}
