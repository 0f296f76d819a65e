// Runs `admit` on manifests, and gives each finding its place in the text.
import type { Place } from '../../kube/yaml.ts';
import { below, collectInto, type Finding, fieldOf } from '../../notebook/findings.ts';
import { checkSpecShape } from '../../notebook/rules/shape.ts';
import type { Notebook } from '../../notebook/schema.ts';
import type { Settings } from '../../notebook/settings.ts';
import { type AdmissionRequest, admit, type Verdict } from '../../webhook/admit.ts';
import type { Policy } from '../../webhook/policy/policy.ts';
import { asApplied, asSubmitted, warnOfClientSideApply } from './as-submitted.ts';
import type { Manifest } from './find.ts';

export interface PlacedFinding extends Place {
  severity: 'error' | 'warning';
  field: string;
  message: string;
}

export interface Judgement {
  file: string;
  /** With the CRD's defaults. Undefined if the manifest is too malformed to be one. */
  notebook: Notebook | undefined;
  isUpdate: boolean;
  allowed: boolean;
  findings: PlacedFinding[];
}

export interface Context {
  settings: Settings;
  policy?: Policy;
  /** The stored notebooks, by name. */
  stored?: Map<string, Notebook[]>;
  /** For manifests that name none. */
  namespace?: string;
  userInfo?: AdmissionRequest['userInfo'];
}

export function formatFinding({ file, line, column, field, severity, message }: PlacedFinding): string {
  return `${file}:${line}:${column} ${field}: ${severity === 'warning' ? 'warning: ' : ''}${message}`;
}

function place({ locate }: Manifest, findings: Finding[], severity: PlacedFinding['severity']): PlacedFinding[] {
  return findings
    .map(({ path, message }) => ({ severity, ...locate(path), field: fieldOf(path), message }))
    .sort((a, b) => a.line - b.line || a.column - b.column);
}

/** A stored notebook may break any rule, but must have been storable. */
export function storedNotebooks(manifests: Manifest[]): Map<string, Notebook[]> {
  const stored = new Map<string, Notebook[]>();
  for (const manifest of manifests) {
    const faults: Finding[] = [];
    const notebook = asSubmitted(manifest.value, collectInto(faults));
    if (!notebook || !checkSpecShape(notebook.spec, below(collectInto(faults), 'spec'))) {
      throw new Error(`--old: ${place(manifest, faults, 'error').map(formatFinding).join('; ')}`);
    }
    const { name } = notebook.metadata;
    stored.set(name, [...(stored.get(name) ?? []), notebook]);
  }
  return stored;
}

function storedVersion(name: string, namespace: string | undefined, { stored }: Context): Notebook | undefined {
  const matches = (stored?.get(name) ?? []).filter(
    ({ metadata }) => !namespace || !metadata.namespace || metadata.namespace === namespace,
  );
  if (matches.length > 1) throw new Error(`--old holds ${name} more than once: choose one with --namespace`);
  return matches[0];
}

function verdictOn(notebook: Notebook, context: Context): Verdict & { isUpdate: boolean } {
  const { name, namespace: written } = notebook.metadata;
  const oldObject = storedVersion(name, written || context.namespace, context);
  const namespace = written || context.namespace || oldObject?.metadata.namespace || 'default';
  const applied = oldObject ? asApplied(notebook, oldObject) : notebook;
  const object = { ...applied, metadata: { ...applied.metadata, namespace } };
  const operation = oldObject ? 'UPDATE' : 'CREATE';
  const request = { operation, object, oldObject, name, namespace, userInfo: context.userInfo, dryRun: true };
  return { ...admit(request, context.settings, context.policy), isUpdate: oldObject !== undefined };
}

export function judge(manifest: Manifest, context: Context): Judgement {
  const faults: Finding[] = [];
  const notebook = asSubmitted(manifest.value, collectInto(faults));
  const { denials = [], warnings = [], isUpdate = false } = notebook ? verdictOn(notebook, context) : {};
  const errors = place(manifest, [...faults, ...denials], 'error');
  const allowed = errors.length === 0;
  if (notebook && allowed) warnOfClientSideApply(notebook, collectInto(warnings));
  const findings = allowed ? place(manifest, warnings, 'warning') : errors;
  return { file: manifest.locate([]).file, notebook, isUpdate, allowed, findings };
}
