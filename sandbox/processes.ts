// Child processes that cannot outlive this one.
import { type ChildProcess, spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createWriteStream } from 'node:fs';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../kube/errors.ts';

/**
 * Runs its arguments under the same pid. A subshell waits on a pipe that only the parent holds, and then ends the
 * child's own process group: that works even when the parent is killed.
 */
const TETHER = '(read _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec "$@" 3<&-';
const KEPT_OUTPUT_CHARS = 8e6;
const PATIENCE_MS = 90_000;
const POLL_MS = 50;

export interface Outcome {
  code: number;
  stdout: string;
  stderr: string;
}

/** A long-running child. It has a session of its own, so Ctrl-C reaches only us, and we stop it. */
export class Daemon {
  readonly name: string;
  /** The exit code, or null if a signal ended it. */
  readonly exited: Promise<number | null>;
  readonly #child: ChildProcess;
  #output = '';
  #running = true;

  constructor(name: string, command: string[], options: { cwd?: string; env?: NodeJS.ProcessEnv }) {
    this.name = name;
    const child = spawn('/bin/sh', ['-c', TETHER, name, ...command], {
      ...options,
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
    });
    for (const stream of [child.stdout, child.stderr]) {
      stream?.setEncoding('utf8').on('data', (text: string) => {
        this.#output += text;
        if (this.#output.length > 2 * KEPT_OUTPUT_CHARS) this.#output = this.#output.slice(-KEPT_OUTPUT_CHARS);
      });
    }
    child.on('exit', () => child.stdio[3]?.destroy());
    this.#child = child;
    this.exited = once(child, 'close').then(() => {
      this.#running = false;
      return child.exitCode;
    });
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  logs(): string {
    return this.#output;
  }

  copyLogsTo(file: string): void {
    const copy = createWriteStream(file);
    copy.write(this.#output);
    for (const stream of [this.#child.stdout, this.#child.stderr]) stream?.pipe(copy, { end: false });
  }

  /** An error that quotes the end of the output. */
  failure(what: string): Error {
    return new Error(
      `${this.name} ${what}. Its last words:\n${this.#output.trimEnd().split('\n').slice(-8).join('\n')}`,
    );
  }

  /** Repeats `check` until it returns true, and gives up at once if the process ends. */
  async waitUntil(state: string, check: () => Promise<boolean>): Promise<void> {
    const deadline = Date.now() + PATIENCE_MS;
    let lastError = '';
    while (this.#running && Date.now() < deadline) {
      try {
        if (await check()) return;
      } catch (error) {
        lastError = ` (${messageOf(error)})`;
      }
      await sleep(POLL_MS);
    }
    throw this.failure(this.#running ? `is still not ${state}${lastError}` : `ended before it was ${state}`);
  }

  stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<number | null> {
    this.#child.kill(signal);
    return this.exited;
  }
}

/** Runs a program to its end. A failure is an outcome, not an error. */
export async function execute(program: string, args: string[], stdin = '', env = process.env): Promise<Outcome> {
  const child = spawn(program, args, { env });
  const outcome = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text: string) => {
      outcome[name] += text;
    });
  }
  // A program may end without reading its input.
  child.stdin.on('error', () => {}).end(stdin);
  await once(child, 'close');
  return { code: child.exitCode ?? 1, ...outcome };
}

/** Below the range that the kernel hands out, so that no connection takes a port before its server has started. */
const PORTS = [20_000, 32_000] as const;
const MAX_PORT_TRIES = 100;
const portsGiven = new Set<number>();

export async function freePort(): Promise<number> {
  for (let tries = 0; tries < MAX_PORT_TRIES; tries++) {
    const port = randomInt(...PORTS);
    if (portsGiven.has(port)) continue;
    portsGiven.add(port);
    const server = createServer().listen(port, '127.0.0.1');
    try {
      await once(server, 'listening');
      await once(server.close(), 'close');
      return port;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    }
  }
  throw new Error(`no free port between ${PORTS.join(' and ')}`);
}
