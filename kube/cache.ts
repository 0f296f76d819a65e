import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeClient } from './client.ts';
import { messageOf } from './errors.ts';
import type { KubeObject, Ref, Resource } from './resources.ts';
import { Store, type StoreOptions } from './store.ts';
import { watch } from './watch.ts';

/** The first full list has not arrived, so nothing is known: this never means "not found". */
export class NotSyncedError extends Error {}
/** Nothing watches that kind, or that namespace. */
export class NotCachedError extends Error {}

/** A resource, and what is kept of each of its objects. */
export interface Viewed<T extends KubeObject, View extends KubeObject> {
  resource: Resource<T>;
  view: (object: T) => View;
  labelSelector?: string;
}

export interface CacheOptions {
  /** Empty means every namespace. */
  namespaces: string[];
  onError: (error: unknown) => void;
  syncTimeoutMs?: number;
  watchSeconds?: number;
}

const SYNC_TIMEOUT_MS = 30_000;
const EVERY_NAMESPACE = '';

type AnyStore = Store<KubeObject, KubeObject>;

/** Objects of several kinds, kept current by one watch for each kind and namespace. */
export class Cache {
  readonly #client: KubeClient;
  readonly #options: CacheOptions;
  readonly #stores = new Map<Resource, Map<string, AnyStore>>();
  readonly #stopped = new AbortController();

  constructor(client: KubeClient, options: CacheOptions) {
    this.#client = client;
    this.#options = options;
  }

  watch<T extends KubeObject, View extends KubeObject>(
    { resource, view, labelSelector }: Viewed<T, View>,
    onChange: StoreOptions<T, View>['onChange'],
  ): void {
    const { namespaces, onError, watchSeconds } = this.#options;
    const stores = new Map<string, AnyStore>();
    this.#stores.set(resource, stores);
    for (const namespace of namespaces.length > 0 ? namespaces : [EVERY_NAMESPACE]) {
      const store = new Store({ view, onChange, onError });
      stores.set(namespace, store as unknown as AnyStore);
      // A signal of its own for each watch, since Node warns of more than ten listeners on one.
      const signal = AbortSignal.any([this.#stopped.signal]);
      const selection = { namespace: namespace || undefined, labelSelector };
      void watch(this.#client, resource, store, { ...selection, signal, seconds: watchSeconds });
    }
  }

  /** Waits for the kind's first full list. */
  async get<T extends KubeObject, View extends KubeObject>(kind: Viewed<T, View>, ref: Ref): Promise<View | undefined> {
    const store = this.#store(kind, ref);
    if (!store.isSynced) {
      const waited = new AbortController();
      const timeout = sleep(this.#options.syncTimeoutMs ?? SYNC_TIMEOUT_MS, undefined, { signal: waited.signal });
      await Promise.race([store.synced, timeout]);
      waited.abort();
    }
    return this.peek(kind, ref);
  }

  /** As `get`, but fails at once before the first full list. */
  peek<T extends KubeObject, View extends KubeObject>(kind: Viewed<T, View>, ref: Ref): View | undefined {
    const store = this.#store(kind, ref);
    if (!store.isSynced) throw new NotSyncedError(`timed out waiting for the list of ${kind.resource.plural}`);
    return store.get(ref);
  }

  /** What has been listed so far. Ask `whyNotCurrent` first if it must be everything. */
  *values<T extends KubeObject, View extends KubeObject>({ resource }: Viewed<T, View>): Generator<View> {
    for (const store of this.#stores.get(resource)?.values() ?? []) yield* store.values() as Iterable<View>;
  }

  /** Makes an object that the caller wrote or read, and has acted on, readable before the watch brings it. */
  remember<T extends KubeObject, View extends KubeObject>(kind: Viewed<T, View>, written: View): void {
    this.#store(kind, written.metadata).remember(written);
  }

  whyNotCurrent(): string | undefined {
    for (const [{ plural }, stores] of this.#stores) {
      for (const { error, isSynced } of stores.values()) {
        if (error) return `cannot watch ${plural}: ${messageOf(error)}`;
        if (!isSynced) return `still listing ${plural}`;
      }
    }
    return undefined;
  }

  stop(): void {
    this.#stopped.abort();
  }

  #store<T extends KubeObject, View extends KubeObject>({ resource }: Viewed<T, View>, ref: Ref): Store<T, View> {
    const stores = this.#stores.get(resource);
    const store = stores?.get(EVERY_NAMESPACE) ?? stores?.get(ref.namespace ?? EVERY_NAMESPACE);
    if (!store) throw new NotCachedError(`${resource.plural} in ${ref.namespace} are not cached`);
    return store as unknown as Store<T, View>;
  }
}
