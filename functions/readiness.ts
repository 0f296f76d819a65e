import { childLabels } from '../notebook/names.ts';
import type { FailedStep, NotebookStatus } from '../notebook/schema.ts';
import { PATIENT_ATTEMPTS } from './failure.ts';
import { prerequisites } from './plan-pod.ts';
import { withoutSecrets } from './redact.ts';
import type { Situation } from './steps.ts';
import type { ChildKind, PodView } from './views.ts';

export interface Readiness {
  phase: NonNullable<NotebookStatus['phase']>;
  reason: string;
  message: string;
}

function afterFailure({ own }: Situation, { reason, message, transient, attempts }: FailedStep): Readiness {
  const keepsPod = own.Pod && !own.Pod.isTerminating && !own.Pod.hasEnded;
  return {
    phase: transient && attempts < PATIENT_ATTEMPTS ? 'Pending' : 'Failed',
    reason,
    message: keepsPod ? `The existing Pod keeps running. ${message}` : message,
  };
}

function whileBlocked({ notebook, children, own }: Situation, kind: ChildKind): Readiness | undefined {
  const child = children[kind];
  if (!child || (own[kind] && !child.isTerminating)) return undefined;
  const controller = child.owners.find((owner) => owner.controller);
  const isPredecessors = controller?.kind === 'MarimoNotebook' && controller.name === notebook.metadata.name;
  return child.isTerminating || isPredecessors
    ? { phase: 'Pending', reason: 'WaitingForCleanup', message: `Waiting for the old ${kind} to be deleted.` }
    : { phase: 'Failed', reason: 'NameConflict', message: nameConflict(kind, child.metadata.name) };
}

export function nameConflict(kind: ChildKind, name: string): string {
  const conflict = `${kind} "${name}" exists and does not belong to this notebook.`;
  if (kind !== 'PersistentVolumeClaim') return `${conflict} Remove it, or use another name.`;
  const labels = Object.entries(childLabels(name)).map((pair) => pair.join('='));
  return `${conflict} Use another name, or hand it over: kubectl label --overwrite pvc ${name} ${labels.join(' ')}`;
}

function ofPod({ notebook, own }: Situation, { diagnosis }: PodView): Readiness {
  if (!diagnosis) return { phase: 'Running', reason: 'Running', message: 'The notebook answers.' };
  const { reason, message, failed } = diagnosis;
  // Not a failure: a volume that is being provisioned looks the same.
  if (reason === 'Unschedulable' && own.PersistentVolumeClaim?.isBound === false && /volume/i.test(message)) {
    const advice = `PersistentVolumeClaim "${notebook.metadata.name}" has no volume yet. Its Events say why.`;
    return { phase: 'Pending', reason: 'VolumeUnbound', message: advice };
  }
  return failed
    ? { phase: 'Failed', reason, message: withoutSecrets(message, notebook.spec) }
    : { phase: 'Pending', reason, message };
}

/** The first thing that stands between the user and the current spec answering. */
export function readiness(situation: Situation, failures: FailedStep[]): Readiness {
  const { notebook, own } = situation;
  const pod = own.Pod;
  if (failures[0]) return afterFailure(situation, failures[0]);
  if (notebook.spec.suspend) {
    return pod
      ? { phase: 'Pending', reason: 'Suspending', message: 'Waiting for the Pod to stop.' }
      : { phase: 'Suspended', reason: 'Suspended', message: 'Set spec.suspend to false to start it.' };
  }
  if (notebook.problem) return { phase: 'Failed', reason: 'InvalidSpec', message: notebook.problem };
  if (pod?.isTerminating)
    return { phase: 'Pending', reason: 'Restarting', message: 'Waiting for the old Pod to stop.' };

  const currentPod = pod?.hash === notebook.hash ? pod : undefined;
  for (const kind of [...prerequisites(notebook), 'Pod'] as const) {
    // A deleted volume stays for as long as its Pod does.
    if (currentPod && kind === 'PersistentVolumeClaim' && own[kind]) continue;
    const blocked = whileBlocked(situation, kind);
    if (blocked) return blocked;
  }
  return currentPod
    ? ofPod(situation, currentPod)
    : { phase: 'Pending', reason: 'Starting', message: 'Creating the Pod.' };
}
