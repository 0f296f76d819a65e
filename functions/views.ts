// What `plan` knows of a notebook and its children. Every trigger reduces objects to these views, and caches no more.
import type { V1OwnerReference, V1ServiceSpec } from '@kubernetes/client-node';
import type { Viewed } from '../kube/cache.ts';
import {
  CLAIMS,
  type Claim,
  CONFIG_MAPS,
  type ConfigMap,
  type KubeObject,
  PODS,
  type Pod,
  type Ref,
  SERVICES,
  type Service,
} from '../kube/resources.ts';
import { podHash, sha256, sourceHash } from '../notebook/hash.ts';
import {
  CHILD_SELECTOR,
  CONFIG_MAP_SUFFIX,
  CONTENT_KEY,
  CREATED_FOR_ANNOTATION,
  childLabels,
  configMapName,
  DATA_VOLUME,
  FIELD_DIGESTS_ANNOTATION,
  HASH_ANNOTATION,
  NOTEBOOKS,
  RESTARTED_AT_ANNOTATION,
  SOURCE_HASH_ANNOTATION,
  TEMPLATE_ANNOTATION,
} from '../notebook/names.ts';
import { podAuth } from '../notebook/pod-auth.ts';
import { specProblems } from '../notebook/problems.ts';
import type { Condition, Notebook, NotebookStatus } from '../notebook/schema.ts';
import type { Settings } from '../notebook/settings.ts';
import { diagnosePod } from './diagnosis.ts';

export interface NotebookView extends Notebook {
  /** Undefined only together with a `problem`. */
  hash: string | undefined;
  sourceHash: string | undefined;
  /** Why no child can be made from this spec. */
  problem: string | undefined;
  /** This version is the result of this process's own status write. */
  isStatusFromHere: boolean;
}

function viewNotebook({ metadata, spec, status }: Notebook, settings: Settings): NotebookView {
  const { name, namespace, uid, resourceVersion, generation, creationTimestamp, deletionTimestamp } = metadata;
  const restartedAt = metadata.annotations?.[RESTARTED_AT_ANNOTATION];
  const annotations = restartedAt ? { [RESTARTED_AT_ANNOTATION]: restartedAt } : undefined;
  const notebook: NotebookView = {
    metadata: { name, namespace, uid, resourceVersion, generation, creationTimestamp, deletionTimestamp, annotations },
    spec,
    status,
    hash: undefined,
    sourceHash: undefined,
    problem: undefined,
    isStatusFromHere: false,
  };
  // One object that threw here would stop the watch for all.
  try {
    const problems = specProblems(notebook, settings).map(({ field, message }) => `${field}: ${message}`);
    notebook.problem = problems.join('; ') || undefined;
    notebook.hash = podHash(notebook);
    notebook.sourceHash = sourceHash(spec);
  } catch {
    notebook.problem ??= 'spec: cannot be hashed';
  }
  return notebook;
}

/** Whether the stored status is about this generation. `status.observedGeneration` itself can be held back. */
export function isDescribed({ metadata, status }: NotebookView): boolean {
  return readyCondition(status)?.observedGeneration === metadata.generation;
}

export function readyCondition(status: NotebookStatus | undefined): Condition | undefined {
  return status?.conditions?.find(({ type }) => type === 'Ready');
}

export function notebookKind(settings: Settings): Viewed<Notebook, NotebookView> {
  return { resource: NOTEBOOKS, view: (notebook) => viewNotebook(notebook, settings) };
}

export interface ChildView extends KubeObject {
  owners: V1OwnerReference[];
  /** Has all three labels of the notebook that it is named for. */
  isLabelled: boolean;
  isTerminating: boolean;
}

function viewChild({ metadata }: KubeObject, notebookName = metadata.name): ChildView {
  const { name, namespace, uid, resourceVersion, labels, ownerReferences, deletionTimestamp } = metadata;
  return {
    metadata: { name, namespace, uid, resourceVersion },
    owners: ownerReferences ?? [],
    isLabelled: Object.entries(childLabels(notebookName)).every(([key, value]) => labels?.[key] === value),
    isTerminating: deletionTimestamp !== undefined,
  };
}

export interface PodView extends ChildView {
  hash: string | undefined;
  fieldDigests: string | undefined;
  /** Undefined on a Pod that we did not make. */
  template: string | undefined;
  isOpen: boolean;
  createdAt: string;
  mountsClaim: boolean;
  hasEnded: boolean;
  /** Undefined when the Pod is ready. */
  diagnosis: ReturnType<typeof diagnosePod>;
}

