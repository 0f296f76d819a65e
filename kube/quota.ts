import type { V1Container, V1PodSpec, V1ResourceQuotaSpec, V1ResourceRequirements } from '@kubernetes/client-node';
import type { KubeClient } from './client.ts';
import type { ApiError } from './errors.ts';
import { NANOS_PER_UNIT, type Nanos, tryQuantity } from './quantity.ts';
import { PODS, type Pod, QUOTAS } from './resources.ts';

/** Amounts by a quota's name for them, such as `limits.cpu`. */
type Usage = Map<string, Nanos>;

const EXCEEDED = /exceeded quota: (\S+), requested: (\S+), used:/;

function usageOf({ requests, limits }: V1ResourceRequirements = {}): Usage {
  const usage: Usage = new Map();
  // A request that is left out equals the limit.
  for (const [name, amount] of Object.entries({ ...limits, ...requests })) {
    usage.set(name, tryQuantity(amount) ?? 0n).set(`requests.${name}`, tryQuantity(amount) ?? 0n);
  }
  for (const [name, amount] of Object.entries(limits ?? {})) usage.set(`limits.${name}`, tryQuantity(amount) ?? 0n);
  return usage;
}

function combine(left: Usage, right: Usage, operation: (a: Nanos, b: Nanos) => Nanos): Usage {
  return new Map([...left, ...[...right].map(([name, b]) => [name, operation(left.get(name) ?? 0n, b)] as const)]);
}

const sum = (left: Usage, right: Usage): Usage => combine(left, right, (a, b) => a + b);
const peak = (left: Usage, right: Usage): Usage => combine(left, right, (a, b) => (a > b ? a : b));

/** What a quota charges: the most that runs at once, where init containers run alone unless they are restartable. */
function podUsage(spec: V1PodSpec): Usage {
  let running: Usage = new Map([
    ['pods', NANOS_PER_UNIT],
    ['count/pods', NANOS_PER_UNIT],
  ]);
  let most: Usage = new Map();
  for (const { resources, restartPolicy } of spec.initContainers ?? []) {
    const withThisOne = sum(running, usageOf(resources));
    if (restartPolicy === 'Always') running = withThisOne;
    most = peak(most, withThisOne);
  }
  for (const { resources } of spec.containers) running = sum(running, usageOf(resources));
  return sum(new Map([...peak(most, running), ...usageOf(spec.resources)]), usageOf({ limits: spec.overhead }));
}

/**
 * A refused Pod does not come back with what admission would add to it, so the current Pod's defaults and injected
 * containers stand in. Where that is wrong it is too high, and the current Pod stays.
 */
function asAdmitted(next: V1PodSpec, current: V1PodSpec): V1PodSpec {
  const merge = (ours: V1Container[] = [], live: V1Container[] = []): V1Container[] => {
    const merged = new Map(live.map((container) => [container.name, container]));
    for (const container of ours) {
      const { limits, requests } = container.resources ?? {};
      const before = merged.get(container.name)?.resources;
      const resources = {
        limits: { ...before?.limits, ...limits },
        requests: { ...before?.requests, ...limits, ...requests },
      };
      merged.set(container.name, { ...container, resources });
    }
    return [...merged.values()];
  };
  return {
    priorityClassName: current.priorityClassName,
    overhead: current.overhead,
    ...next,
    containers: merge(next.containers, current.containers),
    initContainers: merge(next.initContainers, current.initContainers),
  };
}

function isInScope({ scopes = [], scopeSelector }: V1ResourceQuotaSpec, pod: V1PodSpec): boolean {
  const isBestEffort = ![...podUsage(pod).keys()].some((name) => name === 'cpu' || name === 'memory');
  const isTerminating = pod.activeDeadlineSeconds !== undefined;
  const holds: Record<string, boolean> = {
    BestEffort: isBestEffort,
    NotBestEffort: !isBestEffort,
    Terminating: isTerminating,
    NotTerminating: !isTerminating,
    PriorityClass: Boolean(pod.priorityClassName),
    CrossNamespacePodAffinity: /"namespace(s|Selector)":/.test(JSON.stringify(pod.affinity ?? {})),
  };
  return (
    scopes.every((scope) => holds[scope]) &&
    (scopeSelector?.matchExpressions ?? []).every(({ scopeName, operator, values }) => {
      const isListed = values?.includes(pod.priorityClassName ?? '') ?? false;
      return { In: isListed, NotIn: !isListed, DoesNotExist: !holds[scopeName] }[operator] ?? holds[scopeName];
    })
  );
}

/**
 * Whether `refusal` is a quota's, and every quota has room for `next` once the Pod of that name is gone. The refusal
 * names only the first quota that was exceeded, so all are read.
 */
export async function fitsOnceReplaced(client: KubeClient, next: Pod, refusal: ApiError): Promise<boolean> {
  const [, exceeded, requested] = EXCEEDED.exec(refusal.status.message ?? '') ?? [];
  if (!requested || !next.spec) return false;
  const { namespace } = next.metadata;
  const [live, quotas] = await Promise.all([client.get(PODS, next.metadata), client.list(QUOTAS, { namespace })]);
  const current = live?.spec;
  if (!current) return true;

  const admitted = asAdmitted(next.spec, current);
  const pairs = requested.split(',').map((pair) => pair.split('='));
  const exact: Usage = new Map(pairs.map(([name = '', amount]) => [name, tryQuantity(amount) ?? 0n]));
  const estimated: Usage = new Map([...podUsage(admitted), ...exact]);

  return quotas.every(({ metadata, spec = {}, status }) => {
    // The quota that refused has named all that it lacks.
    const needed = metadata.name === exceeded ? exact : isInScope(spec, admitted) ? estimated : undefined;
    const freed = isInScope(spec, current) ? podUsage(current) : undefined;
    return Object.entries(status?.hard ?? {}).every(([name, hard]) => {
      const need = needed?.get(name);
      const others = (tryQuantity(status?.used?.[name]) ?? 0n) - (freed?.get(name) ?? 0n);
      return !need || (others > 0n ? others : 0n) + need <= (tryQuantity(hard) ?? 0n);
    });
  });
}
