import type { Page } from './client.ts';
import { type KubeObject, keyOf, type Ref } from './resources.ts';
import type { WatchSink } from './watch.ts';

export interface StoreOptions<T, View> {
  /** Reduces an object to what is kept of it. */
  view: (object: T) => View;
  /** Not called for the echo of a write that was remembered. `listed` is true for what a list brought. */
  onChange: (before: View | undefined, after: View | undefined, listed: boolean) => void;
  onError: (error: unknown) => void;
}

/** Within one resource, versions are integers that only grow. */
function versionOf({ metadata }: { metadata: { resourceVersion?: string } }): bigint {
  return BigInt(metadata.resourceVersion ?? 0);
}

/** What one watch has seen, overlaid with our own writes until the watch catches up with them. */
export class Store<T extends KubeObject, View extends KubeObject> implements WatchSink<T> {
  isSynced = false;
  /** Why the watch is down, if it is. */
  error: unknown;
  readonly synced: Promise<void>;
  readonly #options: StoreOptions<T, View>;
  #markSynced = (): void => {};
  #seen = new Map<string, View>();
  #version = 0n;
  readonly #written = new Map<string, View>();

  constructor(options: StoreOptions<T, View>) {
    this.#options = options;
    this.synced = new Promise((resolve) => {
      this.#markSynced = resolve;
    });
  }

  get(ref: Ref): View | undefined {
    const key = keyOf(ref);
    return this.#written.get(key) ?? this.#seen.get(key);
  }

  values(): Iterable<View> {
    return this.#seen.values();
  }

  /** A version that the watch has passed counts only if it is the one that the watch holds: it may be deleted by now. */
  remember(written: View): void {
    const key = keyOf(written.metadata);
    if (versionOf(written) > this.#version) this.#written.set(key, written);
    else if (this.#seen.get(key)?.metadata.resourceVersion === written.metadata.resourceVersion)
      this.#seen.set(key, written);
  }

  async replace(pages: AsyncIterable<Page<T>>): Promise<string> {
    const listed = new Map<string, View>();
    let version = '';
    for await (const page of pages) {
      version = page.metadata.resourceVersion;
      for (const object of page.items) listed.set(keyOf(object.metadata), this.#options.view(object));
    }
    const previous = new Map([...this.#seen, ...this.#written]);
    this.#seen = listed;
    this.#written.clear();
    this.#version = BigInt(version);
    this.isSynced = true;
    this.#markSynced();

    for (const [key, after] of listed) {
      const before = previous.get(key);
      if (before?.metadata.resourceVersion !== after.metadata.resourceVersion)
        this.#options.onChange(before, after, true);
    }
    for (const [key, before] of previous) if (!listed.has(key)) this.#options.onChange(before, undefined, true);
    return version;
  }

  update(type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK', object: T): void {
    this.#version = versionOf(object);
    if (type === 'BOOKMARK') return this.#dropUnechoedWrites();

    const key = keyOf(object.metadata);
    const before = this.#seen.get(key);
    const written = this.#written.get(key);
    const writtenVersion = written ? versionOf(written) : -1n;
    if (writtenVersion <= this.#version) this.#written.delete(key);

    const isEcho = writtenVersion === this.#version && type !== 'DELETED';
    const after = type === 'DELETED' ? undefined : isEcho ? written : this.#options.view(object);
    if (after) this.#seen.set(key, after);
    else this.#seen.delete(key);
    if (!isEcho) this.#options.onChange(before, after, false);
  }

  report(error?: unknown): void {
    this.error = error;
    if (error) this.#options.onError(error);
  }

  /** The watch never shows a write whose object falls outside its selector. */
  #dropUnechoedWrites(): void {
    for (const [key, written] of this.#written) if (versionOf(written) <= this.#version) this.#written.delete(key);
  }
}
