import type { FastifyInstance } from 'fastify';
import type { Cache } from '../../kube/cache.ts';
import { createServer } from '../../kube/http-server.ts';
import type { Settings } from '../../notebook/settings.ts';
import { isPending } from '../plan.ts';
import { CHILDREN, childrenFrom, notebookKind } from '../views.ts';

function countPending(cache: Cache, settings: Settings): number {
  const now = Date.now();
  let pending = 0;
  for (const notebook of cache.values(notebookKind(settings))) {
    const children = childrenFrom(notebook.metadata, (kind, ref) => cache.peek(CHILDREN[kind], ref));
    if (isPending(notebook, children, settings, now)) pending++;
  }
  return pending;
}

/** Answers `GET /backlog`. A stale count could scale a busy reconciler to zero; on an error KEDA changes nothing. */
export function createBacklogServer(cache: Cache, settings: Settings): FastifyInstance {
  const server = createServer(1);
  server.get('/backlog', (_request, reply) => {
    const problem = cache.whyNotCurrent();
    return problem ? reply.code(503).send(`${problem}\n`) : reply.send({ pending: countPending(cache, settings) });
  });
  return server;
}
