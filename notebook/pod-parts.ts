// What the Pod's containers have in common.

import type {
  V1Container,
  V1EnvVar,
  V1ResourceRequirements,
  V1SecurityContext,
  V1Volume,
} from '@kubernetes/client-node';
import { isRecord } from '../kube/json.ts';
import { DATA_VOLUME, MARIMO_CONTAINER, NOTEBOOK_DIR } from './names.ts';
import type { NotebookSpec } from './schema.ts';
import type { Settings } from './settings.ts';

/** A container, and the volumes that it brings into the Pod. */
export interface Part {
  container: V1Container;
  volumes: V1Volume[];
}

export const DATA_MOUNT = { name: DATA_VOLUME, mountPath: NOTEBOOK_DIR };

/** For a command, an argument or an env value: the kubelet expands `$(VAR)` there, and reads `$$` as `$`. */
export function literal(text: string): string {
  return text.replaceAll('$', '$$$$');
}

export function shell(script: string, name: string): string[] {
  return ['sh', '-c', script, name];
}

/** The hash does not tell empty from absent, so the Pod must not either. */
export function unlessEmpty<T extends object>(value: T | undefined): T | undefined {
  return value && Object.keys(value).length > 0 ? value : undefined;
}

/** The client's types have only strings for quantities. The API server takes numbers too. */
export function envOf(env: NotebookSpec['env']): V1EnvVar[] | undefined {
  return unlessEmpty(env) as V1EnvVar[] | undefined;
}

export function resourcesOf(resources: NotebookSpec['resources']): V1ResourceRequirements | undefined {
  return unlessEmpty(Object.fromEntries(Object.entries(resources ?? {}).filter(([, part]) => unlessEmpty(part))));
}

/** The marimo container's own setting in podOverrides, or else the Pod's. Null takes our default away. */
function overridden({ podOverrides }: NotebookSpec, field: string): unknown {
  const containers: unknown[] = Array.isArray(podOverrides?.containers) ? podOverrides.containers : [];
  const marimo = containers.find((container) => isRecord(container) && container.name === MARIMO_CONTAINER);
  return [marimo, podOverrides]
    .map((owner) => (isRecord(owner) && isRecord(owner.securityContext) ? owner.securityContext[field] : undefined))
    .find((value) => value !== undefined);
}

/**
 * Set on each of our containers and not on the Pod, so that sidecars keep their image's user. It meets the restricted
 * profile, unless podOverrides asks for root, which then keeps its usual capabilities.
 */
export function ourSecurityContext(spec: NotebookSpec, { notebookUid }: Settings): V1SecurityContext {
  const id = (field: string, fallback: number | undefined): number | undefined => {
    const value = overridden(spec, field);
    return value === undefined ? fallback : typeof value === 'number' ? value : undefined;
  };
  const runAsUser = id('runAsUser', notebookUid);
  const isRoot = runAsUser === 0;
  const mayBeRoot = isRoot || overridden(spec, 'runAsNonRoot') === false;
  return {
    runAsUser,
    runAsGroup: id('runAsGroup', notebookUid && runAsUser),
    runAsNonRoot: mayBeRoot ? undefined : true,
    // The API server refuses the two together.
    allowPrivilegeEscalation: overridden(spec, 'privileged') ? undefined : false,
    capabilities: isRoot ? undefined : { drop: ['ALL'] },
  };
}

/** The request and the limit, where marimo has neither. */
const INIT_AMOUNTS = { cpu: ['10m', '500m'], memory: ['32Mi', '256Mi'], 'ephemeral-storage': [] };

/**
 * A quota charges a Pod the larger of its init containers' and its containers' amounts. So where marimo has an amount, an
 * init container takes the same: it costs nothing, fits the same LimitRange and keeps the QoS class.
 */
export function initResources({ resources }: NotebookSpec): V1ResourceRequirements {
  const requests: Record<string, string> = {};
  const limits: Record<string, string> = {};
  for (const [name, fallback] of Object.entries(INIT_AMOUNTS)) {
    const own = [resources?.requests?.[name], resources?.limits?.[name]];
    const [request, limit] = own.some((amount) => amount !== undefined) ? own : fallback;
    if (request !== undefined) requests[name] = String(request);
    if (limit !== undefined) limits[name] = String(limit);
  }
  return { requests, limits };
}
