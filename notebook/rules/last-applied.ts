// Client-side `kubectl apply` drops nulls from what it sends. Its annotation still shows them.
import { type Path, type Report, valueAt } from '../findings.ts';
import type { Notebook } from '../schema.ts';

export const LAST_APPLIED_ANNOTATION = 'kubectl.kubernetes.io/last-applied-configuration';

/** The manifest that client-side `kubectl apply` last sent, if there is one. */
export function lastApplied({ metadata }: Notebook): unknown {
  try {
    return JSON.parse(metadata.annotations?.[LAST_APPLIED_ANNOTATION] ?? 'null');
  } catch {
    return null;
  }
}

/** That field of the applied spec. Most manifests have no null at all, and are not parsed. */
export function appliedWithNulls(notebook: Notebook, field: string): unknown {
  const mayHaveNull = String(notebook.metadata.annotations?.[LAST_APPLIED_ANNOTATION]).includes('null');
  return mayHaveNull ? valueAt(lastApplied(notebook), ['spec', field]) : undefined;
}

/** Deeper than any field of a Pod. */
const MAX_DEPTH = 16;

export function* nullsIn(value: unknown, path: Path = []): Generator<Path> {
  if (value === null) yield path;
  if (typeof value !== 'object' || value === null || path.length > MAX_DEPTH) return;
  for (const [key, member] of Object.entries(value))
    yield* nullsIn(member, [...path, Array.isArray(value) ? Number(key) : key]);
}

export const NULL_NEEDS_SERVER_SIDE =
  'plain kubectl apply drops this null: to remove the field, use kubectl apply --server-side';

export function warnOfDroppedNulls(notebook: Notebook, warn: Report): void {
  const { podOverrides } = notebook.spec;
  for (const path of nullsIn(podOverrides && (appliedWithNulls(notebook, 'podOverrides') ?? {}))) {
    if (valueAt(podOverrides, path) === undefined) warn(NULL_NEEDS_SERVER_SIDE, 'spec', 'podOverrides', ...path);
  }
}
