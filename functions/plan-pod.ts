import { authMode } from '../notebook/auth.ts';
import { changedFields, fieldDigests, hashAnnotations, type PodInput, podInput } from '../notebook/hash.ts';
import { desiredPod } from '../notebook/pod.ts';
import { isUsable, mayCreate, mend } from './ownership.ts';
import { holdsContent } from './plan-config-map.ts';
import type { ChildStep, Notice, Situation } from './steps.ts';
import type { ChildKind, NotebookView, PodView } from './views.ts';

const kind = 'Pod';

/** The children that must be ours before there is a Pod. */
export function prerequisites({ spec }: NotebookView): ChildKind[] {
  const kinds: ChildKind[] = ['Service'];
  if (spec.storage) kinds.push('PersistentVolumeClaim');
  if (spec.content) kinds.push('ConfigMap');
  return kinds;
}

/** Names the fields, never their values. */
export function describeChange(notebook: NotebookView, pod: PodView): string {
  try {
    const fields = changedFields(JSON.parse(pod.fieldDigests ?? '') as PodInput, fieldDigests(podInput(notebook)));
    if (fields.length > 0) return `${fields.join(', ')} changed`;
  } catch {
    // Anyone who may edit the Pod can spoil the annotation.
  }
  return 'the spec changed';
}

function remove(pod: PodView, type: Notice['type'], reason: string, message: string): ChildStep {
  return { action: 'delete', kind, child: pod, notice: { type, reason, message, about: pod.metadata.uid ?? '' } };
}

/** An open Pod under a spec that is not open goes, whether or not it will have a successor. */
export function closeExposedPod({ notebook, own: { Pod: pod } }: Situation): ChildStep | undefined {
  if (!pod?.isOpen || pod.isTerminating || authMode(notebook.spec) === 'Open') return undefined;
  const isCurrent = pod.hash === notebook.hash;
  // If another webhook makes a current Pod of our own look open, replacing it would never end.
  if (isCurrent && pod.template !== undefined) return undefined;
  const change = isCurrent || pod.hash === undefined ? '' : `${describeChange(notebook, pod)}: `;
  return remove(pod, 'Normal', 'Restarted', `Restarting because ${change}the Pod is open and the spec asks for auth.`);
}

export function planPod(situation: Situation): ChildStep | undefined {
  const { notebook, own, settings, progress, now } = situation;
  const pod = own[kind];
  const hasPrerequisites = prerequisites(notebook).every((needed) => isUsable(own[needed]));
  const hasContent = !notebook.spec.content || holdsContent(situation);

  if (!pod) {
    const isWanted = !notebook.spec.suspend && hasPrerequisites && hasContent && mayCreate(situation, kind);
    return isWanted ? { action: 'create', kind, object: desiredPod(notebook, settings) } : undefined;
  }
  if (pod.isTerminating) return undefined;
  const closing = closeExposedPod(situation);
  if (closing) return closing;
  // Labels first: without them, no watch would see the Pod go.
  if (!pod.isLabelled) return mend(situation, kind, pod);
  if (notebook.spec.suspend) return remove(pod, 'Normal', 'Suspended', 'Stopped the Pod: the notebook is suspended.');
  if (pod.hash === undefined && notebook.hash) {
    return mend(situation, kind, pod, { metadata: { annotations: hashAnnotations(notebook) } });
  }
  if (notebook.problem) return mend(situation, kind, pod);

  if (pod.hash !== notebook.hash) {
    if (!pod.hasEnded) {
      if (!hasPrerequisites) return mend(situation, kind, pod);
      if (progress.acceptedHash !== notebook.hash)
        return { action: 'dry-run', kind, object: desiredPod(notebook, settings) };
      if (!hasContent) return undefined;
    }
    return remove(pod, 'Normal', 'Restarted', `Restarting because ${describeChange(notebook, pod)}.`);
  }

  const ended = notebook.status?.endedPod;
  if (ended && ended.uid === pod.metadata.uid && Date.parse(ended.replaceAt) <= now) {
    return remove(pod, 'Normal', 'Restarted', `Restarting because the Pod has ended: ${pod.diagnosis?.reason}.`);
  }
  return mend(situation, kind, pod);
}
