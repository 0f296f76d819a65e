import type { V1PodSpec, V1ResourceRequirements } from '@kubernetes/client-node';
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
function podUsage(spec: V1PodSpec | undefined): Usage {
  let running: Usage = new Map([
    ['pods', NANOS_PER_UNIT],
    ['count/pods', NANOS_PER_UNIT],
  ]);
  let most: Usage = new Map();
  for (const { resources, restartPolicy } of spec?.initContainers ?? []) {
    const withThisOne = sum(running, usageOf(resources));
    if (restartPolicy === 'Always') running = withThisOne;
    most = peak(most, withThisOne);
  }
  for (const { resources } of spec?.containers ?? []) running = sum(running, usageOf(resources));
  return sum(new Map([...peak(most, running), ...usageOf(spec?.resources)]), usageOf({ limits: spec?.overhead }));
}

/**
 * Whether `refusal` is a quota's, and every quota has room for `next` once the Pod of that name is gone. The refusal
 * names only the first quota that was exceeded, so all are read.
 */
export async function fitsOnceReplaced(client: KubeClient, next: Pod, refusal: ApiError): Promise<boolean> {
  const [, exceeded, requested] = EXCEEDED.exec(refusal.status.message ?? '') ?? [];
  if (!requested) return false;
  const { namespace } = next.metadata;
  const [current, quotas] = await Promise.all([client.get(PODS, next.metadata), client.list(QUOTAS, { namespace })]);

  const needed = podUsage(next.spec);
  // The refusal's own figures include a LimitRange's defaults and injected containers.
  for (const [name = '', amount] of requested.split(',').map((pair) => pair.split('='))) {
    needed.set(name, tryQuantity(amount) ?? 0n);
  }
  const freed = podUsage(current?.spec);
  const priority = next.spec?.priorityClassName;
  const changesScope = priority !== undefined && priority !== current?.spec?.priorityClassName;

  return quotas.every(({ metadata, spec, status }) => {
    const isScoped = Boolean(spec?.scopes?.length || spec?.scopeSelector);
    if (isScoped && metadata.name !== exceeded) return true;
    if (isScoped && changesScope) return false;
    return Object.entries(status?.hard ?? {}).every(([name, hard]) => {
      const others = (tryQuantity(status?.used?.[name]) ?? 0n) - (freed.get(name) ?? 0n);
      const need = needed.get(name);
      return !need || (others > 0n ? others : 0n) + need <= (tryQuantity(hard) ?? 0n);
    });
  });
}
