// Rules on the rendered Pod, for what only shows once its parts are put together. Paths are the Pod's.
import type { V1Container, V1PodSpec, V1Volume } from '@kubernetes/client-node';
import { isLabel } from '../../kube/names.ts';
import { MARIMO_PORT_NAME, PORT_NAME } from '../children.ts';
import { below, forEachRepeat, nearest, type Path, quote, type Report } from '../findings.ts';
import { DATA_VOLUME, NOTEBOOK_DIR } from '../names.ts';
import type { Notebook } from '../schema.ts';
import { type Container, checkChoice, checkContainer, checkIds } from './container.ts';
import { USE_LABEL } from './names.ts';
import { checkPodSettings } from './scheduling.ts';

const PROBES = ['startupProbe', 'readinessProbe', 'livenessProbe'] as const;
const HANDLERS = ['exec', 'httpGet', 'tcpSocket', 'grpc'] as const;
/** Searching all of a long list for each missing name would be quadratic. */
const MAX_SUGGESTED = 32;

export function containersOf(pod: V1PodSpec): { container: V1Container; path: Path }[] {
  return (['initContainers', 'containers'] as const).flatMap((list) =>
    (pod[list] ?? []).map((container, index) => ({ container, path: [list, index] })),
  );
}

/** Whether marimo still has its files. If not, other findings would only be echoes. */
export function checkMarimoIsKept(pod: V1PodSpec, { metadata, spec }: Notebook, report: Report): boolean {
  const [marimo] = pod.containers;
  const volume = pod.volumes?.find(({ name }) => name === DATA_VOLUME);
  const mount = marimo?.volumeMounts?.find(({ mountPath }) => mountPath === NOTEBOOK_DIR);
  const isKept = marimo && volume && mount?.name === DATA_VOLUME;
  const keep = 'patch it by name, without $patch: delete or replace';
  if (!volume) report(`removes the volume ${DATA_VOLUME}, which holds the notebook's files: ${keep}`, 'volumes');
  else if (!isKept)
    report(`must leave ${DATA_VOLUME} mounted at ${NOTEBOOK_DIR} in marimo: use another path`, 'containers');
  else if (spec.storage && volume.persistentVolumeClaim?.claimName !== metadata.name) {
    report(`takes ${DATA_VOLUME} off the notebook's storage: add a volume under another name`, 'volumes');
  } else if (
    !marimo.ports?.some(({ name, containerPort }) => name === MARIMO_PORT_NAME && containerPort === spec.port)
  ) {
    report(`must leave marimo's port "${MARIMO_PORT_NAME}" as it is: set spec.port instead`, 'containers');
  }
  return Boolean(isKept);
}

function checkVolume(volume: V1Volume, report: Report): void {
  const { name, ...sources } = volume;
  if (!isLabel(name)) report(`${quote(name)} cannot name a volume: ${USE_LABEL}`, 'name');
  if (Object.keys(sources).length > 1) report('has more than one source: keep one, or choose another name');
}

function checkReferences(container: V1Container, volumes: Set<string>, claims: Set<string>, report: Report): void {
  const { volumeMounts = [], resources } = container;
  volumeMounts.forEach(({ name }, index) => {
    if (volumes.has(name)) return;
    const meant = volumes.size <= MAX_SUGGESTED ? nearest(name, [...volumes]) : undefined;
    const fix = meant ? `did you mean ${quote(meant)}?` : 'add it under spec.podOverrides.volumes';
    report(`there is no volume ${quote(name)}: ${fix}`, 'volumeMounts', index, 'name');
  });
  forEachRepeat(
    volumeMounts,
    ({ mountPath }) => mountPath,
    (index) => report('another volume is mounted here: choose another path', 'volumeMounts', index, 'mountPath'),
  );
  const used = new Set<string>();
  resources?.claims?.forEach(({ name, request }, index) => {
    const here = below(report, 'resources', 'claims', index);
    if (!claims.has(name)) here('there is no such claim: add it under spec.podOverrides.resourceClaims', 'name');
    else if (used.has(`${name}/${request}`)) here('repeats an earlier claim: remove it', 'name');
    used.add(`${name}/${request}`);
  });
}

/** What only `podOverrides` can get wrong in a container. */
function checkPatchedContainer(container: V1Container, isInit: boolean, report: Report): void {
  const { name, ports = [], imagePullPolicy, restartPolicy, securityContext = {} } = container;
  if (!isLabel(name)) report(`${quote(name)} cannot name a container: ${USE_LABEL}`, 'name');
  checkContainer(container as Container, report);
  checkIds(securityContext, below(report, 'securityContext'));
  checkChoice(imagePullPolicy, ['Always', 'IfNotPresent', 'Never'], report, 'imagePullPolicy');
  ports.forEach(({ name, containerPort, protocol }, index) => {
    const here = below(report, 'ports', index);
    if (containerPort < 1 || containerPort > 65535) here('must be from 1 to 65535', 'containerPort');
    if (name && !PORT_NAME.test(name)) here('use up to 15 lower-case letters, digits and "-", with a letter', 'name');
    checkChoice(protocol, ['TCP', 'UDP', 'SCTP'], here, 'protocol');
  });
  for (const kind of PROBES) {
    const probe = container[kind];
    if (!probe) continue;
    if (isInit && restartPolicy !== 'Always') report('is not for init containers: remove it', kind);
    if (HANDLERS.filter((handler) => probe[handler]).length !== 1) {
      report(`needs exactly one of ${HANDLERS.join(', ')}: to replace ours, add $patch: replace`, kind);
    }
  }
}

/** The containers of a Pod share one network, and the Service finds ports by name. */
function checkCollisions(containers: ReturnType<typeof containersOf>, report: Report): void {
  forEachRepeat(
    containers,
    ({ container }) => container.name,
    (_, { path }) => report('another container has this name: choose another', ...path, 'name'),
  );
  const ports = containers.flatMap(({ container: { ports = [] }, path }) =>
    ports.map((port, index) => ({ ...port, path: [...path, 'ports', index] })),
  );
  forEachRepeat(
    ports,
    ({ containerPort, protocol = 'TCP' }) => `${containerPort}/${protocol}`,
    (_, { path }) => report('is in use in this Pod: choose another', ...path, 'containerPort'),
  );
  forEachRepeat(
    ports,
    ({ name }) => name || undefined,
    (_, { path }) => report('another port has this name: choose another', ...path, 'name'),
  );
}

export function checkPod(pod: V1PodSpec, isPatched: boolean, report: Report): void {
  const containers = containersOf(pod);
  const volumes = new Set(pod.volumes?.map(({ name }) => name));
  const claims = new Set(pod.resourceClaims?.map(({ name }) => name));
  for (const { container, path } of containers) {
    const here = below(report, ...path);
    checkReferences(container, volumes, claims, here);
    if (container.securityContext?.procMount === 'Unmasked' && pod.hostUsers !== false) {
      here('needs a user namespace: set spec.podOverrides.hostUsers to false', 'securityContext', 'procMount');
    }
    if (isPatched) checkPatchedContainer(container, path[0] === 'initContainers', here);
  }
  if (!isPatched) return;
  checkCollisions(containers, report);
  pod.volumes?.forEach((volume, index) => checkVolume(volume, below(report, 'volumes', index)));
  forEachRepeat(
    pod.volumes ?? [],
    ({ name }) => name,
    (index) => report('another volume has this name: choose another', 'volumes', index, 'name'),
  );
  checkPodSettings(pod, report);
}
