// A volume whose Secret or ConfigMap is missing holds a Pod up with no word in its status. So such volumes are made
// optional, and a first init container holds the Pod up in their place, and says why.
import type { V1Container, V1KeyToPath, V1PodSpec, V1Volume } from '@kubernetes/client-node';
import { CONTENT_VOLUME, SECRETS_CONTAINER } from './pod-names.ts';
import { initResources, literal, ourSecurityContext, shell } from './pod-parts.ts';
import { SECRETS_SCRIPT } from './pod-scripts.ts';
import type { NotebookSpec } from './schema.ts';
import type { Settings } from './settings.ts';

const ROOT = '/volumes';

export interface AwaitedFile {
  /** As the init container sees and reports it. */
  path: string;
  kind: 'Secret' | 'ConfigMap';
  name: string | undefined;
  key: string | undefined;
}

export function awaitedFiles({ name: volume, secret, configMap }: V1Volume): AwaitedFile[] {
  const source = secret ?? configMap;
  if (!source) return [];
  const items: Partial<V1KeyToPath>[] = source.items?.length ? source.items : [{}];
  return items.map(({ key, path = '' }) => ({
    path: `${ROOT}/${volume}/..data/${path}`,
    kind: secret ? 'Secret' : 'ConfigMap',
    name: secret ? secret.secretName : configMap?.name,
    key,
  }));
}

function asOptional(volume: V1Volume): V1Volume {
  const kind = volume.secret ? 'secret' : 'configMap';
  return { ...volume, [kind]: { ...volume[kind], optional: true } };
}

/** Takes the Pod's spec with podOverrides merged in. */
export function awaitingSecrets(pod: V1PodSpec, spec: NotebookSpec, settings: Settings): V1PodSpec {
  const { containers, initContainers = [], volumes = [] } = pod;
  const mounted = new Set(
    [...containers, ...initContainers].flatMap(({ volumeMounts = [] }) => volumeMounts.map(({ name }) => name)),
  );
  const isAwaited = ({ name, secret, configMap }: V1Volume): boolean => {
    const source = secret ?? configMap;
    return source !== undefined && !source.optional && mounted.has(name) && name !== CONTENT_VOLUME;
  };
  const awaited = volumes.filter(isAwaited);
  if (awaited.length === 0) return pod;

  const password = spec.auth?.password?.secretKeyRef;
  const container: V1Container = {
    name: SECRETS_CONTAINER,
    image: settings.initImage,
    command: shell(SECRETS_SCRIPT, SECRETS_CONTAINER),
    args: awaited.flatMap(awaitedFiles).map(({ path }) => literal(path)),
    // Never read. The kubelet tries a variable again within seconds, and refreshes a volume only once a minute.
    env: password && [{ name: 'PASSWORD', valueFrom: { secretKeyRef: { name: password.name, key: password.key } } }],
    volumeMounts: awaited.map(({ name }) => ({ name, mountPath: `${ROOT}/${name}`, readOnly: true })),
    resources: initResources(spec),
    securityContext: ourSecurityContext(spec, settings),
    ...initContainers.find(({ name }) => name === SECRETS_CONTAINER),
  };
  return {
    ...pod,
    initContainers: [container, ...initContainers.filter(({ name }) => name !== SECRETS_CONTAINER)],
    volumes: volumes.map((volume) => (isAwaited(volume) ? asOptional(volume) : volume)),
  };
}
