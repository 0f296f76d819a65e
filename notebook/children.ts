// The desired Service, PVC and ConfigMap, and the metadata that all children share.
import type { V1OwnerReference, V1ServicePort } from '@kubernetes/client-node';
import type { Claim, ConfigMap, Metadata, Service } from '../kube/resources.ts';
import { sha256, sourceHash } from './hash.ts';
import {
  CONTENT_KEY,
  CREATED_FOR_ANNOTATION,
  childLabels,
  configMapName,
  NOTEBOOKS,
  SOURCE_HASH_ANNOTATION,
} from './names.ts';
import type { Notebook, NotebookSpec } from './schema.ts';

export const MARIMO_PORT_NAME = 'http';

/** What Kubernetes allows as a container port's name: 15 characters, a letter among them, no `--`. */
export const PORT_NAME = /^(?=.{1,15}$)(?=.*[a-z])[a-z0-9]+(-[a-z0-9]+)*$/;

/** The sidecar's own name where that can name a port, as in marimo-operator's Pods. Otherwise one made from it. */
export function sidecarPortName(sidecar: string): string {
  return PORT_NAME.test(sidecar) && sidecar !== MARIMO_PORT_NAME ? sidecar : `port-${sha256(sidecar).slice(0, 10)}`;
}

/** Without `blockOwnerDeletion`, which on OpenShift needs a permission on the notebook's finalizers. */
export function ownerReference({ metadata: { name, uid = '' } }: Notebook): V1OwnerReference {
  return { apiVersion: NOTEBOOKS.apiVersion, kind: NOTEBOOKS.kind, name, uid, controller: true };
}

/** A notebook that is not stored yet has no UID, and so owns nothing. */
export function childMetadata(notebook: Notebook, owned = true): Metadata {
  const { name, namespace, uid } = notebook.metadata;
  const ownerReferences = owned && uid ? [ownerReference(notebook)] : undefined;
  return { name, namespace, labels: childLabels(name), ownerReferences };
}

/** Targets are named, so that the Service still reaches the old Pod while an edit of `port` is refused. */
function servicePorts({ port, sidecars = [] }: NotebookSpec): V1ServicePort[] {
  const exposed = (name: string, port: number): V1ServicePort => ({ name, port, targetPort: name, protocol: 'TCP' });
  return [
    exposed(MARIMO_PORT_NAME, port),
    ...sidecars.flatMap(({ name, exposePort }) => (exposePort ? exposed(sidecarPortName(name), exposePort) : [])),
  ];
}

export function desiredService(notebook: Notebook): Service {
  return {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: childMetadata(notebook),
    spec: { type: 'ClusterIP', selector: childLabels(notebook.metadata.name), ports: servicePorts(notebook.spec) },
  };
}

export function ownsClaim({ volumeRetention }: NotebookSpec): boolean {
  return volumeRetention === 'Delete';
}

export function desiredClaim(notebook: Notebook): Claim | undefined {
  const { spec, metadata } = notebook;
  if (!spec.storage) return undefined;
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: {
      ...childMetadata(notebook, ownsClaim(spec)),
      annotations: metadata.uid ? { [CREATED_FOR_ANNOTATION]: metadata.uid } : undefined,
    },
    spec: {
      accessModes: ['ReadWriteOnce'],
      storageClassName: spec.storage.storageClassName,
      resources: { requests: { storage: spec.storage.size } },
    },
  };
}

export function desiredConfigMap(notebook: Notebook): ConfigMap | undefined {
  const { spec, metadata } = notebook;
  if (!spec.content) return undefined;
  return {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: {
      ...childMetadata(notebook),
      name: configMapName(metadata.name),
      annotations: { [SOURCE_HASH_ANNOTATION]: sourceHash(spec) ?? '' },
    },
    data: { [CONTENT_KEY]: spec.content },
  };
}
