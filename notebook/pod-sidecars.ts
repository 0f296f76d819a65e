// The containers beside marimo: users' sidecars, and an s3fs for each `cw://` mount.
import type { V1Container, V1Volume, V1VolumeMount } from '@kubernetes/client-node';
import { sidecarPortName } from './children.ts';
import { mountName, mountPointOf, parseMount } from './mounts.ts';
import { DATA_MOUNT, envOf, literal, type Part, resourcesOf, shell, unlessEmpty } from './pod-parts.ts';
import { BUCKET_SCRIPT } from './pod-scripts.ts';
import type { NotebookSpec, Sidecar } from './schema.ts';
import type { Settings } from './settings.ts';

const BUCKET_DIR = '/bucket';
const BUCKET_SECRET = 'cw-credentials';
const SSH_KEY = 'ssh-pubkey';

export interface BucketPart extends Part {
  /** How the other containers see the bucket. */
  mount: V1VolumeMount;
}

/** Public services put the bucket in the host name. An address, a port or a name in the cluster cannot do that. */
function s3fsOptions(endpoint: string): string {
  const { port, hostname } = new URL(endpoint);
  return port || /^[\d.]+$|^[^.]+$|\.svc(\.|$)/.test(hostname) ? '-o use_path_request_style' : '';
}

/** Each bucket has a volume to itself, which carries the mount to any path in the other containers. */
export function bucketParts({ mounts = [] }: NotebookSpec, { s3fsImage, s3Endpoint }: Settings): BucketPart[] {
  return mounts.flatMap((uri, index) => {
    const mount = uri.startsWith('cw://') ? parseMount(uri) : undefined;
    if (mount?.scheme !== 'cw') return [];
    const name = mountName(index);
    // s3fs mounts first and checks the bucket after. It answers only once that has passed.
    const answers = `grep -q ' ${BUCKET_DIR} fuse' /proc/mounts && stat ${BUCKET_DIR}/.`;
    const container: V1Container = {
      name,
      image: s3fsImage,
      command: shell(BUCKET_SCRIPT, name),
      args: [literal(mount.path ? `${mount.bucket}:/${mount.path}` : mount.bucket), BUCKET_DIR],
      env: [
        { name: 'S3_ENDPOINT', value: literal(s3Endpoint) },
        { name: 'S3FS_OPTIONS', value: s3fsOptions(s3Endpoint) },
        ...['AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY'].map((key) => ({
          name: key,
          valueFrom: { secretKeyRef: { name: BUCKET_SECRET, key } },
        })),
      ],
      resources: { requests: { cpu: '50m', memory: '128Mi' }, limits: { cpu: '1', memory: '1Gi' } },
      volumeMounts: [{ name, mountPath: BUCKET_DIR, mountPropagation: 'Bidirectional' }],
      startupProbe: {
        exec: { command: ['sh', '-c', answers] },
        periodSeconds: 1,
        timeoutSeconds: 10,
        failureThreshold: 120,
      },
      // FUSE needs root, whatever uid podOverrides gives the Pod.
      securityContext: { privileged: true, runAsUser: 0, runAsNonRoot: false },
    };
    return {
      container,
      volumes: [{ name, emptyDir: {} }],
      mount: { name, mountPath: mountPointOf(mount, index), mountPropagation: 'HostToContainer' },
    };
  });
}

/** The kubectl plugin names its SSH servers so, and expects them to get the user's public key. */
function servesSsh({ name }: Sidecar): boolean {
  return name.startsWith('sshfs-');
}

export function sidecarVolumes({ sidecars = [] }: NotebookSpec): V1Volume[] {
  return sidecars.some(servesSsh) ? [{ name: SSH_KEY, secret: { secretName: SSH_KEY } }] : [];
}

export function sidecarContainer(sidecar: Sidecar, bucketMounts: V1VolumeMount[]): V1Container {
  const { name, image, exposePort, securityContext, volumeMounts = [] } = sidecar;
  // A mount inside a bidirectional one would leak onto the node, so a privileged sidecar gets no buckets.
  const shared: V1VolumeMount[] = securityContext?.privileged
    ? [{ ...DATA_MOUNT, mountPropagation: 'Bidirectional' }]
    : [DATA_MOUNT, ...bucketMounts];
  if (servesSsh(sidecar)) shared.push({ name: SSH_KEY, mountPath: `/config/${SSH_KEY}`, readOnly: true });
  const isFree = ({ mountPath }: V1VolumeMount): boolean => !volumeMounts.some((own) => own.mountPath === mountPath);
  return {
    name,
    image,
    command: unlessEmpty(sidecar.command),
    args: unlessEmpty(sidecar.args),
    env: envOf(sidecar.env),
    ports: exposePort ? [{ name: sidecarPortName(name), containerPort: exposePort }] : undefined,
    resources: resourcesOf(sidecar.resources),
    volumeMounts: [...shared.filter(isFree), ...volumeMounts],
    securityContext: unlessEmpty(securityContext),
  };
}
