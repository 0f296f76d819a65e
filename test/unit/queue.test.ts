import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { KeyedQueue } from '../../functions/triggers/queue.ts';
import { backOffMs } from '../../kube/back-off.ts';

beforeEach(() => vi.useFakeTimers({ now: 0 }));
afterEach(() => vi.useRealTimers());

/** Each run takes 10 ms, and ends with what `outcome` gives. */
function queueOf(workers, outcome = (_key): unknown => undefined) {
  const runs = [];
  const queue = new KeyedQueue(async (key) => {
    runs.push({ key, at: Date.now() });
    await new Promise((done) => setTimeout(done, 10));
    return outcome(key);
  }, workers);
  return { queue, runs, keys: () => runs.map(({ key }) => key) };
}

test('a key never runs twice at a time, and runs once more however often it is added meanwhile', async () => {
  const { queue, runs } = queueOf(4);
  for (let index = 0; index < 5; index++) queue.add('a', 'event');
  await vi.runAllTimersAsync();
  expect(runs.map(({ at }) => at)).toEqual([0, 10]);
});

test('an edit starts at once beside a backlog, and an event goes ahead of it', async () => {
  const { queue, keys } = queueOf(1);
  for (const key of ['a', 'b', 'c', 'd']) queue.add(key, 'backlog');
  queue.add('c', 'event');
  queue.add('d', 'edit');
  await vi.advanceTimersByTimeAsync(1);
  expect([keys(), queue.depth]).toEqual([['a', 'd'], 2]);
  await vi.runAllTimersAsync();
  expect(keys()).toEqual(['a', 'd', 'c', 'b']);
});

test('a key that fails comes back later each time, within a bound', async () => {
  const { queue, runs } = queueOf(1, () => Promise.reject(new Error('down')));
  queue.add('a', 'event');
  await vi.advanceTimersByTimeAsync(600_000);
  const gaps = runs.slice(1).map(({ at }, index) => at - runs[index].at - 10);
  expect(gaps.slice(0, 7)).toEqual(gaps.slice(0, 7).sort((a, b) => a - b));
  expect(gaps[0]).toBeLessThanOrEqual(500);
  expect(Math.max(...gaps)).toSatisfy((gap) => gap >= 45_000 && gap <= 60_000);
});

test('back-off is jittered', () => {
  expect(new Set(Array.from({ length: 20 }, () => backOffMs(5, 60_000))).size).toBeGreaterThan(10);
});

test('a key runs again when it is due, and an earlier run takes the place of that one', async () => {
  const due = [5000, 9000];
  const { queue, runs } = queueOf(1, () => due.shift());
  queue.add('a', 'event');
  await vi.advanceTimersByTimeAsync(1000);
  queue.add('a', 'event');
  await vi.runAllTimersAsync();
  expect(runs.map(({ at }) => at)).toEqual([0, 1000, 9000]);
});

test('stopping waits for what runs, starts nothing more and leaves no timer', async () => {
  const { queue, keys } = queueOf(1, () => 5000);
  for (const key of ['a', 'b']) queue.add(key, 'event');
  const stopped = queue.stop().then(() => Date.now());
  await vi.advanceTimersByTimeAsync(20);
  expect([await stopped, keys(), vi.getTimerCount()]).toEqual([10, ['a'], 0]);
});
