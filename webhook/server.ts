// POST /mutate and /validate. Whatever goes wrong after the uid is known, the answer is a well-formed denial.

import { setTimeout as sleep } from 'node:timers/promises';
import type { FastifyInstance } from 'fastify';
import type { Logger } from 'pino';
import { isRecord } from '../kube/json.ts';
import type { AdmissionRequest, Verdict } from './admit.ts';
import { REVIEW, type Response, readRequest, refusal, stampHash, verdictResponse } from './review.ts';

/** An update's review holds two objects of up to 3 MiB. The API server sends nothing larger. */
export const MAX_REVIEW_BYTES = 7 * 1024 * 1024;
const QUIET_MS = 500;
const MAX_DRAIN_MS = 5000;

type Endpoint = 'mutate' | 'validate';
type Result = 'allowed' | 'denied' | 'error';
type Request = Record<string, unknown> & { uid: string };

export interface WebhookOptions {
  judge: (request: AdmissionRequest) => Verdict;
  log: Logger;
  onReview: (endpoint: Endpoint, result: Result, seconds: number) => void;
}

/** The request, or why there is none. The parser's own message would quote the body. */
function parseReview(body: unknown): Request | string {
  let review: unknown;
  try {
    review = JSON.parse(String(body));
  } catch {
    return 'the body is not JSON';
  }
  if (!isRecord(review) || review.apiVersion !== REVIEW.apiVersion || review.kind !== REVIEW.kind) {
    return `the body must be an ${REVIEW.apiVersion} ${REVIEW.kind}`;
  }
  const { request } = review;
  return isRecord(request) && typeof request.uid === 'string' ? (request as Request) : 'request.uid is missing';
}

/** An error's message may quote the notebook, so only its kind and its stack frames are logged. */
function traceOf(error: unknown): string | undefined {
  return error instanceof Error ? error.name + error.stack?.slice(String(error).length) : undefined;
}

function answer(endpoint: Endpoint, body: Request, { judge, log }: WebhookOptions): [Response, Result] {
  try {
    const request = readRequest(body);
    if ('allowed' in request) return [request, request.allowed ? 'allowed' : 'denied'];
    const response = endpoint === 'mutate' ? stampHash(request) : verdictResponse(request, judge(request));
    const about = { endpoint, uid: body.uid, namespace: request.namespace, name: request.name };
    if (response.allowed) log.debug(about, 'allowed');
    else log.info({ ...about, findings: response.status?.message }, 'denied');
    return [response, response.allowed ? 'allowed' : 'denied'];
  } catch (error) {
    log.error({ endpoint, uid: body.uid, trace: traceOf(error) }, 'internal error');
    return [refusal(500, 'InternalError', `internal error: see the webhook's log for request ${body.uid}`), 'error'];
  }
}

/**
 * Adds the two routes, and returns the function that drains them. Closing a kept connection races with the API
 * server's next request, so a drain first goes on answering, with `Connection: close`, until reviews stop coming.
 */
export function serveReviews(server: FastifyInstance, options: WebhookOptions): () => Promise<void> {
  let isDraining = false;
  let lastReviewAt = Number.NEGATIVE_INFINITY;

  for (const endpoint of ['mutate', 'validate'] as const) {
    server.post(`/${endpoint}`, ({ body }, reply) => {
      lastReviewAt = performance.now();
      if (isDraining) reply.header('connection', 'close');
      const request = parseReview(body);
      if (typeof request === 'string') return void reply.code(400).send(`${request}\n`);
      const [response, result] = answer(endpoint, request, options);
      options.onReview(endpoint, result, (performance.now() - lastReviewAt) / 1000);
      reply.send({ ...REVIEW, response: { uid: request.uid, ...response } });
    });
  }

  return async () => {
    isDraining = true;
    const deadline = performance.now() + MAX_DRAIN_MS;
    while (performance.now() < Math.min(lastReviewAt + QUIET_MS, deadline)) await sleep(50);
  };
}
