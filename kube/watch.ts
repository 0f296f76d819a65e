import { setTimeout as sleep } from 'node:timers/promises';
import { backOffMs } from './back-off.ts';
import type { KubeClient, Page, Selection } from './client.ts';
import { ApiError, hasCode } from './errors.ts';
import { collectionPath, type KubeObject, type Resource } from './resources.ts';
import { queryOf } from './transport.ts';
import { WatchDecoder } from './watch-decoder.ts';

/** Where a watch delivers what it sees. */
export interface WatchSink<T> {
  /** Takes in a whole list, or nothing of it if a page fails. Resolves with the list's version. */
  replace(pages: AsyncIterable<Page<T>>): Promise<string>;
  update(type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK', object: T): void;
  /** Called with the error when the watch breaks, and with none when it runs. */
  report(error?: unknown): void;
}

export interface WatchOptions extends Selection {
  signal: AbortSignal;
  /** The API server ends each watch after about this long. One that stays silent for longer has stalled. */
  seconds?: number;
}

type State = { name: 'listing' } | { name: 'watching'; version: string };

const WATCH_SECONDS = 45;
const MAX_BACK_OFF_MS = 15_000;
/** A watch that ends sooner counts as a failure, so that one which is closed at once cannot spin. */
const HEALTHY_MS = 1000;

/** 410: the version is too old. 504 with this cause: it is too new, as after a restore of etcd. */
function needsRelist(error: unknown): boolean {
  if (!hasCode(error, 504)) return hasCode(error, 410);
  return error.status.details?.causes?.some(({ reason }) => reason === 'ResourceVersionTooLarge') ?? false;
}

/** Lists, then watches, through any failure, until the signal ends it. */
export async function watch<T extends KubeObject>(
  client: KubeClient,
  resource: Resource<T>,
  sink: WatchSink<T>,
  { signal, seconds = WATCH_SECONDS, ...selection }: WatchOptions,
): Promise<void> {
  const path = collectionPath(resource, selection.namespace);

  async function follow(position: { version: string }): Promise<void> {
    const timeoutSeconds = Math.round(seconds * (1 + Math.random() / 4));
    const query = queryOf({
      watch: 'true',
      allowWatchBookmarks: 'true',
      labelSelector: selection.labelSelector,
      fieldSelector: selection.fieldSelector,
      resourceVersion: position.version,
      timeoutSeconds: String(timeoutSeconds),
    });
    const stream = await client.transport.open({
      method: 'GET',
      path,
      query,
      signal,
      silenceMs: timeoutSeconds * 1250,
    });
    sink.report();
    const decoder = new WatchDecoder<T>();
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      for (const event of decoder.push(chunk)) {
        if (event.type === 'ERROR') throw new ApiError(`watch ${path}`, event.object.code ?? 500, event.object);
        sink.update(event.type, event.object);
        position.version = event.object.metadata.resourceVersion ?? position.version;
      }
    }
  }

  let state: State = { name: 'listing' };
  let failures = 0;
  while (!signal.aborted) {
    let watchedFrom = Number.POSITIVE_INFINITY;
    try {
      if (state.name === 'listing') {
        state = { name: 'watching', version: await sink.replace(client.until(signal).pages(resource, selection)) };
      }
      watchedFrom = Date.now();
      await follow(state);
    } catch (error) {
      if (signal.aborted) return;
      if (needsRelist(error)) state = { name: 'listing' };
      sink.report(error);
    }
    failures = Date.now() - watchedFrom >= HEALTHY_MS ? 0 : failures + 1;
    if (failures > 0) await sleep(backOffMs(failures, MAX_BACK_OFF_MS), undefined, { signal }).catch(() => {});
  }
}
