import fc from 'fast-check';

/** The soak test runs the same seeded cases as `npm test`, and this many times more. */
const SCALE = process.env.SOAK ? 10 : 1;

export const seeded = (numRuns, seed = 7) => ({ seed, numRuns: numRuns * SCALE });
export const seeds = (count) => Array.from({ length: count * SCALE }, (_, index) => index + 1);
export const timeout = (ms) => ms * SCALE;

/** A function that gives the next of a fixed series of numbers below `limit`. */
export function dice(seed) {
  const rolls = fc.sample(fc.noBias(fc.nat(999_999)), { seed, numRuns: 5000 });
  let next = 0;
  return (limit) => rolls[next++ % rolls.length] % limit;
}
