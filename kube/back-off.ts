const FIRST_MS = 500;

/** Doubles with each failure up to `maxMs`. The last quarter is random, so that callers do not retry in step. */
export function backOffMs(failures: number, maxMs: number): number {
  return Math.round(Math.min(FIRST_MS * 2 ** (failures - 1), maxMs) * (1 - Math.random() / 4));
}
