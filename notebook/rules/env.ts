// A container's variables. A name may hold a pasted `KEY=secret`, so not even names are quoted.
import { isSubdomain } from '../../kube/names.ts';
import { tryQuantity } from '../../kube/quantity.ts';
import { below, type Report } from '../findings.ts';
import type { NotebookSpec } from '../schema.ts';
import { isDataKey, isQualifiedName, isRelativePath, USE_SUBDOMAIN } from './names.ts';

export type Env = NonNullable<NotebookSpec['env']>;
type Source = NonNullable<Env[number]['valueFrom']>;

const SOURCES = ['secretKeyRef', 'configMapKeyRef', 'fieldRef', 'resourceFieldRef', 'fileKeyRef'];
const POD_FIELDS = [
  'metadata.name',
  'metadata.namespace',
  'metadata.uid',
  'spec.nodeName',
  'spec.serviceAccountName',
  'status.hostIP',
  'status.hostIPs',
  'status.podIP',
  'status.podIPs',
];
const CPU_DIVISORS = ['1m', '1'];
const BYTE_DIVISORS = ['1', '1k', '1M', '1G', '1T', '1P', '1E', '1Ki', '1Mi', '1Gi', '1Ti', '1Pi', '1Ei'];

function checkFieldRef({ apiVersion, fieldPath }: Required<Source>['fieldRef'], report: Report): void {
  if (apiVersion && apiVersion !== 'v1') report('must be v1', 'apiVersion');
  const [, map, key = ''] = /^metadata\.(labels|annotations)\['(.*)'\]$/.exec(fieldPath) ?? [];
  if (map ? isQualifiedName(map === 'labels' ? key : key.toLowerCase()) : POD_FIELDS.includes(fieldPath)) return;
  report(`must be ${POD_FIELDS.join(', ')}, metadata.labels['KEY'] or metadata.annotations['KEY']`, 'fieldPath');
}

function checkResourceRef({ resource, divisor }: Required<Source>['resourceFieldRef'], report: Report): void {
  if (!/^(limits|requests)\.(cpu|memory|ephemeral-storage|hugepages-.+)$/.test(resource)) {
    report('must be limits.NAME or requests.NAME, for cpu, memory, ephemeral-storage or hugepages-SIZE', 'resource');
    return;
  }
  const divisors = resource.endsWith('.cpu') ? CPU_DIVISORS : BYTE_DIVISORS;
  if (divisor !== undefined && tryQuantity(divisor) !== 0n && !divisors.includes(String(divisor))) {
    report(`must be one of ${divisors.join(', ')}`, 'divisor');
  }
}

function checkSource(source: Source, report: Report): void {
  if (Object.values(source).filter(Boolean).length !== 1) report(`set exactly one of ${SOURCES.join(', ')}`);
  for (const kind of ['secretKeyRef', 'configMapKeyRef'] as const) {
    if (!source[kind]) continue;
    const { name = '', key } = source[kind];
    if (!isSubdomain(name)) report(`must name the object to read: ${USE_SUBDOMAIN}`, kind, 'name');
    if (!isDataKey(key)) report('must name a key: use up to 253 letters, digits, "-", "_" and "."', kind, 'key');
  }
  if (source.fieldRef) checkFieldRef(source.fieldRef, below(report, 'fieldRef'));
  if (source.resourceFieldRef) checkResourceRef(source.resourceFieldRef, below(report, 'resourceFieldRef'));
  if (source.fileKeyRef && !isRelativePath(source.fileKeyRef.path || '/')) {
    report('must be a relative path without ".."', 'fileKeyRef', 'path');
  }
}

export function checkEnv(env: Env, report: Report): void {
  env.forEach(({ name, value, valueFrom }, index) => {
    if (!/^[ -<>-~]+$/.test(name)) report('must be printable ASCII without "=", such as MY_VARIABLE', index, 'name');
    if (!valueFrom) return;
    if (value) report('value and valueFrom exclude each other: remove one of them', index, 'valueFrom');
    checkSource(valueFrom, below(report, index, 'valueFrom'));
  });
}
