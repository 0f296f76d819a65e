// From an AdmissionReview's request to its response.
import { isRecord } from '../kube/json.ts';
import { type Finding, fieldOf } from '../notebook/findings.ts';
import { podHash } from '../notebook/hash.ts';
import { HASH_ANNOTATION, NOTEBOOKS } from '../notebook/names.ts';
import { checkSpecShape } from '../notebook/rules/shape.ts';
import type { Notebook } from '../notebook/schema.ts';
import type { AdmissionRequest, Verdict } from './admit.ts';

export const REVIEW = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview' };

export interface Response {
  allowed: boolean;
  status?: { code: number; reason: string; message: string; details?: object };
  warnings?: string[];
  patchType?: 'JSONPatch';
  patch?: string;
}

export const ALLOWED: Response = { allowed: true };

export function refusal(code: number, reason: string, message: string): Response {
  return { allowed: false, status: { code, reason, message } };
}

function isNotebook(object: unknown): object is Notebook {
  if (!isRecord(object) || !isRecord(object.metadata)) return false;
  object.spec ??= {};
  return object.apiVersion === NOTEBOOKS.apiVersion && object.kind === NOTEBOOKS.kind;
}

/** The request, if it is one to judge. Otherwise the response to it. */
export function readRequest(request: Record<string, unknown>): AdmissionRequest | Response {
  const { operation, object, oldObject } = request;
  if (operation === 'DELETE') return ALLOWED;
  const malformed = (field: string, wanted = `a ${NOTEBOOKS.apiVersion} ${NOTEBOOKS.kind} with metadata`): Response =>
    refusal(400, 'BadRequest', `request.${field} must be ${wanted}`);
  if (operation !== 'CREATE' && operation !== 'UPDATE') return malformed('operation', 'CREATE, UPDATE or DELETE');
  if (!isNotebook(object)) return malformed('object');
  if (operation === 'UPDATE' && !isNotebook(oldObject)) return malformed('oldObject');
  const { name, namespace, userInfo, dryRun } = request as Partial<AdmissionRequest>;
  const old = operation === 'UPDATE' ? (oldObject as Notebook) : undefined;
  return { operation, object, oldObject: old, name, namespace, userInfo, dryRun };
}

function hashOf(notebook: Notebook): string | undefined {
  return checkSpecShape(notebook.spec, () => {}) ? podHash(notebook) : undefined;
}

const HASH_PATH = `/metadata/annotations/${HASH_ANNOTATION.replace('/', '~1')}`;

/** What cannot be hashed passes with no stamp, not even one that it came with: /validate says what is wrong. */
export function stampHash({ object }: AdmissionRequest): Response {
  const { annotations } = object.metadata;
  const hash = hashOf(object);
  if (annotations?.[HASH_ANNOTATION] === hash) return ALLOWED;
  const step = isRecord(annotations)
    ? { op: hash ? 'add' : 'remove', path: HASH_PATH, value: hash }
    : { op: 'add', path: '/metadata/annotations', value: { [HASH_ANNOTATION]: hash } };
  return { allowed: true, patchType: 'JSONPatch', patch: btoa(JSON.stringify([step])) };
}

export const MAX_DENIALS = 100;
/** The API server cuts every warning short once they pass 4,096 characters together. */
const MAX_WARNINGS = 15;

function causesOf(findings: Finding[], limit: number): { field: string; message: string }[] {
  const causes = findings.slice(0, limit).map(({ path, message }) => ({ field: fieldOf(path), message }));
  if (findings.length > limit) causes.push({ field: 'spec', message: `and ${findings.length - limit} more` });
  return causes;
}

const lineOf = ({ field, message }: { field: string; message: string }): string => `${field}: ${message}`;

/** kubectl prints the causes and other clients the message, so both hold every finding. */
export function verdictResponse({ object }: AdmissionRequest, { denials, warnings }: Verdict): Response {
  if (denials.length === 0) {
    return warnings.length === 0 ? ALLOWED : { allowed: true, warnings: causesOf(warnings, MAX_WARNINGS).map(lineOf) };
  }
  const causes = causesOf(denials, MAX_DENIALS);
  const { name } = object.metadata;
  const details = {
    name: typeof name === 'string' ? name : undefined,
    group: NOTEBOOKS.apiVersion.split('/')[0],
    kind: NOTEBOOKS.kind,
    causes: causes.map((cause) => ({ reason: 'FieldValueInvalid', ...cause })),
  };
  return { allowed: false, status: { code: 422, reason: 'Invalid', message: causes.map(lineOf).join('; '), details } };
}
