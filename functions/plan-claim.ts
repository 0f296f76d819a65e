import { tryQuantity } from '../kube/quantity.ts';
import { desiredClaim, ownsClaim } from '../notebook/children.ts';
import { mayCreate, mend } from './ownership.ts';
import type { ChildStep, Situation } from './steps.ts';
import type { ClaimView, NotebookView } from './views.ts';

const kind = 'PersistentVolumeClaim';

/** Created once. After that only its labels and its owner ever change. */
export function planClaim(situation: Situation): ChildStep | undefined {
  const { spec } = situation.notebook;
  const claim = situation.own[kind];
  // A volume that an earlier notebook left is not this one's to delete unless it mounts it.
  if (claim) return mend(situation, kind, claim, undefined, spec.storage !== undefined && ownsClaim(spec));
  const object = mayCreate(situation, kind) && desiredClaim(situation.notebook);
  return object ? { action: 'create', kind, object } : undefined;
}

/** Whether the volume was there before the notebook. marimo-operator's do not say whom they were made for. */
export function isReattached({ metadata }: NotebookView, claim: ClaimView): boolean {
  return claim.createdFor ? claim.createdFor !== metadata.uid : claim.createdAt < (metadata.creationTimestamp ?? '');
}

/** What the status should add about a volume that is not as the spec says. */
export function claimRemark({ notebook, own }: Situation): string | undefined {
  const { storage } = notebook.spec;
  const claim = own[kind];
  if (!storage || !claim) return undefined;
  if (claim.isTerminating) return 'Its volume has been deleted and goes with this Pod: copy the files out first.';
  const differences = [
    tryQuantity(claim.size) !== tryQuantity(storage.size) && `size ${claim.size}, not ${storage.size}`,
    storage.storageClassName !== undefined &&
      storage.storageClassName !== claim.storageClass &&
      `class "${claim.storageClass ?? ''}", not "${storage.storageClassName}"`,
  ].filter(Boolean);
  return differences.length > 0 ? `Its existing volume has ${differences.join(', and ')}.` : undefined;
}
