// The desired Pod.
import type { V1PodSpec, V1Volume } from '@kubernetes/client-node';
import { POD_SPEC } from '../kube/pod-types.ts';
import type { Pod } from '../kube/resources.ts';
import { MergeError, strategicMerge } from '../kube/strategic-merge.ts';
import { childMetadata } from './children.ts';
import { hashAnnotations } from './hash.ts';
import { DATA_VOLUME, MARIMO_CONTAINER, TEMPLATE_ANNOTATION } from './names.ts';
import { filesPart, PASSWD_ANNOTATION, passwdForSsh } from './pod-files.ts';
import { marimoPart } from './pod-marimo.ts';
import { awaitingSecrets } from './pod-secrets.ts';
import { bucketParts, sidecarContainer, sidecarVolumes } from './pod-sidecars.ts';
import type { Notebook } from './schema.ts';
import type { Settings } from './settings.ts';

/** Raise it with any change to what a notebook renders as. Older Pods then show RestartPending. */
export const TEMPLATE_VERSION = '1';

/** marimo stops within a second or two. A sidecar that ignores SIGTERM holds a restart up for all of this. */
const GRACE_SECONDS = 5;
/** s3fs may have uploads to finish. */
const GRACE_SECONDS_WITH_BUCKETS = 30;

/** Before podOverrides. */
export function basePodSpec(notebook: Notebook, settings: Settings): V1PodSpec {
  const { spec, metadata } = notebook;
  const buckets = bucketParts(spec, settings);
  const bucketMounts = buckets.map(({ mount }) => mount);
  const marimo = marimoPart(spec, settings, bucketMounts);
  const files = filesPart(notebook, settings);
  const data: V1Volume = spec.storage
    ? { name: DATA_VOLUME, persistentVolumeClaim: { claimName: metadata.name } }
    : { name: DATA_VOLUME, emptyDir: {} };
  const namesAccount = spec.podOverrides?.serviceAccountName || spec.podOverrides?.serviceAccount;
  return {
    initContainers: files && [files.container],
    containers: [
      marimo.container,
      ...buckets.map(({ container }) => container),
      ...(spec.sidecars ?? []).map((sidecar) => sidecarContainer(sidecar, bucketMounts)),
    ],
    volumes: [data, ...[marimo, files, ...buckets].flatMap((part) => part?.volumes ?? []), ...sidecarVolumes(spec)],
    securityContext: {
      fsGroup: settings.notebookUid,
      // Otherwise every start would walk the whole volume.
      fsGroupChangePolicy: 'OnRootMismatch',
      seccompProfile: { type: 'RuntimeDefault' },
    },
    automountServiceAccountToken: namesAccount ? undefined : false,
    enableServiceLinks: false,
    terminationGracePeriodSeconds: buckets.length > 0 ? GRACE_SECONDS_WITH_BUCKETS : GRACE_SECONDS,
  };
}

/** A merge puts new containers first, and `kubectl exec` and `kubectl logs` take the first one. */
function withMarimoFirst(pod: V1PodSpec): V1PodSpec {
  const marimo = pod.containers?.find(({ name }) => name === MARIMO_CONTAINER);
  if (!marimo) throw new MergeError('containers', `must keep the ${MARIMO_CONTAINER} container`);
  return { ...pod, containers: [marimo, ...pod.containers.filter((container) => container !== marimo)] };
}

/** Throws a MergeError, whose path is within podOverrides, or a MountError. */
export function desiredPodSpec(notebook: Notebook, settings: Settings): V1PodSpec {
  const { spec } = notebook;
  const base = basePodSpec(notebook, settings);
  const merged = spec.podOverrides ? withMarimoFirst(strategicMerge(base, spec.podOverrides, POD_SPEC)) : base;
  return awaitingSecrets(merged, spec, settings);
}

export function desiredPod(notebook: Notebook, settings: Settings): Pod {
  const passwd = passwdForSsh(notebook.spec, settings);
  const annotations = {
    ...hashAnnotations(notebook),
    [TEMPLATE_ANNOTATION]: TEMPLATE_VERSION,
    // A service mesh may put its own container first.
    'kubectl.kubernetes.io/default-container': MARIMO_CONTAINER,
    ...(passwd && { [PASSWD_ANNOTATION]: passwd }),
  };
  const metadata = { ...childMetadata(notebook), annotations };
  return { apiVersion: 'v1', kind: 'Pod', metadata, spec: desiredPodSpec(notebook, settings) };
}
