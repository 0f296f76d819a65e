import type { ServerOptions } from 'node:https';
import Fastify, { type FastifyInstance } from 'fastify';

/** The API server keeps an idle connection for 90 s. Closing it sooner would race with its next request. */
const IDLE_MS = 95_000;
/** The longest that the API server waits for a webhook. */
const REQUEST_MS = 30_000;
const MAX_CONNECTIONS = 1024;

const noSchemas = (): never => {
  throw new Error('routes here have no schemas');
};

/** A server with limits that suit Kubernetes' callers. Routes get every body as a Buffer, and parse it themselves. */
export function createServer(bodyLimit: number, tls?: ServerOptions): FastifyInstance {
  // Node applies these only when they are given at construction.
  const timeouts = { requestTimeout: REQUEST_MS, headersTimeout: REQUEST_MS, connectionsCheckingInterval: 1000 };
  const server: FastifyInstance = Fastify({
    ...(tls ? { https: { ...tls, ...timeouts, handshakeTimeout: REQUEST_MS } } : { http: timeouts }),
    bodyLimit,
    keepAliveTimeout: IDLE_MS,
    requestTimeout: REQUEST_MS,
    // The default compilers take longer to load than everything else together.
    schemaController: { compilersFactory: { buildValidator: () => noSchemas, buildSerializer: () => noSchemas } },
  });
  server.server.maxConnections = MAX_CONNECTIONS;
  // Closing waits for each connection, and one that is busy at that moment would then idle for all of IDLE_MS.
  server.addHook('preClose', async () => {
    server.server.keepAliveTimeout = 1;
  });
  server.removeAllContentTypeParsers();
  server.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => done(null, body));
  return server;
}
