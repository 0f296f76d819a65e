// Processes, timers and the table of results. CPU time and memory come from /proc, so this needs Linux.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

export const command = (...args) => [process.execPath, 'dist/main.js', ...args];

const running = new Set();
process.on('exit', () => running.forEach((child) => child.kill('SIGKILL')));

export const peakMiBOf = (pid) => Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;

export function launch([program, ...args], env = {}) {
  const startedAt = performance.now();
  const child = spawn(program, args, { env: { PATH: process.env.PATH, ...env }, stdio: 'ignore' });
  running.add(child);
  const exited = once(child, 'exit').finally(() => running.delete(child));
  const read = (file) => readFileSync(`/proc/${child.pid}/${file}`, 'utf8');
  return {
    startedAt,
    exited,
    /** Of all threads, in nanosecond steps. */
    cpuMs: () =>
      readdirSync(`/proc/${child.pid}/task`).reduce(
        (sum, task) => sum + parseInt(read(`task/${task}/schedstat`), 10) / 1e6,
        0,
      ),
    peakMiB: () => peakMiBOf(child.pid),
    stop: () => (child.kill('SIGKILL'), exited),
  };
}

export async function untilListening(port) {
  for (let tries = 0; tries < 10_000; tries++) {
    const socket = connect(port, '127.0.0.1');
    const isOpen = await once(socket, 'connect').then(
      () => true,
      () => false,
    );
    socket.destroy();
    if (isOpen) return;
    await sleep(2);
  }
  throw new Error(`nothing listens on port ${port}`);
}

export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export async function inParallel(workers, count, work) {
  let next = 0;
  const worker = async () => {
    while (next < count) await work(next++);
  };
  await Promise.all(Array.from({ length: workers }, worker));
}

export const percentile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)];
export const median = (values) => percentile(values, 0.5);

/** Takes turns between the contenders, so that noise falls on all alike, and gives the median of each. */
export async function medians(rounds, ...contenders) {
  const samples = contenders.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, contender] of contenders.entries()) samples[index].push(await contender(round));
  }
  return samples.map(median);
}

const figure = (value) => Number(value.toPrecision(3)).toLocaleString('en-US');

/** One row of a Markdown table. `target` is its wording and whether it holds. */
export function report(work, unit, { ours, floor, peer }, [wording, holds] = ['', undefined]) {
  const beside = (other) =>
    other === undefined ? '' : `${figure(other)}${other ? ` (ours ${(ours / other).toFixed(2)}×)` : ''}`;
  const verdict = holds === undefined ? '' : holds ? 'met' : '**missed**';
  console.log(`| ${work} | ${figure(ours)} ${unit} | ${beside(floor)} | ${beside(peer)} | ${wording} | ${verdict} |`);
}
