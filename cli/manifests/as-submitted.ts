// What kubectl and the API server do to a manifest before the webhook sees it.
import { isRecord } from '../../kube/json.ts';
import { isLabel } from '../../kube/names.ts';
import { below, type Report, valueAt } from '../../notebook/findings.ts';
import { validate as validateEnvelope } from '../../notebook/generated/envelope.js';
import { lastApplied, NULL_NEEDS_SERVER_SIDE, nullsIn } from '../../notebook/rules/last-applied.ts';
import {
  isLabelValue,
  isQualifiedName,
  USE_LABEL,
  USE_LABEL_VALUE,
  USE_QUALIFIED_NAME,
} from '../../notebook/rules/names.ts';
import { checkShape } from '../../notebook/rules/shape.ts';
import type { Notebook } from '../../notebook/schema.ts';

const MAX_ANNOTATION_BYTES = 256 * 1024;
/** The API server cuts `generateName` to this, and adds five characters. */
const MAX_PREFIX = 58;

/** The CRD keeps nulls in `auth`, to deny them, and in `podOverrides`, where they delete. */
function dropNulls(value: unknown, path = ''): void {
  if (typeof value !== 'object' || value === null || path === '.spec.podOverrides') return;
  for (const [key, member] of Object.entries(value)) {
    if (member !== null) dropNulls(member, `${path}.${key}`);
    else if (!Array.isArray(value) && path !== '.spec.auth') Reflect.deleteProperty(value, key);
  }
}

function checkMetadata({ metadata: { namespace, labels = {}, annotations = {} } }: Notebook, report: Report): void {
  if (namespace && !isLabel(namespace)) report(`cannot name a namespace: ${USE_LABEL}`, 'namespace');
  for (const [key, value] of Object.entries(labels)) {
    if (!isQualifiedName(key)) report(`is not a label's key: ${USE_QUALIFIED_NAME}`, 'labels', key);
    if (!isLabelValue(value)) report(`is not a label's value: ${USE_LABEL_VALUE}`, 'labels', key);
  }
  for (const key of Object.keys(annotations)) {
    if (!isQualifiedName(key.toLowerCase())) {
      report(`is not an annotation's key: ${USE_QUALIFIED_NAME}`, 'annotations', key);
    }
  }
  if (Buffer.byteLength(Object.entries(annotations).flat().join('')) > MAX_ANNOTATION_BYTES) {
    report(`hold more than ${MAX_ANNOTATION_BYTES} bytes: shorten them`, 'annotations');
  }
}

/** Changes the manifest in place. Undefined if it is too malformed to be judged further. */
export function asSubmitted(manifest: Record<string, unknown>, report: Report): Notebook | undefined {
  dropNulls(manifest);
  manifest.spec ??= {};
  if (!checkShape(validateEnvelope, manifest, report)) return undefined;
  const notebook = manifest as unknown as Notebook;
  const { metadata } = notebook;
  if (!metadata.name && metadata.generateName) metadata.name = `${metadata.generateName.slice(0, MAX_PREFIX)}xxxxx`;
  checkMetadata(notebook, below(report, 'metadata'));
  return notebook;
}

/** Client-side apply copies the whole manifest into an annotation, and drops its nulls. */
export function warnOfClientSideApply({ spec }: Notebook, warn: Report): void {
  if (Buffer.byteLength(JSON.stringify(spec)) > MAX_ANNOTATION_BYTES) {
    warn('is too large for client-side apply: use kubectl apply --server-side', 'spec');
  }
  for (const path of nullsIn(spec.podOverrides)) warn(NULL_NEEDS_SERVER_SIDE, 'spec', 'podOverrides', ...path);
}

function keepUnapplied(wanted: unknown, live: unknown, applied: unknown): unknown {
  if (!isRecord(wanted) || !isRecord(live)) return wanted;
  const kept = Object.entries(live).filter(([key]) => valueAt(applied, [key]) === undefined);
  const merged = Object.entries(wanted).map(([key, value]) => [
    key,
    keepUnapplied(value, valueAt(live, [key]), valueAt(applied, [key])),
  ]);
  return Object.fromEntries([...structuredClone(kept), ...merged]);
}

/**
 * `kubectl apply` keeps what was set on the live object by other means, such as `kubectl annotate`. With no last-applied
 * annotation to tell which fields those are, they are taken to be the annotations alone.
 */
export function asApplied(notebook: Notebook, old: Notebook): Notebook {
  const applied = lastApplied(old);
  const { annotations = {} } = notebook.metadata;
  const wanted = structuredClone({ ...notebook, metadata: { ...notebook.metadata, annotations } });
  // Some releases of kubectl keep nulls on a create, and then the live object has them.
  if (applied && nullsIn(old.spec.podOverrides).next().done) dropNulls(wanted.spec.podOverrides);
  return keepUnapplied(
    wanted,
    applied ? old : { metadata: { annotations: old.metadata.annotations } },
    applied,
  ) as Notebook;
}
