import { backOffMs } from '../../kube/back-off.ts';

/** Most urgent first: a user's edit, anything else that has just happened, and what a list or a timer brought up. */
const URGENCIES = ['edit', 'event', 'backlog'] as const;
export type Urgency = (typeof URGENCIES)[number];

/** Resolves with the time at which to run the key again, if any. A rejection runs it again after a back-off. */
export type Work = (key: string) => Promise<number | undefined>;

const MAX_BACK_OFF_MS = 60_000;
/** While an edit runs, other work gets this share of the workers, which shortens the API server's queue for it. */
const SHARE_BESIDE_EDIT = 1 / 4;

const moreUrgent = (a: Urgency, b: Urgency = a): Urgency => (URGENCIES.indexOf(a) < URGENCIES.indexOf(b) ? a : b);

/** Runs each key once however often it is added, never twice at a time, and again if it is added while it runs. */
export class KeyedQueue {
  readonly #work: Work;
  readonly #workers: number;
  readonly #lanes: Record<Urgency, Set<string>> = { edit: new Set(), event: new Set(), backlog: new Set() };
  /** Every key that is to run, those included that wait for their present run to end. */
  readonly #wanted = new Map<string, Urgency>();
  readonly #running = new Map<string, Promise<void>>();
  readonly #timers = new Map<string, NodeJS.Timeout>();
  readonly #failures = new Map<string, number>();
  #runningEdits = 0;
  #isStopped = false;

  constructor(work: Work, workers: number) {
    this.#work = work;
    this.#workers = workers;
  }

  get depth(): number {
    return this.#wanted.size;
  }

  add(key: string, urgency: Urgency): void {
    const before = this.#wanted.get(key);
    const lane = moreUrgent(urgency, before);
    if (lane === before) return;
    this.#wanted.set(key, lane);
    if (this.#running.has(key)) return;
    if (before) this.#lanes[before].delete(key);
    this.#lanes[lane].add(key);
    this.#dispatch();
  }

  /** Starts nothing more, and resolves when what runs has ended. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    await Promise.all(this.#running.values());
    for (const timer of this.#timers.values()) clearTimeout(timer);
  }

  #hasRoom(urgency: Urgency): boolean {
    if (urgency === 'edit') return this.#runningEdits < this.#workers;
    const share = this.#runningEdits > 0 ? SHARE_BESIDE_EDIT : 1;
    return this.#running.size - this.#runningEdits < this.#workers * share;
  }

  #dispatch(): void {
    for (const urgency of URGENCIES) {
      for (const key of this.#lanes[urgency]) {
        if (this.#isStopped || !this.#hasRoom(urgency)) break;
        this.#lanes[urgency].delete(key);
        this.#wanted.delete(key);
        this.#running.set(key, this.#run(key, urgency));
      }
    }
  }

  async #run(key: string, urgency: Urgency): Promise<void> {
    const edits = urgency === 'edit' ? 1 : 0;
    this.#runningEdits += edits;
    clearTimeout(this.#timers.get(key));
    this.#timers.delete(key);

    let delay: number | undefined;
    try {
      const dueAt = await Promise.resolve(key).then(this.#work);
      delay = dueAt === undefined ? undefined : Math.max(dueAt - Date.now(), 0);
      this.#failures.delete(key);
    } catch {
      const failures = (this.#failures.get(key) ?? 0) + 1;
      this.#failures.set(key, failures);
      delay = backOffMs(failures, MAX_BACK_OFF_MS);
    }
    if (delay !== undefined)
      this.#timers.set(
        key,
        setTimeout(() => this.add(key, 'backlog'), Math.min(delay, 2 ** 31 - 1)),
      );

    this.#runningEdits -= edits;
    this.#running.delete(key);
    const again = this.#wanted.get(key);
    if (again) this.#lanes[again].add(key);
    this.#dispatch();
  }
}
