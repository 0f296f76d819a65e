import type { Status } from './errors.ts';
import type { KubeObject } from './resources.ts';

export type WatchEvent<T> =
  { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: T } | { type: 'ERROR'; object: Status };

export class WatchDecodeError extends Error {}

const NEWLINE = 0x0a;
const OBJECT_EVENTS = new Set<unknown>(['ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK']);
/** An object is at most 3 MiB, and JSON may spell one byte with six. */
const MAX_LINE_BYTES = 20 * 2 ** 20;

function decode<T>(line: Buffer): WatchEvent<T> {
  let event: { type?: unknown; object?: Partial<KubeObject> } | null;
  try {
    event = JSON.parse(line.toString()) as typeof event;
  } catch {
    throw new WatchDecodeError('a watch line is not JSON');
  }
  const isComplete = OBJECT_EVENTS.has(event?.type)
    ? typeof event?.object?.metadata?.resourceVersion === 'string'
    : event?.type === 'ERROR' && event.object;
  if (!isComplete) throw new WatchDecodeError('a watch line is not an event');
  return event as WatchEvent<T>;
}

/** Turns a watch's bytes into events. Chunks may end anywhere, so bytes become text only as a whole line. */
export class WatchDecoder<T> {
  #partial: Buffer[] = [];
  #partialBytes = 0;

  *push(chunk: Buffer): Generator<WatchEvent<T>> {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end !== -1; end = chunk.indexOf(NEWLINE, start)) {
      const tail = chunk.subarray(start, end);
      const line = this.#partial.length > 0 ? Buffer.concat([...this.#partial, tail]) : tail;
      this.#partial = [];
      this.#partialBytes = 0;
      start = end + 1;
      if (line.length > 0) yield decode(line);
    }
    if (start === chunk.length) return;
    this.#partial.push(chunk.subarray(start));
    this.#partialBytes += chunk.length - start;
    if (this.#partialBytes > MAX_LINE_BYTES) throw new WatchDecodeError('a watch line is longer than any object');
  }
}
