import type { FailedStep } from '../notebook/schema.ts';
import type { Settings } from '../notebook/settings.ts';
import { isOurs } from './ownership.ts';
import { planClaim } from './plan-claim.ts';
import { planConfigMap } from './plan-config-map.ts';
import { planPod } from './plan-pod.ts';
import { planService } from './plan-service.ts';
import { planStatus } from './plan-status.ts';
import { type ChildStep, nameOf, type Progress, type Situation, type Step } from './steps.ts';
import { type Children, childrenFrom, type NotebookView } from './views.ts';

const PLANNERS = [planClaim, planConfigMap, planService, planPod];

/** The step's last failure for this generation, in this run or an earlier one. */
export function lastFailure(notebook: NotebookView, progress: Progress, step: ChildStep): FailedStep | undefined {
  const name = nameOf(step);
  const matches = (failed: FailedStep): boolean =>
    failed.step === name && failed.generation === notebook.metadata.generation;
  return progress.failed.findLast(matches) ?? notebook.status?.failedSteps?.find(matches);
}

/**
 * The next round of steps, which may run together. Plan again with their results: the status comes last, and a
 * converged notebook has none. A step that failed is left out until its time to retry, or a new generation.
 */
export function plan(
  notebook: NotebookView,
  children: Children,
  settings: Settings,
  now: number,
  progress: Progress = { failed: [] },
): Step[] {
  const own = childrenFrom(notebook.metadata, (kind) => {
    const child = children[kind];
    return child && isOurs(notebook, child) ? child : undefined;
  });
  const situation: Situation = { notebook, children, own, settings, now, progress };

  if (notebook.metadata.deletionTimestamp) {
    // The garbage collector takes over. Letting go of a volume is the one thing that cannot wait.
    const isOwned = own.PersistentVolumeClaim?.owners.some(({ uid }) => uid === notebook.metadata.uid);
    const step = isOwned && planClaim(situation);
    return step ? [step] : [];
  }

  const due: Step[] = [];
  const waiting: FailedStep[] = [];
  for (const planner of PLANNERS) {
    const step = planner(situation);
    const failure = step && lastFailure(notebook, progress, step);
    // One try in each run, however slow the run is.
    if (failure && (Date.parse(failure.retryAt) > now || progress.failed.includes(failure))) waiting.push(failure);
    else if (step) due.push(step);
  }
  if (due.length > 0) return due;
  const status = planStatus(situation, waiting);
  return status ? [status] : [];
}

/** When a plan that is empty at `now` stops being so, if time alone can do that. */
export function nextDue({ status, metadata }: NotebookView, now: number): number | undefined {
  if (metadata.deletionTimestamp) return undefined;
  const times = (status?.failedSteps ?? []).map(({ retryAt }) => Date.parse(retryAt));
  const replaceAt = Date.parse(status?.endedPod?.replaceAt ?? '');
  if (replaceAt > now) times.push(replaceAt);
  return times.length > 0 ? Math.min(...times) : undefined;
}

/** Whether a run has work to do. A notebook that cannot be planned counts, so that its run reports why. */
export function isPending(notebook: NotebookView, children: Children, settings: Settings, now: number): boolean {
  try {
    return plan(notebook, children, settings, now).length > 0;
  } catch {
    return true;
  }
}
