import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';

/** Runs a command line that starts the sandbox, in a process group of its own as a terminal would. */
export function startSandbox([program, ...args]: string[], cwd?: string) {
  const scratch = mkdtempSync(join(tmpdir(), 'sandbox-test-'));
  const child = spawn(program, args, { cwd, detached: true, env: { ...process.env, TMPDIR: scratch } });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  const closed = once(child, 'close');
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await closed;
    rmSync(scratch, { recursive: true, force: true });
  });
  return {
    pid: child.pid,
    /** Its TMPDIR. */
    scratch,
    output: () => output,
    async prints(text: string): Promise<void> {
      await vi.waitUntil(() => output.includes(text) || child.exitCode !== null, { timeout: 80_000, interval: 20 });
      if (!output.includes(text)) throw new Error(`the sandbox ended:\n${output}`);
    },
    /** Resolves with the exit code. */
    async ended(): Promise<number | null> {
      await closed;
      return child.exitCode;
    },
    signal: (name: NodeJS.Signals) => process.kill(-Number(child.pid), name),
  };
}
