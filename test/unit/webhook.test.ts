import { once } from 'node:events';
import { Agent, request as httpRequest } from 'node:http';
import { connect } from 'node:net';
import { pino } from 'pino';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createServer } from '../../kube/http-server.ts';
import { podHash } from '../../notebook/hash.ts';
import { serveReviews } from '../../webhook/server.ts';
import { cli, notebook, review, STORAGE, startPlainWebhook } from '../support/admission.ts';
import { CASES, mismatches } from '../support/admission-cases.ts';

const MIB = 1024 * 1024;
const HASH = 'marimo.io/pod-spec-hash';
const plain = notebook({ storage: STORAGE });

let webhook: Awaited<ReturnType<typeof startPlainWebhook>>;
beforeAll(async () => {
  webhook = await startPlainWebhook([], { LOG_LEVEL: 'trace' });
});
afterAll(() => webhook?.stop('SIGKILL'));

test('/validate answers the whole table, and logs none of its secrets', async () => {
  let lastUid = '';
  for (const { title, object, oldObject, allowed, denied, warned } of CASES) {
    const body = review(object, oldObject);
    lastUid = body.request.uid;
    await webhook.ask('/mutate', body);
    const { uid, allowed: isAllowed, status, warnings = [] } = await webhook.ask('/validate', body);
    const causes = (status?.details.causes ?? []).map(({ field, message }) => `${field}: ${message}`);
    const answer = [uid, isAllowed, mismatches(causes, denied), mismatches(warnings, warned), status?.message ?? ''];
    expect(answer, title).toEqual([lastUid, allowed, [], [], causes.join('; ')]);
  }
  await expect.poll(() => webhook.logs(), { timeout: 20_000 }).toContain(`"validate","uid":"${lastUid}"`);
  expect(webhook.logs()).not.toContain('PLANTED');
});

describe('/mutate', () => {
  const patchFor = async (object) => {
    const { allowed, patch } = await webhook.ask('/mutate', review(object));
    expect(allowed).toBe(true);
    return patch && JSON.parse(atob(patch));
  };
  const defaults = { image: 'ghcr.io/marimo-team/marimo:latest', port: 2718, mode: 'edit' };
  const hash = podHash(notebook({ ...defaults, storage: STORAGE }));
  const path = '/metadata/annotations/marimo.io~1pod-spec-hash';
  const stamped = (value, spec = plain.spec) => notebook(spec, { annotations: { [HASH]: value, other: 'kept' } });

  test('stamps the hash of the defaulted spec, and nothing else', async () => {
    expect(await patchFor(plain)).toEqual([{ op: 'add', path: '/metadata/annotations', value: { [HASH]: hash } }]);
  });

  test('is idempotent, and overwrites a forged value', async () => {
    expect(await patchFor(stamped(hash))).toBeUndefined();
    expect(await patchFor(stamped('forged'))).toEqual([{ op: 'add', path, value: hash }]);
  });

  test('allows unstamped what it cannot hash, which /validate denies', async () => {
    expect(await patchFor(notebook({ mounts: [1] }))).toBeUndefined();
    expect(await patchFor(stamped('forged', { mounts: [1] }))).toEqual([{ op: 'remove', path }]);
    expect((await webhook.ask('/validate', review(notebook({ mounts: [1] })))).allowed).toBe(false);
  });
});

