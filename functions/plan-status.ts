import { authMode } from '../notebook/auth.ts';
import { RESTARTED_AT_ANNOTATION, VOLUME_NOT_MOUNTED } from '../notebook/names.ts';
import { TEMPLATE_VERSION } from '../notebook/pod.ts';
import type { Condition, FailedStep, NotebookStatus } from '../notebook/schema.ts';
import { claimRemark, isReattached } from './plan-claim.ts';
import { describeChange } from './plan-pod.ts';
import { type Readiness, readiness } from './readiness.ts';
import { clip } from './redact.ts';
import type { Notice, Situation, StatusStep } from './steps.ts';
import { isDescribed, readyCondition } from './views.ts';

type Verdict = Pick<Condition, 'reason' | 'message'> & { holds: boolean };

const FIRST_REPLACEMENT_MS = 1000;
const MAX_REPLACEMENT_MS = 300_000;
/** A Pod that lasted this long starts the back-off afresh, as the kubelet does for containers. */
const STABLE_MS = 600_000;
const MAX_MESSAGE = 2048;

function restartPending({ notebook, own: { Pod: pod } }: Situation): Verdict {
  const advice = `Change the annotation ${RESTARTED_AT_ANNOTATION} to restart it.`;
  if (pod && !pod.isTerminating) {
    if (notebook.spec.storage && !pod.mountsClaim) {
      const message = 'The Pod is older than spec.storage, so a restart discards its files: copy them out first.';
      return { holds: true, reason: VOLUME_NOT_MOUNTED, message };
    }
    if (pod.hash !== notebook.hash) {
      return { holds: true, reason: 'EditNotApplied', message: `The Pod is behind: ${describeChange(notebook, pod)}.` };
    }
    if (pod.template === undefined) {
      return { holds: true, reason: 'Adopted', message: `The Pod was adopted, and may not match the spec. ${advice}` };
    }
    // A newer template is no reason: two releases run side by side during an upgrade, and must agree.
    if (Number(pod.template) < Number(TEMPLATE_VERSION)) {
      return { holds: true, reason: 'TemplateOutdated', message: `An earlier release made the Pod. ${advice}` };
    }
  }
  return { holds: false, reason: 'UpToDate', message: 'No restart is due.' };
}

function condition({ notebook, now }: Situation, type: string, { holds, reason, message }: Verdict): Condition {
  const status = holds ? 'True' : 'False';
  const stored = notebook.status?.conditions?.find((existing) => existing.type === type);
  const since = stored?.status === status ? stored.lastTransitionTime : `${new Date(now).toISOString().slice(0, 19)}Z`;
  return {
    type,
    status,
    reason,
    message: clip(message, MAX_MESSAGE),
    lastTransitionTime: since,
    observedGeneration: notebook.metadata.generation,
  };
}

/** Outlives its Pod, to count towards the next back-off, until the spec changes. */
function endedPod({ notebook, own: { Pod: pod }, now }: Situation): NotebookStatus['endedPod'] {
  const last = isDescribed(notebook) ? notebook.status?.endedPod : undefined;
  const uid = pod?.metadata.uid;
  if (!pod?.hasEnded || pod.isTerminating || !uid || last?.uid === uid) return last;
  const count = last && now - Date.parse(last.replaceAt) < STABLE_MS ? last.count + 1 : 1;
  const delay = Math.min(FIRST_REPLACEMENT_MS * 2 ** (count - 1), MAX_REPLACEMENT_MS);
  return { uid, count, replaceAt: new Date(now + delay).toISOString() };
}

function notices({ notebook, own }: Situation, ready: Readiness, remark = ''): Notice[] {
  const { metadata, spec, status } = notebook;
  const found: Notice[] = [];
  const claim = own.PersistentVolumeClaim;
  if (spec.storage && claim && !status?.claimName && isReattached(notebook, claim)) {
    const message = `Attached the existing PersistentVolumeClaim "${metadata.name}" with its files. ${remark}`.trim();
    found.push({ type: 'Normal', reason: 'VolumeReattached', message, about: claim.metadata.uid ?? '' });
  }
  const isKnown =
    isDescribed(notebook) && status?.phase === 'Failed' && readyCondition(status)?.reason === ready.reason;
  if (ready.phase === 'Failed' && !isKnown) {
    const about = `${metadata.generation}/${own.Pod?.metadata.uid}`;
    found.push({ type: 'Warning', reason: ready.reason, message: ready.message, about });
  }
  return found;
}

/** Whether `stored` has each field of `wanted`, and lacks those that are undefined there. Others' fields may be added. */
function satisfies(stored: unknown, wanted: unknown): boolean {
  if (wanted === undefined) return stored === undefined || (stored as { length?: number } | null)?.length === 0;
  if (typeof wanted !== 'object' || wanted === null || typeof stored !== 'object' || stored === null) {
    return stored === wanted;
  }
  if (Array.isArray(wanted) && (stored as unknown[]).length !== wanted.length) return false;
  return Object.entries(wanted).every(([key, value]) => satisfies((stored as Record<string, unknown>)[key], value));
}

/**
 * A field that is still stored after `written` left it out is another manager's, as marimo-operator's `podName` is. An apply
 * cannot remove such a field, but it can empty it.
 */
function emptyLeftovers(status: NotebookStatus, written: NotebookStatus, stored: NotebookStatus = {}): void {
  for (const field of ['url', 'sourceHash', 'podName', 'serviceName', 'claimName'] as const) {
    if (stored[field] && !written[field]) status[field] ??= '';
  }
  if (stored.failedSteps && !written.failedSteps) status.failedSteps ??= [];
}

export function planStatus(situation: Situation, failures: FailedStep[]): StatusStep | undefined {
  const { notebook, own, settings, progress } = situation;
  const { metadata, spec, status: stored } = notebook;
  const ready = readiness(situation, failures);
  const remark = claimRemark(situation);
  const message = remark ? `${ready.message} ${remark}` : ready.message;
  const conditions = [
    condition(situation, 'Ready', { holds: ready.phase === 'Running', reason: ready.reason, message }),
    condition(situation, 'RestartPending', restartPending(situation)),
  ];
  // Users take observedGeneration as the sign that deleting the notebook will leave its volume.
  const isClaimBehind = failures.some(({ step }) => step === 'patch PersistentVolumeClaim');
  const host = `${metadata.name}.${metadata.namespace}.svc.${settings.clusterDomain}`;

  const status: NotebookStatus = {
    phase: ready.phase,
    auth: authMode(spec),
    url: own.Service && `http://${host}:${spec.port}${spec.baseUrl ?? ''}`,
    sourceHash: notebook.sourceHash,
    podName: own.Pod?.metadata.name,
    serviceName: own.Service?.metadata.name,
    claimName: spec.storage && own.PersistentVolumeClaim?.metadata.name,
    observedGeneration: isClaimBehind ? stored?.observedGeneration : metadata.generation,
    conditions,
    failedSteps: failures.length > 0 ? failures : undefined,
    endedPod: endedPod(situation),
  };

  const ourConditions = conditions.map(({ type }) => stored?.conditions?.find((existing) => existing.type === type));
  if (satisfies({ ...stored, conditions: ourConditions }, status)) return undefined;
  if (progress.writtenStatus) emptyLeftovers(status, progress.writtenStatus, stored);
  return { action: 'status', status, notices: notices(situation, ready, remark) };
}
