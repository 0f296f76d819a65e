import type { Viewed } from '../kube/cache.ts';
import type { KubeClient } from '../kube/client.ts';
import { type KubeObject, keyOf, type Ref } from '../kube/resources.ts';
import { isPending, type Outcome } from './plan.ts';
import type { Context } from './reconcile.ts';
import { CHILD_KINDS, CHILDREN, childrenFrom, notebookKind } from './views.ts';

export interface SweepResult {
  notebooks: number;
  pending: number;
  /** How many of the pending ones another try may help. */
  unfinished: number;
}

/** Within Knative's default request time-out of five minutes. */
const DEADLINE_MS = 240_000;
const WORKERS = 16;

async function listViews<T extends KubeObject, View extends KubeObject>(
  client: KubeClient,
  { resource, view, labelSelector }: Viewed<T, View>,
  namespace: string | undefined,
): Promise<Map<string, View>> {
  const views = new Map<string, View>();
  for await (const { items } of client.pages(resource, { namespace, labelSelector })) {
    for (const item of items) views.set(keyOf(item.metadata), view(item));
  }
  return views;
}

/**
 * Finds the notebooks whose plan is not empty, from one list of each kind, and runs each of those. The lists only choose:
 * they are not one snapshot, and `run` reads for itself. No `namespaces` means all.
 */
export async function sweep(
  { client, settings }: Context,
  namespaces: string[],
  run: (notebook: Ref) => Promise<Outcome>,
): Promise<SweepResult> {
  const deadline = AbortSignal.timeout(DEADLINE_MS);
  const lister = client.until(deadline);
  const pending: Ref[] = [];
  let notebooks = 0;
  for (const namespace of namespaces.length > 0 ? namespaces : [undefined]) {
    const [listed, ...children] = await Promise.all([
      listViews(lister, notebookKind(settings), namespace),
      ...CHILD_KINDS.map((kind) => listViews(lister, CHILDREN[kind], namespace)),
    ]);
    notebooks += listed.size;
    for (const notebook of listed.values()) {
      const found = childrenFrom(notebook.metadata, (kind, ref) =>
        children[CHILD_KINDS.indexOf(kind)]?.get(keyOf(ref)),
      );
      if (isPending(notebook, found, settings, Date.now())) pending.push(notebook.metadata);
    }
  }

  let unfinished = 0;
  const remaining = pending.values();
  const work = async (): Promise<void> => {
    for (const notebook of remaining) {
      const outcome = deadline.aborted ? undefined : await run(notebook).catch(() => undefined);
      if (!outcome || outcome.retryHelps) unfinished++;
    }
  };
  await Promise.all(Array.from({ length: WORKERS }, work));
  return { notebooks, pending: pending.length, unfinished };
}
