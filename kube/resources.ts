import type {
  CoreV1Event,
  V1ConfigMap,
  V1OwnerReference,
  V1PersistentVolumeClaim,
  V1Pod,
  V1ResourceQuota,
  V1Secret,
  V1Service,
} from '@kubernetes/client-node';

/** Object metadata as it is on the wire, where times are strings. */
export interface Metadata {
  name: string;
  namespace?: string;
  generateName?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  deletionGracePeriodSeconds?: number;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  managedFields?: { time?: string; fieldsV1?: Record<string, object> }[];
  ownerReferences?: V1OwnerReference[];
}

export interface KubeObject {
  metadata: Metadata;
}

export type OnWire<T> = Omit<T, 'metadata'> & KubeObject;

export interface Resource<T extends KubeObject = KubeObject> {
  apiVersion: string;
  kind: string;
  plural: string;
  /** Never set: it carries the objects' type. */
  object?: T;
}

/** Names one object. Without a namespace, a cluster-scoped one. */
export interface Ref {
  name: string;
  namespace?: string;
}

export type Pod = OnWire<V1Pod>;
export type Service = OnWire<V1Service>;
export type Claim = OnWire<V1PersistentVolumeClaim>;
export type ConfigMap = OnWire<V1ConfigMap>;

function core<T>(kind: string): Resource<OnWire<T>> {
  return { apiVersion: 'v1', kind, plural: `${kind.toLowerCase()}s` };
}

export const PODS = core<V1Pod>('Pod');
export const SERVICES = core<V1Service>('Service');
export const CLAIMS = core<V1PersistentVolumeClaim>('PersistentVolumeClaim');
export const CONFIG_MAPS = core<V1ConfigMap>('ConfigMap');
export const SECRETS = core<V1Secret>('Secret');
export const EVENTS = core<CoreV1Event>('Event');
export const QUOTAS = core<V1ResourceQuota>('ResourceQuota');

function segment(name: string): string {
  // Encoding leaves dots alone, and an empty name would address the whole collection.
  if (name === '' || name === '.' || name === '..') throw new Error(`"${name}" is not a name`);
  return encodeURIComponent(name);
}

export function collectionPath({ apiVersion, plural }: Resource, namespace?: string): string {
  const root = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;
  return namespace === undefined ? `${root}/${plural}` : `${root}/namespaces/${segment(namespace)}/${plural}`;
}

export function objectPath(resource: Resource, { namespace, name }: Ref): string {
  return `${collectionPath(resource, namespace)}/${segment(name)}`;
}

export function keyOf({ namespace, name }: Ref): string {
  return `${namespace}/${name}`;
}
