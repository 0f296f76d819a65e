import type { Logger } from 'pino';
import { Cache, type CacheOptions } from '../../kube/cache.ts';
import type { KubeClient } from '../../kube/client.ts';
import { messageOf } from '../../kube/errors.ts';
import { keyOf, type Ref } from '../../kube/resources.ts';
import type { Settings } from '../../notebook/settings.ts';
import { type Context, reconcile } from '../reconcile.ts';
import { CHILD_KINDS, CHILDREN, type NotebookView, notebookKind, notebookNameOf } from '../views.ts';
import { KeyedQueue, type Urgency } from './queue.ts';

export type WatchScope = Omit<CacheOptions, 'onError'>;

/** Enough to hide the round trips to a distant API server, and few enough to stay within its fair share. */
const WORKERS = 16;

function isEdit(before: NotebookView | undefined, after: NotebookView | undefined): boolean {
  if (!before || !after) return false;
  return before.metadata.generation !== after.metadata.generation || before.hash !== after.hash;
}

/** Caches notebooks and their children, and names the notebook that each change concerns. */
export function watchNotebooks(
  { client, settings, log }: { client: KubeClient; settings: Settings; log: Logger },
  scope: WatchScope,
  onChange: (notebook: Ref, urgency: Urgency) => void = () => {},
): Cache {
  const cache = new Cache(client, { ...scope, onError: (error) => log.warn(`watch interrupted: ${messageOf(error)}`) });
  cache.watch(notebookKind(settings), (before, after, listed) => {
    const notebook = after ?? before;
    if (notebook) onChange(notebook.metadata, isEdit(before, after) ? 'edit' : listed ? 'backlog' : 'event');
  });
  for (const kind of CHILD_KINDS) {
    cache.watch(CHILDREN[kind], (before, after, listed) => {
      const { namespace, name = '' } = (after ?? before)?.metadata ?? {};
      const notebook = { namespace, name: notebookNameOf(kind, name) };
      // A Pod that has gone is the second half of an edit.
      if (notebook.name) onChange(notebook, listed ? 'backlog' : kind === 'Pod' && !after ? 'edit' : 'event');
    });
  }
  return cache;
}

export interface Reconciler {
  cache: Cache;
  queue: KeyedQueue;
  stop: () => Promise<void>;
}

export function startReconciler(context: Context, scope: WatchScope): Reconciler {
  const queue = new KeyedQueue(async (key) => {
    const [namespace, name = ''] = key.split('/');
    return (await reconcile(cached, { namespace, name })).dueAt;
  }, WORKERS);
  const cache = watchNotebooks(context, scope, (notebook, urgency) => queue.add(keyOf(notebook), urgency));
  const cached = { ...context, cache };
  const stop = async (): Promise<void> => {
    await queue.stop();
    cache.stop();
  };
  return { cache, queue, stop };
}

export function countByPhase(cache: Cache, settings: Settings): Record<string, number> {
  const counts = { Pending: 0, Running: 0, Failed: 0, Suspended: 0 };
  for (const { status } of cache.values(notebookKind(settings))) counts[status?.phase ?? 'Pending']++;
  return counts;
}
