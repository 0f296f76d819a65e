/**
 * One run at a time for each key. Calls that arrive during a run, which may have read too early for them, share one
 * follow-up. Nothing is kept once a key is idle.
 */
export class Coalescer<T> {
  readonly #active = new Map<string, { current: Promise<T>; followUp?: Promise<T> }>();

  run(key: string, work: () => Promise<T>): Promise<T> {
    const active = this.#active.get(key);
    if (!active) return this.#start(key, work);
    const start = (): Promise<T> => this.#start(key, work);
    active.followUp ??= active.current.then(start, start);
    return active.followUp;
  }

  #start(key: string, work: () => Promise<T>): Promise<T> {
    const current = work().finally(() => {
      if (!this.#active.get(key)?.followUp) this.#active.delete(key);
    });
    this.#active.set(key, { current });
    return current;
  }
}
