import type { Cache } from '../../kube/cache.ts';
import { keyOf } from '../../kube/resources.ts';
import { type Context, reconcile } from '../reconcile.ts';
import { KeyedQueue } from './queue.ts';
import { type WatchScope, watchNotebooks } from './watch.ts';

/** Enough to hide the round trips to a distant API server, and few enough to stay within its fair share. */
const WORKERS = 16;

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
