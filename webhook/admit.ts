// The whole verdict on a create or an update, with no I/O. The webhook and `check` both give this answer.
import { below, collectInto, type Finding } from '../notebook/findings.ts';
import { type Inspection, inspect } from '../notebook/problems.ts';
import { checkOpening } from '../notebook/rules/auth.ts';
import { checkTransitionRules } from '../notebook/rules/cel.ts';
import { checkSpecShape } from '../notebook/rules/shape.ts';
import type { Notebook } from '../notebook/schema.ts';
import type { Settings } from '../notebook/settings.ts';
import type { Policy } from './policy/policy.ts';
import { previewUpdate } from './preview.ts';
import { newFindings } from './ratchet.ts';

/** The parts of an AdmissionRequest that are judged. The specs may hold anything; they get their defaults in place. */
export interface AdmissionRequest {
  object: Notebook;
  oldObject?: Notebook;
  operation: string;
  name?: string;
  namespace?: string;
  userInfo?: { username?: string; groups?: string[] };
  dryRun?: boolean;
}

export interface Verdict {
  /** Empty if the request is allowed. */
  denials: Finding[];
  warnings: Finding[];
}

/** Judges an update only on what it changes, so that a stored fault never blocks another edit. */
function judgeUpdate(notebook: Notebook, now: Inspection, old: Notebook, before: () => Inspection): Verdict {
  const added = (kind: 'problems' | 'warnings'): Finding[] =>
    now[kind].length === 0 ? [] : newFindings(now[kind], notebook, before()[kind], old);
  const verdict = { denials: added('problems'), warnings: added('warnings') };
  if (!now.isReadable && verdict.denials.length > 0) return verdict;

  const isOldReadable = checkSpecShape(old.spec, () => {});
  const deny = collectInto(verdict.denials);
  checkTransitionRules(notebook.spec, old.spec, below(deny, 'spec'));
  checkOpening(notebook, old, deny);
  if (now.isReadable && isOldReadable) previewUpdate(notebook, old, collectInto(verdict.warnings));
  return verdict;
}

export function admit(request: AdmissionRequest, settings: Settings, policy?: Policy): Verdict {
  const { object, oldObject } = request;
  const now = inspect(object, settings);
  let before: Inspection | undefined;
  const inspectOld = (old: Notebook): Inspection => (before ??= inspect(old, settings));
  const verdict = oldObject
    ? judgeUpdate(object, now, oldObject, () => inspectOld(oldObject))
    : { denials: now.problems, warnings: now.warnings };

  if (policy && (now.isReadable || verdict.denials.length === 0)) {
    policy.judge(
      { request, podSpec: now.podSpec, oldPodSpec: () => oldObject && inspectOld(oldObject).podSpec() },
      verdict,
    );
  }
  // A denied request does nothing, so there is nothing to warn of.
  return verdict.denials.length > 0 ? { denials: verdict.denials, warnings: [] } : verdict;
}
