// Traces a field of the rendered Pod back to where the user wrote it.

import type { V1PodSpec } from '@kubernetes/client-node';
import { isRecord } from '../../kube/json.ts';
import { type Path, valueAt } from '../findings.ts';
import type { NotebookSpec } from '../schema.ts';

function identityOf(item: unknown): unknown {
  return isRecord(item) ? (item.mountPath ?? item.containerPort ?? item.name) : undefined;
}

interface Trace {
  path: Path;
  /** How many of the last steps name fields that the user did not write. */
  missing: number;
}

/** Follows `path` through both values. Undefined if it passes a list item that the user did not write. */
function trace(rendered: unknown, written: unknown, path: Path, prefix: Path): Trace | undefined {
  const result: Trace = { path: [...prefix], missing: 0 };
  for (const step of path) {
    rendered = valueAt(rendered, [step]);
    const identity = identityOf(rendered);
    const isMatched = typeof step === 'number' && identity !== undefined && Array.isArray(written);
    const own = isMatched ? (written as unknown[]).findLastIndex((item) => identityOf(item) === identity) : step;
    written = valueAt(written, [own]);
    if (written === undefined && typeof step === 'number') return undefined;
    if (written === undefined) result.missing++;
    result.path.push(own);
  }
  return result;
}

/** The first container is marimo, whose fields are those of the spec itself. */
function traceContainer(pod: V1PodSpec, spec: NotebookSpec, path: Path): Trace | undefined {
  const [list, index, ...rest] = path;
  const container = list === 'containers' && typeof index === 'number' ? pod.containers[index] : undefined;
  if (container && index === 0) return trace(container, spec, rest, ['spec']);
  return container && trace(pod.containers, spec.sidecars, path.slice(1), ['spec', 'sidecars']);
}

/** The path in the notebook, or undefined for a field that we made. */
export function originOf(pod: V1PodSpec, spec: NotebookSpec, path: Path): Path | undefined {
  const patched = trace(pod, spec.podOverrides, path, ['spec', 'podOverrides']);
  const own = traceContainer(pod, spec, path);
  return (own && own.missing < (patched?.missing ?? Infinity) ? own : patched)?.path;
}