function viewPod(pod: Pod): PodView {
  const { annotations } = pod.metadata;
  return Object.assign(viewChild(pod), {
    hash: annotations?.[HASH_ANNOTATION] || undefined,
    fieldDigests: annotations?.[FIELD_DIGESTS_ANNOTATION],
    template: annotations?.[TEMPLATE_ANNOTATION],
    isOpen: podAuth(pod.spec) === 'Open',
    createdAt: pod.metadata.creationTimestamp ?? '',
    mountsClaim:
      pod.spec?.volumes?.some((volume) => volume.name === DATA_VOLUME && volume.persistentVolumeClaim) ?? false,
    hasEnded: pod.status?.phase === 'Failed' || pod.status?.phase === 'Succeeded',
    diagnosis: diagnosePod(pod),
  });
}

export interface ServiceView extends ChildView {
  routing: string;
  /** Selector keys that are not among our labels. */
  extraSelectors: string[];
}

/** All that we hold a Service to, in a form that compares. */
export function routingOf({ type, selector = {}, ports = [] }: V1ServiceSpec = {}): string {
  const selected = Object.keys(selector).sort();
  const targets = ports.map(({ name, protocol, port, targetPort }) => `${name}/${protocol}/${port}>${targetPort}`);
  return [type, ...selected.map((key) => `${key}=${selector[key]}`), ...targets].join();
}

function viewService(service: Service): ServiceView {
  const labels = childLabels(service.metadata.name);
  return Object.assign(viewChild(service), {
    routing: routingOf(service.spec),
    extraSelectors: Object.keys(service.spec?.selector ?? {}).filter((key) => !Object.hasOwn(labels, key)),
  });
}

export interface ClaimView extends ChildView {
  size: string | undefined;
  storageClass: string | undefined;
  isBound: boolean;
  createdFor: string | undefined;
  createdAt: string;
}

function viewClaim(claim: Claim): ClaimView {
  return Object.assign(viewChild(claim), {
    size: claim.spec?.resources?.requests?.storage,
    storageClass: claim.spec?.storageClassName,
    isBound: claim.status?.phase === 'Bound',
    createdFor: claim.metadata.annotations?.[CREATED_FOR_ANNOTATION],
    createdAt: claim.metadata.creationTimestamp ?? '',
  });
}

export interface ConfigMapView extends ChildView {
  digest: string;
  /** False on one that marimo-operator wrote last. */
  isStamped: boolean;
  dataWrittenAt: string;
}

function viewConfigMap(configMap: ConfigMap): ConfigMapView {
  return Object.assign(viewChild(configMap, notebookNameOf('ConfigMap', configMap.metadata.name)), {
    digest: sha256(configMap.data?.[CONTENT_KEY] ?? ''),
    isStamped: configMap.metadata.annotations?.[SOURCE_HASH_ANNOTATION] !== undefined,
    dataWrittenAt: configMap.metadata.managedFields?.findLast(({ fieldsV1 }) => fieldsV1?.['f:data'])?.time ?? '',
  });
}

/** Whatever stands under each child's name, ours or not. */
export interface Children {
  PersistentVolumeClaim?: ClaimView;
  ConfigMap?: ConfigMapView;
  Service?: ServiceView;
  Pod?: PodView;
}

export type ChildKind = keyof Children;

export const CHILDREN = {
  PersistentVolumeClaim: { resource: CLAIMS, view: viewClaim, labelSelector: CHILD_SELECTOR },
  ConfigMap: { resource: CONFIG_MAPS, view: viewConfigMap, labelSelector: CHILD_SELECTOR },
  Service: { resource: SERVICES, view: viewService, labelSelector: CHILD_SELECTOR },
  Pod: { resource: PODS, view: viewPod, labelSelector: CHILD_SELECTOR },
} as Record<ChildKind, Viewed<KubeObject, ChildView>>;

export const CHILD_KINDS = Object.keys(CHILDREN) as ChildKind[];

export function childRef(kind: ChildKind, { namespace, name }: Ref): Ref {
  return { namespace, name: kind === 'ConfigMap' ? configMapName(name) : name };
}

/** The notebook that an object of this kind and name would belong to. Empty if none could. */
export function notebookNameOf(kind: string, name: string): string {
  if (kind !== 'ConfigMap') return name;
  return name.endsWith(CONFIG_MAP_SUFFIX) ? name.slice(0, -CONFIG_MAP_SUFFIX.length) : '';
}

/** Gathers a notebook's children from any source of views. */
export function childrenFrom(notebook: Ref, find: (kind: ChildKind, ref: Ref) => ChildView | undefined): Children {
  const children: Partial<Record<ChildKind, ChildView>> = {};
  for (const kind of CHILD_KINDS) children[kind] = find(kind, childRef(kind, notebook));
  return children as Children;
}
