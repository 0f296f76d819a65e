// The hash is stored on every Pod. Any change to what this file computes restarts every notebook.
import { hash } from 'node:crypto';
import { tryQuantity } from '../kube/quantity.ts';
import { authMode } from './auth.ts';
import { FIELD_DIGESTS_ANNOTATION, HASH_ANNOTATION, RESTARTED_AT_ANNOTATION } from './names.ts';
import type { Notebook, NotebookSpec } from './schema.ts';

/** The canonical JSON of each input that shapes the Pod, by the field's name. Unset fields are left out. */
export type PodInput = Record<string, string>;

export class HashError extends Error {}

const MAX_DEPTH = 32;
const QUANTITY_MAPS = new Set(['requests', 'limits', 'overhead']);
const QUANTITY_FIELDS = new Set(['sizeLimit', 'divisor']);
/** Values that a container has anyway. `optional` and the rest are matched by key, wherever they stand. */
const CONTAINER_DEFAULTS = new Map<string, string>([
  ['value', '""'],
  ['optional', 'false'],
  ['apiVersion', '"v1"'],
  ['containerName', '""'],
  ['divisor', '"1000000000n"'],
  ['readOnly', 'false'],
  ['subPath', '""'],
  ['mountPropagation', '"None"'],
]);

/**
 * JSON with sorted keys and exact quantities. In a patch, empty and null values have a meaning of their own, so
 * `isPatch` keeps them. Elsewhere they and the defaults are left out.
 */
function canonical(value: unknown, isPatch: boolean, key = '', isQuantity = false, depth = 0): string {
  if (depth > MAX_DEPTH) throw new HashError(`the spec is nested more than ${MAX_DEPTH} levels deep`);
  if (typeof value !== 'object' || value === null) {
    const nanos = isQuantity ? tryQuantity(value) : undefined;
    return nanos === undefined ? JSON.stringify(value) : `"${nanos}n"`;
  }
  if (Array.isArray(value)) return `[${value.map((item) => canonical(item, isPatch, '', false, depth + 1)).join()}]`;

  let members = '';
  for (const name of Object.keys(value).sort()) {
    const member = (value as Record<string, unknown>)[name];
    if (member === undefined) continue;
    const json = canonical(member, isPatch, name, QUANTITY_MAPS.has(key) || QUANTITY_FIELDS.has(name), depth + 1);
    if (!isPatch && (isEmpty(json) || CONTAINER_DEFAULTS.get(name) === json)) continue;
    members += `${members && ','}${JSON.stringify(name)}:${json}`;
  }
  return `{${members}}`;
}

function isEmpty(json: string): boolean {
  return json === '{}' || json === '[]' || json === 'null';
}

/** Only `cw://` mounts reach the Pod, and each is named for its position. */
function podMounts(mounts: string[]): object {
  return Object.fromEntries([...mounts.entries()].filter(([, mount]) => mount.startsWith('cw://')));
}

export function podInput({ metadata, spec }: Pick<Notebook, 'metadata' | 'spec'>): PodInput {
  const input: PodInput = {};
  const add = (field: string, value: unknown, isPatch = false): void => {
    if (value === undefined || value === '') return;
    const json = canonical(value, isPatch);
    if (!isEmpty(json)) input[field] = json;
  };
  // `auth: {}` differs from no auth, so it is wrapped in a list, which keeps it.
  add('auth', authMode(spec) === 'Token' ? undefined : [spec.auth]);
  add('baseUrl', spec.baseUrl);
  add('content', spec.content && sha256(spec.content));
  add('env', spec.env);
  add('image', spec.image);
  add('mode', spec.mode);
  add('mounts', spec.mounts && podMounts(spec.mounts));
  add('podOverrides', spec.podOverrides, true);
  add('port', spec.port);
  add('resources', spec.resources);
  add('restarted-at', metadata.annotations?.[RESTARTED_AT_ANNOTATION]);
  add('sidecars', spec.sidecars);
  add('source', spec.source);
  add('sourceRef', spec.sourceRef);
  add('storage', spec.storage && true);
  return input;
}

export function sha256(text: string): string {
  return hash('sha256', text);
}

function hashOf(input: PodInput): string {
  let text = '';
  for (const field in input) text += `${field}=${input[field]}\n`;
  return sha256(text).slice(0, 32);
}

/** Throws on a spec that does not have the schema's shape. */
export function podHash(notebook: Pick<Notebook, 'metadata' | 'spec'>): string {
  return hashOf(podInput(notebook));
}

/** Short digests, only for naming what changed. */
export function fieldDigests(input: PodInput): PodInput {
  return Object.fromEntries(Object.entries(input).map(([field, json]) => [field, sha256(json).slice(0, 8)]));
}

/** What a Pod records of the input that it was made for. */
export function hashAnnotations(notebook: Notebook): Record<string, string> {
  const input = podInput(notebook);
  return { [HASH_ANNOTATION]: hashOf(input), [FIELD_DIGESTS_ANNOTATION]: JSON.stringify(fieldDigests(input)) };
}

/** Takes two inputs, or two sets of digests. */
export function changedFields(before: PodInput, after: PodInput): string[] {
  return Object.keys({ ...before, ...after })
    .filter((field) => before[field] !== after[field])
    .sort();
}

/** The `sourceHash` of content with this SHA-256. */
export function contentHash(digest: string): string {
  return `sha256:${digest.slice(0, 16)}`;
}

/** The same form as marimo-operator's, which its kubectl plugin compares. */
export function sourceHash({ content, source }: NotebookSpec): string | undefined {
  if (content) return contentHash(sha256(content));
  return source ? sha256(source).slice(0, 12) : undefined;
}
