// A cluster admin's rules, applied to one request.
import { isDeepStrictEqual } from 'node:util';
import type { V1PodSpec } from '@kubernetes/client-node';
import { toCel } from '../../kube/cel.ts';
import { childMetadata } from '../../notebook/children.ts';
import { type Path, valueAt } from '../../notebook/findings.ts';
import { HASH_ANNOTATION } from '../../notebook/names.ts';
import { LAST_APPLIED_ANNOTATION } from '../../notebook/rules/last-applied.ts';
import type { Notebook } from '../../notebook/schema.ts';
import type { AdmissionRequest, Verdict } from '../admit.ts';
import { type Expression, ExpressionError, type Variables } from './expression.ts';

/** For all rules together. Real rules take microseconds, so only nested loops over long lists come near it. */
export const TIME_LIMIT_MS = 1000;

export interface Rule {
  name: string;
  expression: Expression;
  message: string;
  action: 'deny' | 'warn';
  path: Path;
  namespaces?: string[];
}

export interface Subject {
  request: AdmissionRequest;
  /** Undefined if the spec cannot be rendered. Such a notebook gets no Pod, so rules on the Pod are left out. */
  podSpec: () => V1PodSpec | undefined;
  oldPodSpec: () => V1PodSpec | undefined;
}

/** What an update must change to be judged. kubectl and /mutate rewrite these two annotations on any edit. */
function judgedPart({ metadata, spec }: Notebook): object {
  return { spec, annotations: { ...metadata.annotations, [LAST_APPLIED_ANNOTATION]: '', [HASH_ANNOTATION]: '' } };
}

function podOf(notebook: Notebook, spec: V1PodSpec | undefined): object | undefined {
  return spec && { apiVersion: 'v1', kind: 'Pod', metadata: childMetadata(notebook), spec };
}

/** Amounts are strings in a stored Pod, so `quantity()` takes a GPU count however the notebook wrote it. */
function celPod(pod: object | undefined): unknown {
  const asText = (key: string, value: unknown): unknown =>
    (key === 'requests' || key === 'limits') && typeof value === 'object' && value !== null
      ? Object.fromEntries(Object.entries(value).map(([name, amount]) => [name, String(amount)]))
      : value;
  return toCel(pod && JSON.parse(JSON.stringify(pod, asText)));
}

/** Whether the update leaves alone all that the rule reads. One on the user or the old object is about the update. */
function isUntouched({ expression }: Rule, { request, podSpec, oldPodSpec }: Subject): boolean {
  const { object, oldObject } = request;
  if (!oldObject || expression.reads.length === 0) return false;
  const now = { object, pod: podOf(object, podSpec()) };
  const before = { object: oldObject, pod: podOf(oldObject, oldPodSpec()) };
  return expression.reads.every(
    (path) => Object.hasOwn(now, path[0] ?? '') && isDeepStrictEqual(valueAt(now, path), valueAt(before, path)),
  );
}

export class Policy {
  readonly rules: Rule[];
  readonly #read: Set<string | undefined>;

  constructor(rules: Rule[]) {
    this.rules = rules;
    this.#read = new Set(rules.flatMap(({ expression }) => expression.reads.map(([variable]) => variable)));
  }

  /** Adds its findings to the verdict. */
  judge(subject: Subject, verdict: Verdict): void {
    const { object, oldObject, namespace = object.metadata.namespace ?? '' } = subject.request;
    if (oldObject && isDeepStrictEqual(judgedPart(object), judgedPart(oldObject))) return;
    const variables = this.#variables(subject);
    const deadline = performance.now() + TIME_LIMIT_MS;

    for (const rule of this.rules) {
      if (rule.namespaces && !rule.namespaces.includes(namespace)) continue;
      if (!variables.pod && rule.expression.reads.some(([variable]) => variable === 'pod')) continue;
      let { action, message } = rule;
      try {
        if (rule.expression.holds(variables, deadline)) continue;
      } catch (error) {
        if (!(error instanceof ExpressionError)) throw error;
        action = 'deny';
        message = `the rule could not be evaluated, so ask the cluster's admin: ${error.message}`;
      }
      if (action === 'deny' && isUntouched(rule, subject)) action = 'warn';
      const finding = { path: rule.path, message: `${message} (policy ${rule.name})` };
      verdict[action === 'deny' ? 'denials' : 'warnings'].push(finding);
    }
  }

  /** Converts only those that some rule reads. */
  #variables({ request: { object, oldObject, ...request }, podSpec }: Subject): Variables {
    const ifRead = (name: keyof Variables, convert: () => unknown): unknown =>
      this.#read.has(name) ? convert() : null;
    return {
      object: ifRead('object', () => toCel(object)),
      oldObject: ifRead('oldObject', () => toCel(oldObject)),
      request: ifRead('request', () => toCel(request)),
      pod: ifRead('pod', () => celPod(podOf(object, podSpec()))),
    };
  }
}
