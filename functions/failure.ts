import { backOffMs } from '../kube/back-off.ts';
import { ApiError, isRefusal, messageOf } from '../kube/errors.ts';
import type { FailedStep } from '../notebook/schema.ts';
import { withoutSecrets } from './redact.ts';
import { type ChildStep, nameOf } from './steps.ts';
import type { NotebookView } from './views.ts';

/** An object that is not ours has the child's name. */
export class NameConflictError extends Error {}

const MAX_RETRY_MS = 300_000;

function reasonFor(error: unknown, words: string): string {
  if (error instanceof NameConflictError) return 'NameConflict';
  if (!isRefusal(error)) return 'ApiError';
  if (/(exceeded|failed) quota: /.test(words)) return 'QuotaExceeded';
  return words.includes('violates PodSecurity') ? 'PodSecurityViolation' : 'Refused';
}

/** What the status records of a step that threw. `previous` is its last failure, if it has one. */
export function failedStep(notebook: NotebookView, step: ChildStep, error: unknown, previous?: FailedStep): FailedStep {
  const words = (error instanceof ApiError && error.status.message) || messageOf(error);
  const reason = reasonFor(error, words);
  const attempts = (previous?.attempts ?? 0) + 1;
  const what = step.action === 'dry-run' ? 'replace the Pod' : `${step.action} the ${step.kind}`;
  const cause = withoutSecrets(words, notebook.spec).replace(/\.$/, '');
  return {
    step: nameOf(step),
    reason,
    message: reason === 'NameConflict' ? words : `Cannot ${what}: ${cause}.`,
    transient: reason === 'ApiError',
    generation: notebook.metadata.generation ?? 0,
    attempts,
    retryAt: new Date(Date.now() + backOffMs(attempts, MAX_RETRY_MS)).toISOString(),
  };
}
