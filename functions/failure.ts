import { backOffMs } from '../kube/back-off.ts';
import { ApiError, isRefusal, messageOf } from '../kube/errors.ts';
import type { FailedStep } from '../notebook/schema.ts';
import { withoutSecrets } from './redact.ts';
import { type ChildStep, nameOf } from './steps.ts';
import type { NotebookView } from './views.ts';

/** A step that cannot succeed, although the API server has not refused it. */
export class StepError extends Error {
  readonly reason: 'NameConflict' | 'Refused';

  constructor(reason: StepError['reason'], message: string) {
    super(message);
    this.reason = reason;
  }
}

const MAX_RETRY_MS = 300_000;
/** A blip of the API server, or a quota that has yet to see the old Pod go, is over by then. */
export const PATIENT_ATTEMPTS = 4;

function reasonFor(error: unknown, words: string): string {
  if (error instanceof StepError) return error.reason;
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
  const awaitsQuota = reason === 'QuotaExceeded' && nameOf(step) === 'create Pod' && attempts < PATIENT_ATTEMPTS;
  return {
    step: nameOf(step),
    reason,
    message: error instanceof StepError ? words : `Cannot ${what}: ${cause}.`,
    transient: reason === 'ApiError' || awaitsQuota,
    generation: notebook.metadata.generation ?? 0,
    attempts,
    retryAt: new Date(Date.now() + backOffMs(attempts, MAX_RETRY_MS)).toISOString(),
  };
}
