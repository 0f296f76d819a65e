import type { FastifyInstance } from 'fastify';
import { messageOf } from '../../kube/errors.ts';
import { createServer } from '../../kube/http-server.ts';
import { keyOf, type Ref } from '../../kube/resources.ts';
import type { Outcome } from '../plan.ts';
import { type Context, reconcile } from '../reconcile.ts';
import { type SweepResult, sweep } from '../sweep.ts';
import { CloudEventError, parseCloudEvent, type Trigger } from './cloud-event.ts';
import { Coalescer } from './coalesce.ts';

/** An event in Resource mode holds an object of up to 3 MiB, which base64 makes 4. */
const MAX_EVENT_BYTES = 5 * 2 ** 20;

/**
 * Takes CloudEvents at `POST /`. Knative retries a 503 but never a 500, and takes any body on a success for a reply
 * event, so the answers are an empty 204, 503 and 400.
 */
export function createFunctionServer(context: Context, namespaces: string[]): FastifyInstance {
  const runs = new Coalescer<Outcome>();
  const sweeps = new Coalescer<SweepResult>();
  const run = (notebook: Ref): Promise<Outcome> => runs.run(keyOf(notebook), () => reconcile(context, notebook));

  async function sweepOnce(): Promise<SweepResult> {
    try {
      const result = await sweep(context, namespaces, run);
      context.log.info(result, 'swept');
      return result;
    } catch (error) {
      context.log.warn(`cannot sweep: ${messageOf(error)}`);
      throw error;
    }
  }

  /** Resolves with whether to send the event again. */
  async function handle(trigger: Trigger): Promise<boolean> {
    if (trigger.type === 'sweep') return (await sweeps.run('', sweepOnce)).unfinished > 0;
    if (trigger.type === 'other') return false;
    const isWatched = namespaces.length === 0 || namespaces.includes(trigger.notebook.namespace);
    return isWatched && (await run(trigger.notebook)).retryHelps;
  }

  const server = createServer(MAX_EVENT_BYTES);
  server.post<{ Body: Buffer | undefined }>('/', async ({ headers, body = Buffer.alloc(0) }, reply) => {
    try {
      const shouldRetry = await handle(parseCloudEvent(headers, body));
      return shouldRetry ? reply.code(503).send('not finished: try again\n') : reply.code(204).send();
    } catch (error) {
      return reply.code(error instanceof CloudEventError ? 400 : 503).send(`${messageOf(error)}\n`);
    }
  });
  return server;
}
