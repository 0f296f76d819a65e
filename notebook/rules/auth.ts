// The rules on `auth` that need annotations, which a CRD cannot see.
import { isRecord } from '../../kube/json.ts';
import { authMode } from '../auth.ts';
import { type Report, unknownField } from '../findings.ts';
import { ALLOW_OPEN_ANNOTATION } from '../names.ts';
import type { Notebook } from '../schema.ts';
import { appliedWithNulls } from './last-applied.ts';
import { wrongType } from './shape.ts';

/** Client-side apply drops a null, so `auth: {password: null}` arrives as `auth: {}`. Its annotation still shows it. */
export function checkAppliedAuth(notebook: Notebook, report: Report): void {
  const { spec } = notebook;
  const applied = spec.auth && appliedWithNulls(notebook, 'auth');
  if (!spec.auth || !isRecord(applied)) return;
  for (const [key, value] of Object.entries(applied)) {
    if (value !== null || Object.hasOwn(spec.auth, key)) continue;
    report(key === 'password' ? wrongType(null, 'object') : unknownField(key, ['password']), 'spec', 'auth', key);
  }
}

function allowsOpen({ metadata }: Notebook): boolean {
  return metadata.annotations?.[ALLOW_OPEN_ANNOTATION] === 'true';
}

/** The annotation counts only in the update that adds it: one that was left behind would disarm this rule for good. */
export function checkOpening(notebook: Notebook, old: Notebook, report: Report): void {
  if (authMode(notebook.spec) !== 'Open' || authMode(old.spec) === 'Open') return;
  if (allowsOpen(notebook) && !allowsOpen(old)) return;
  const confirm = allowsOpen(old)
    ? `remove the annotation ${ALLOW_OPEN_ANNOTATION}, and then add it again with this change`
    : `add the annotation ${ALLOW_OPEN_ANNOTATION}: "true" with this change`;
  report(
    '{} would open a protected notebook to anyone who can reach it. ' +
      `To keep it closed with a generated token, remove auth altogether. To open it, ${confirm}`,
    'spec',
    'auth',
  );
}
