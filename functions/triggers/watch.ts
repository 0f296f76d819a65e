import { Cache, type CacheOptions } from '../../kube/cache.ts';
import { messageOf } from '../../kube/errors.ts';
import type { Ref } from '../../kube/resources.ts';
import type { Settings } from '../../notebook/settings.ts';
import type { Context } from '../reconcile.ts';
import { CHILD_KINDS, CHILDREN, type NotebookView, notebookKind, notebookNameOf } from '../views.ts';
import type { Urgency } from './queue.ts';

export type WatchScope = Omit<CacheOptions, 'onError'>;

function isEdit(before: NotebookView | undefined, after: NotebookView | undefined): boolean {
  if (!before || !after) return false;
  return before.metadata.generation !== after.metadata.generation || before.hash !== after.hash;
}

/** Caches notebooks and their children, and names the notebook that each change concerns. */
export function watchNotebooks(
  { client, settings, log }: Context,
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

export function countByPhase(cache: Cache, settings: Settings): Record<string, number> {
  const counts = { Pending: 0, Running: 0, Failed: 0, Suspended: 0 };
  for (const { status } of cache.values(notebookKind(settings))) counts[status?.phase ?? 'Pending']++;
  return counts;
}
