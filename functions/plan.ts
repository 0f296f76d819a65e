import type { FailedStep } from '../notebook/schema.ts';
import type { Settings } from '../notebook/settings.ts';
import { isOurs } from './ownership.ts';
import { planClaim } from './plan-claim.ts';
import { planConfigMap } from './plan-config-map.ts';
import { closeExposedPod, planPod } from './plan-pod.ts';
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

function nextRound(situation: Situation): { due: ChildStep[]; waiting: FailedStep[] } {
  const { notebook, progress, now } = situation;
  const due: ChildStep[] = [];
  const waiting: FailedStep[] = [];
  for (const planner of PLANNERS) {
    const step = planner(situation);
    const failure = step && lastFailure(notebook, progress, step);
    // One try in each run, however slow the run is.
    if (failure && (Date.parse(failure.retryAt) > now || progress.failed.includes(failure))) waiting.push(failure);
    else if (step) due.push(step);
  }
  return { due, waiting };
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
    // The garbage collector takes over. Letting go of a volume, and closing an open Pod, cannot wait for it.
    const isOwned = own.PersistentVolumeClaim?.owners.some(({ uid }) => uid === notebook.metadata.uid);
    return [isOwned ? planClaim(situation) : undefined, closeExposedPod(situation)].filter(
      (step) => step !== undefined,
    );
  }

  let round = nextRound(situation);
  if (round.due.some(({ action }) => action === 'dry-run')) {
    // No use trying the Pod while the step after that has to wait.
    const afterwards = nextRound({ ...situation, progress: { ...progress, acceptedHash: notebook.hash } });
    if (afterwards.due.length === 0) round = afterwards;
  }
  if (round.due.length > 0) return round.due;
  const status = planStatus(situation, round.waiting);
  return status ? [status] : [];
}

/** What is left after a run. */
export interface Outcome {
  /** When to run again even if no event comes. */
  dueAt?: number;
  /** What is due then needs only time, and not that someone mends its cause. */
  retryHelps: boolean;
}

/** For a notebook whose plan is empty at `now`. */
export function outlook({ status, metadata }: NotebookView, now: number): Outcome {
  const waits = (status?.failedSteps ?? []).map(({ retryAt, transient }) => ({ at: Date.parse(retryAt), transient }));
  const replaceAt = Date.parse(status?.endedPod?.replaceAt ?? '');
  if (replaceAt > now) waits.push({ at: replaceAt, transient: true });
  if (metadata.deletionTimestamp || waits.length === 0) return { retryHelps: false };
  return { dueAt: Math.min(...waits.map(({ at }) => at)), retryHelps: waits.some(({ transient }) => transient) };
}

/** Whether a run has work to do. A notebook that cannot be planned counts, so that its run reports why. */
export function isPending(notebook: NotebookView, children: Children, settings: Settings, now: number): boolean {
  try {
    return plan(notebook, children, settings, now).length > 0;
  } catch {
    return true;
  }
}
