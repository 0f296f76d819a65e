// What every long-running command shares: the logger, the probes and a clean stop.
import { setFlagsFromString } from 'node:v8';
import type { FastifyInstance } from 'fastify';
import { type Logger, pino } from 'pino';
import type { Registry } from 'prom-client';
import { listenAddress, setting } from './settings.ts';

// A request's objects die young. Left alone, V8 lets both generations grow to several times what is live.
setFlagsFromString('--semi-space-growth-factor=1');
setFlagsFromString('--heap-growing-percent=50');

const LEVELS = ['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent'];

export function createLogger(): Logger {
  const level = setting('LOG_LEVEL', 'info', (value) => LEVELS.includes(value), `one of ${LEVELS.join(', ')}`);
  return pino({ level, base: undefined, formatters: { level: (label) => ({ level: label }) } });
}

export interface Service {
  log: Logger;
  metrics: Pick<Registry, 'metrics' | 'contentType'>;
  /** Why the process cannot do its job, or undefined when it can. */
  whyNotReady: () => string | undefined;
  /** Finishes the work in flight. Called on SIGTERM and SIGINT, before `server` closes. */
  drain?: () => Promise<void>;
}

/** Adds the probes to `server` and listens on `$HOST:$PORT`. Port 0 takes a free one, which the log names. */
export async function serve(server: FastifyInstance, { log, metrics, whyNotReady, drain }: Service): Promise<void> {
  let stopping = false;
  server.get('/healthz', () => 'ok\n');
  server.get('/readyz', (_request, reply) => {
    const problem = stopping ? 'stopping' : whyNotReady();
    return reply.code(problem ? 503 : 200).send(`${problem ?? 'ok'}\n`);
  });
  server.get('/metrics', async (_request, reply) => reply.type(metrics.contentType).send(await metrics.metrics()));

  const stop = async (): Promise<void> => {
    if (stopping) return;
    stopping = true;
    await drain?.();
    await server.close();
    log.info('stopped');
    process.exit(0);
  };
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => void stop());

  log.info({ address: await server.listen(listenAddress()) }, 'listening');
}