describe('bad requests', () => {
  const good = review(plain);
  const withRequest = (more) => ({ ...good, request: { ...good.request, ...more } });
  const withSpec = (json) => JSON.stringify(review(notebook('SPEC'))).replace('"SPEC"', () => json);

  test.each([
    ['malformed JSON', '{"secret": PLANTED', 'not JSON'],
    ['an empty body', '', 'not JSON'],
    ['null', 'null', 'AdmissionReview'],
    ['another kind', { ...good, kind: 'Pod' }, 'AdmissionReview'],
    ['another version', { ...good, apiVersion: 'admission.k8s.io/v1beta1' }, 'admission.k8s.io/v1 '],
    ['no request', { ...good, request: undefined }, 'uid'],
    ['no uid', withRequest({ uid: 1 }), 'uid'],
  ])('%s gets a 400 that says why', async (_title, body, words) => {
    for (const path of ['/mutate', '/validate']) {
      const response = await webhook.post(path, body);
      expect([response.status, await response.text()]).toEqual([400, expect.stringContaining(words)]);
    }
  });

  test.each([
    ['no object', withRequest({ object: null }), 'request.object'],
    ['an object of another kind', withRequest({ object: { ...plain, kind: 'Pod' } }), 'request.object'],
    ['another version of it', withRequest({ object: { ...plain, apiVersion: 'marimo.io/v2' } }), 'request.object'],
    ['an update with no old object', withRequest({ operation: 'UPDATE' }), 'request.oldObject'],
    ['no operation', withRequest({ operation: undefined }), 'request.operation'],
    ['a name that is no text', withRequest({ object: { ...plain, metadata: { name: {} } } }), 'metadata.name'],
    ['a spec that is a list', withSpec('[]'), 'spec: must be a map'],
    ['deep nesting', withSpec(`{"podOverrides":${'{"a":'.repeat(200_000)}1${'}'.repeat(200_001)}`), 'nested'],
    ['__proto__ in the spec', withSpec('{"__proto__":{"auth":{}}}'), 'spec.__proto__: unknown field'],
    ['__proto__ under auth', withSpec('{"auth":{"__proto__":{}}}'), 'spec.auth.__proto__: unknown field'],
    ['constructor as a resource', withSpec('{"resources":{"limits":{"constructor":1}}}'), 'unknown resource'],
    ['thousands of faults', withSpec(JSON.stringify({ env: Array(1000).fill({ name: '=' }) })), 'and 900 more'],
  ])('%s is denied, with its uid', async (_title, body, words) => {
    const { uid } = (typeof body === 'string' ? JSON.parse(body) : body).request;
    const status = expect.objectContaining({ message: expect.stringContaining(words) });
    expect(await webhook.ask('/validate', body)).toEqual({ uid, allowed: false, status });
    expect((await webhook.ask('/mutate', body)).uid).toBe(uid);
  });

  test('keys of Object.prototype in podOverrides are only unknown fields', async () => {
    const { warnings } = await webhook.ask(
      '/validate',
      withSpec('{"mode":"run","podOverrides":{"__proto__":{"containers":1},"constructor":1}}'),
    );
    expect(warnings).toHaveLength(2);
    expect(await webhook.ask('/validate', good)).toEqual({ uid: good.request.uid, allowed: true });
  });

  test('a delete is allowed', async () => {
    expect((await webhook.ask('/validate', withRequest({ operation: 'DELETE', object: null }))).allowed).toBe(true);
  });

  test('a review of 6 MiB is answered', async () => {
    const large = (character) => notebook({ storage: STORAGE, content: character.repeat(3 * MIB) });
    expect((await webhook.ask('/validate', review(large('a'), large('b')))).status.message).toContain('ConfigMap');
  });

  test('one past 7 MiB is refused before its body is sent', async () => {
    const socket = connect(webhook.port, '127.0.0.1');
    socket.write(
      `POST /validate HTTP/1.1\r\nhost: a\r\ncontent-type: application/json\r\ncontent-length: ${7 * MIB + 1}\r\n\r\n`,
    );
    expect(String(await once(socket, 'data'))).toMatch(/^HTTP\/1.1 413 /);
    socket.destroy();
  });

  test('none of them was an internal error, or reached the log', async () => {
    const metrics = await (await fetch(`${webhook.url}/metrics`)).text();
    expect(metrics).toContain('endpoint="validate",result="denied"');
    expect(metrics).not.toContain('result="error"');
    expect(webhook.logs()).not.toContain('PLANTED');
  });
});

test('an internal error denies, keeps the uid, and keeps its message to itself', async () => {
  let logged = '';
  const server = createServer(MIB);
  const judge = () => {
    throw new TypeError('PLANTED');
  };
  serveReviews(server, { judge, log: pino({}, { write: (line) => void (logged += line) }), onReview: () => {} });
  const body = review(plain);
  const answer = await server.inject({ method: 'POST', url: '/validate', body });
  expect(answer.json().response).toMatchObject({ uid: body.request.uid, allowed: false, status: { code: 500 } });
  expect(logged).toContain('TypeError');
  expect(logged + answer.body).not.toContain('PLANTED');
});

test('after SIGTERM it answers on kept connections, asks for each to be closed, and then exits', async () => {
  const stopping = await startPlainWebhook();
  const agent = new Agent({ keepAlive: true });
  const ask = async () => {
    const sent = httpRequest(`${stopping.url}/validate`, {
      method: 'POST',
      agent,
      headers: { 'content-type': 'application/json' },
    });
    const [response] = await once(sent.end(JSON.stringify(review(plain))), 'response');
    await once(response.resume(), 'end');
    expect(response.statusCode).toBe(200);
    return response.headers.connection;
  };
  expect(await ask()).toBe('keep-alive');
  const exited = stopping.stop();
  while ((await ask()) !== 'close');
  expect(await exited).toBe(0);
});

test.each([
  [['--tls', 'no'], '--tls must be on or off'],
  [['--tls-cert', 'a'], 'go together'],
  [['--tls', 'off', '--webhook-port', '1'], 'leave out'],
  [['--webhook-port', 'x'], 'a port number'],
  [['--tls', 'off', '--policy', 'absent.yaml'], 'absent.yaml'],
])('webhook %j stops with one line', async (args, words) => {
  const { code, stderr } = await cli(['webhook', ...args]);
  expect([code, stderr.trimEnd().split('\n')]).toEqual([2, [expect.stringContaining(words)]]);
});
