import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { messageOf } from '../../kube/errors.ts';
import { parsePolicy, readPolicyText } from './load.ts';
import type { Policy } from './policy.ts';

const POLL_MS = 1000;

/**
 * Throws if the file is broken now. Later, the last good policy stays. It polls the text, since a ConfigMap is updated
 * by swapping a link above the file, which a watch on the file misses.
 */
export async function watchPolicy(
  file: string,
  log: Logger,
  onReload: (result: 'loaded' | 'failed') => void,
): Promise<() => Policy> {
  let text: string | undefined = await readPolicyText(file);
  let policy = await parsePolicy(text, file);
  log.info({ file, rules: policy.rules.length }, 'policy loaded');

  const reload = async (): Promise<void> => {
    const before = text;
    try {
      text = undefined;
      text = await readPolicyText(file);
      if (text === before) return;
      policy = await parsePolicy(text, file);
      log.info({ file, rules: policy.rules.length }, 'policy loaded');
      onReload('loaded');
    } catch (error) {
      if (text === before) return;
      log.error({ problem: messageOf(error) }, 'the policy file is broken: the last good one stays');
      onReload('failed');
    }
  };
  const poll = async (): Promise<void> => {
    for (;;) await sleep(POLL_MS, undefined, { ref: false }).then(reload);
  };
  void poll();
  return () => policy;
}
