// Notebooks, reviews and commands, as the admission tests need them.
import { randomUUID } from 'node:crypto';
import { fieldOf } from '../../notebook/findings.ts';
import { DEFAULT_SETTINGS } from '../../notebook/settings.ts';
import { Daemon, execute, freePort } from '../../sandbox/processes.ts';
import { admit } from '../../webhook/admit.ts';

export const MAIN = 'dist/main.js';
export const STORAGE = { size: '1Gi' };

export function notebook(spec, metadata = {}) {
  const named = 'generateName' in metadata ? metadata : { name: 'nb', ...metadata };
  return structuredClone({ apiVersion: 'marimo.io/v1alpha1', kind: 'MarimoNotebook', metadata: named, spec });
}

export function request(object, oldObject?, more = {}) {
  const { name, namespace = 'default' } = object.metadata;
  return { operation: oldObject ? 'UPDATE' : 'CREATE', name, namespace, object, oldObject, ...more };
}

export function review(object, oldObject?, more = {}) {
  const body = { uid: randomUUID(), ...request(object, oldObject, more) };
  return { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request: body };
}

/** The verdict of `admit`, as lines of `field: message`. */
export function verdict(object, oldObject?, policy?, more = {}) {
  const lines = (findings) => findings.map(({ path, message }) => `${fieldOf(path)}: ${message}`);
  const { denials, warnings } = admit(structuredClone(request(object, oldObject, more)), DEFAULT_SETTINGS, policy);
  return { denials: lines(denials), warnings: lines(warnings) };
}

export const cli = (args, stdin?) => execute(process.execPath, [MAIN, ...args], stdin, {});

/** `webhook --tls off`, with no credentials in its environment. */
export async function startPlainWebhook(args: string[] = [], env = {}) {
  const port = await freePort();
  const command = [process.execPath, MAIN, 'webhook', '--tls', 'off', ...args];
  const daemon = new Daemon('webhook', command, { env: { PORT: String(port), ...env } });
  const url = `http://127.0.0.1:${port}`;
  await daemon.waitUntil('ready', async () => (await fetch(`${url}/readyz`)).ok);
  const post = (path, body) => {
    const text = typeof body === 'string' ? body : JSON.stringify(body);
    return fetch(url + path, { method: 'POST', headers: { 'content-type': 'application/json' }, body: text });
  };
  const ask = async (path, body) => (await (await post(path, body)).json()).response;
  return Object.assign(daemon, { port, url, post, ask });
}
