// The marimo container.
import type { V1EnvVar, V1Probe, V1Volume, V1VolumeMount } from '@kubernetes/client-node';
import { authMode } from './auth.ts';
import { MARIMO_PORT_NAME } from './children.ts';
import { MARIMO_CONTAINER, NOTEBOOK_DIR } from './names.ts';
import { contentFile } from './pod-files.ts';
import { PASSWORD_DIR, PASSWORD_FILE, STATE_DIR, TOKEN_FILE } from './pod-names.ts';
import { DATA_MOUNT, envOf, literal, ourSecurityContext, type Part, resourcesOf, shell } from './pod-parts.ts';
import { START_SCRIPT } from './pod-scripts.ts';
import type { NotebookSpec } from './schema.ts';
import type { Settings } from './settings.ts';

const STATE_VOLUME = 'marimo-state';
const SHM_VOLUME = 'marimo-shm';
const PASSWORD_VOLUME = 'auth-secret';

/** `run` makes no strong token by itself, so both modes read one from a file. */
const AUTH_OPTIONS = {
  Token: `--token-password-file=${TOKEN_FILE}`,
  Password: `--token-password-file=${PASSWORD_FILE}`,
  Open: '--no-token',
};

/** The volume's root belongs to root, so git would distrust the clone. */
const SAFE_DIRECTORY: V1EnvVar[] = [
  { name: 'GIT_CONFIG_COUNT', value: '1' },
  { name: 'GIT_CONFIG_KEY_0', value: 'safe.directory' },
  { name: 'GIT_CONFIG_VALUE_0', value: NOTEBOOK_DIR },
];

function marimoArgs(spec: NotebookSpec): string[] {
  const auth = authMode(spec);
  return [
    // With --yes, marimo builds a sandbox if, and only if, the file declares dependencies.
    '--yes',
    // The banner would print the password.
    ...(auth === 'Password' ? ['--quiet'] : []),
    spec.mode,
    '--headless',
    '--host=0.0.0.0',
    `--port=${spec.port}`,
    AUTH_OPTIONS[auth],
    ...(spec.mode === 'edit' ? ['--skip-update-check'] : []),
    ...(spec.baseUrl ? [`--base-url=${literal(spec.baseUrl)}`] : []),
    spec.content ? `${NOTEBOOK_DIR}/${contentFile(spec.content)}` : NOTEBOOK_DIR,
  ];
}

function marimoEnv({ source, env = [] }: NotebookSpec): V1EnvVar[] | undefined {
  const configuresGit = env.some(({ name }) => SAFE_DIRECTORY.some((ours) => ours.name === name));
  return envOf(source && !configuresGit ? [...SAFE_DIRECTORY, ...env] : env);
}

export function marimoPart(spec: NotebookSpec, settings: Settings, bucketMounts: V1VolumeMount[]): Part {
  const probe = (periodSeconds: number, failureThreshold: number): V1Probe => ({
    httpGet: { path: `${spec.baseUrl ?? ''}/health`, port: MARIMO_PORT_NAME },
    timeoutSeconds: 5,
    periodSeconds,
    failureThreshold,
  });
  const sidecarMayMount = spec.sidecars?.some(({ securityContext }) => securityContext?.privileged);
  const volumeMounts: V1VolumeMount[] = [
    sidecarMayMount ? { ...DATA_MOUNT, mountPropagation: 'HostToContainer' } : DATA_MOUNT,
    { name: STATE_VOLUME, mountPath: STATE_DIR },
    { name: SHM_VOLUME, mountPath: '/dev/shm' },
    ...bucketMounts,
  ];
  const volumes: V1Volume[] = [
    { name: STATE_VOLUME, emptyDir: {} },
    { name: SHM_VOLUME, emptyDir: { medium: 'Memory' } },
  ];
  if (spec.auth?.password) {
    const { name: secretName, key } = spec.auth.password.secretKeyRef;
    volumeMounts.push({ name: PASSWORD_VOLUME, mountPath: PASSWORD_DIR, readOnly: true });
    volumes.push({ name: PASSWORD_VOLUME, secret: { secretName, items: [{ key, path: 'password' }] } });
  }
  const container = {
    name: MARIMO_CONTAINER,
    image: spec.image,
    command: shell(START_SCRIPT, MARIMO_CONTAINER),
    args: marimoArgs(spec),
    workingDir: NOTEBOOK_DIR,
    env: marimoEnv(spec),
    ports: [{ name: MARIMO_PORT_NAME, containerPort: spec.port }],
    resources: resourcesOf(spec.resources),
    volumeMounts,
    // No startup probe: the kubelet takes most of a second to go from that one to this.
    readinessProbe: probe(1, 6),
    // Half an hour to install dependencies. A restart loses the kernel's state, so it takes five minutes of silence.
    livenessProbe: { ...probe(30, 10), initialDelaySeconds: 1800 },
    securityContext: ourSecurityContext(spec, settings),
  };
  return { container, volumes };
}
