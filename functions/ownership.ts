import { ownerReference } from '../notebook/children.ts';
import { childLabels } from '../notebook/names.ts';
import type { ChildStep, Patch, Situation } from './steps.ts';
import type { ChildKind, ChildView, NotebookView } from './views.ts';

/** Anything else is never changed, mounted or deleted. */
export function isOurs(notebook: NotebookView, child: ChildView): boolean {
  const controller = child.owners.find((owner) => owner.controller);
  return controller ? controller.uid === notebook.metadata.uid : child.isLabelled;
}

/**
 * Whether to try for a child that we do not have. Another owner's object with our labels is waited out, since the watch
 * shows when it goes. One without them is invisible to a watch, so there the create fails and is retried.
 */
export function mayCreate({ notebook, children }: Situation, kind: ChildKind): boolean {
  return !notebook.problem && !children[kind]?.isLabelled;
}

export function isUsable(child: ChildView | undefined): boolean {
  return child !== undefined && !child.isTerminating;
}

/** One patch that makes `change`, if any, and restores our labels and owner. What others added stays. */
export function mend(
  { notebook }: Situation,
  kind: ChildKind,
  child: ChildView,
  change?: Patch,
  shouldOwn = true,
): ChildStep | undefined {
  const { name, uid } = notebook.metadata;
  const mine = child.owners.find((owner) => owner.uid === uid);
  const isOwnerRight = shouldOwn ? mine?.controller === true : mine === undefined;
  if (child.isTerminating || (child.isLabelled && isOwnerRight && !change)) return undefined;

  const others = child.owners.filter((owner) => owner !== mine);
  const metadata = {
    ...change?.metadata,
    labels: childLabels(name),
    ownerReferences: isOwnerRight ? undefined : shouldOwn ? [...others, ownerReference(notebook)] : others,
  };
  return { action: 'patch', kind, child, patch: { ...change, metadata } };
}
