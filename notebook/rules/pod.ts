// Rules on the rendered Pod, for what only shows once its parts are put together. Paths are the Pod's.
import type { V1Container, V1PodSpec } from '@kubernetes/client-node';
import { MARIMO_PORT_NAME } from '../children.ts';
import { below, forEachRepeat, nearest, type Path, quote, type Report } from '../findings.ts';
import { DATA_VOLUME, NOTEBOOK_DIR } from '../names.ts';
import type { Notebook } from '../schema.ts';

/** Searching all of a long list for each missing name would be quadratic. */
const MAX_SUGGESTED = 32;

export function containersOf(pod: Partial<V1PodSpec>): { container: V1Container; path: Path }[] {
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

export function checkPod(pod: V1PodSpec, report: Report): void {
  const containers = containersOf(pod);
  const volumes = new Set(pod.volumes?.map(({ name }) => name));
  const claims = new Set(pod.resourceClaims?.map(({ name }) => name));
  for (const { container, path } of containers) {
    const here = below(report, ...path);
    checkReferences(container, volumes, claims, here);
    if (container.securityContext?.procMount === 'Unmasked' && pod.hostUsers !== false) {
      here('needs a user namespace: set spec.podOverrides.hostUsers to false', 'securityContext', 'procMount');
    }
  }
  checkCollisions(containers, report);
  forEachRepeat(
    pod.volumes ?? [],
    ({ name }) => name,
    (index) => report('another volume has this name: choose another', 'volumes', index, 'name'),
  );
}
