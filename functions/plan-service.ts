import { desiredService } from '../notebook/children.ts';
import { mayCreate, mend } from './ownership.ts';
import type { ChildStep, Situation } from './steps.ts';
import { routingOf } from './views.ts';

const kind = 'Service';

/** Updated in place, so that it keeps its cluster IP. */
export function planService(situation: Situation): ChildStep | undefined {
  const { notebook } = situation;
  const service = situation.own[kind];
  if (!service)
    return mayCreate(situation, kind) ? { action: 'create', kind, object: desiredService(notebook) } : undefined;

  const wanted = notebook.problem ? undefined : desiredService(notebook).spec;
  if (!wanted || routingOf(wanted) === service.routing) return mend(situation, kind, service);
  const selector = { ...Object.fromEntries(service.extraSelectors.map((key) => [key, null])), ...wanted.selector };
  // Going back to ClusterIP, the API server drops the other types' fields itself, except these two.
  const spec = { ...wanted, selector, externalName: null, loadBalancerSourceRanges: null };
  return mend(situation, kind, service, { spec });
}
