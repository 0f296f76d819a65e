import type { KubeObject, Pod } from '../kube/resources.ts';
import type { FailedStep, NotebookStatus } from '../notebook/schema.ts';
import type { Settings } from '../notebook/settings.ts';
import type { ChildKind, Children, ChildView, NotebookView } from './views.ts';

/** An Event to record once its step has succeeded. Notices with the same reason and `about` make one Event. */
export interface Notice {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
  about: string;
}

export type ChildStep =
  | { action: 'create'; kind: ChildKind; object: KubeObject }
  | { action: 'dry-run'; kind: 'Pod'; object: Pod }
  | { action: 'patch'; kind: ChildKind; child: ChildView; patch: Patch }
  | { action: 'delete'; kind: ChildKind; child: ChildView; notice?: Notice };

export interface StatusStep {
  action: 'status';
  status: NotebookStatus;
  notices: Notice[];
}

export type Step = ChildStep | StatusStep;

/** A JSON merge patch. */
export interface Patch {
  metadata?: object;
  spec?: object;
  data?: object;
}

/** What one run has learnt that is stored nowhere yet. */
export interface Progress {
  /** The hash of a Pod that passed its dry run. */
  acceptedHash?: string;
  writtenStatus?: NotebookStatus;
  failed: FailedStep[];
}

/** Everything that the planners decide from. */
export interface Situation {
  notebook: NotebookView;
  children: Children;
  /** The children that are ours. */
  own: Children;
  settings: Settings;
  now: number;
  progress: Progress;
}

export function nameOf({ action, kind }: ChildStep): string {
  return `${action} ${kind}`;
}
