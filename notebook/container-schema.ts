// The parts of a Kubernetes container that a notebook's spec exposes.
import { Optional as optional, type TProperties, Type } from '@sinclair/typebox';

export const text = (description: string, more: object = {}) => Type.String({ description, ...more });
export const flag = (description: string) => Type.Boolean({ description });
export const object = <T extends TProperties>(description: string, properties: T, more: object = {}) =>
  Type.Object(properties, { description, ...more });
export const choice = <const T extends string>(description: string, values: T[], more: object = {}) =>
  Type.Unsafe<T>({ type: 'string', enum: values, description, ...more });
export const port = (description: string, more: object = {}) =>
  Type.Integer({ description, minimum: 1, maximum: 65535, ...more });

const id = (description: string) => Type.Integer({ description, minimum: 0, maximum: 2 ** 31 - 1 });
const quantity = (description: string) =>
  Type.Unsafe<string | number>({ description, 'x-kubernetes-int-or-string': true });
const resourceList = (description: string) =>
  Type.Unsafe<Record<string, string | number>>({
    type: 'object',
    description,
    maxProperties: 32,
    additionalProperties: quantity('An amount, such as 500m, 2 or 4Gi.'),
  });

export const keyOf = (kind: string) => ({
  name: optional(text(`The ${kind}'s name, in the notebook's namespace.`)),
  key: text(`The key within the ${kind}.`),
  optional: optional(flag(`Start even if the ${kind} or the key is missing.`)),
});

const valueFrom = object('Where the value comes from. Set exactly one source.', {
  secretKeyRef: optional(object('A key of a Secret.', keyOf('Secret'))),
  configMapKeyRef: optional(object('A key of a ConfigMap.', keyOf('ConfigMap'))),
  fieldRef: optional(
    object('A field of the Pod.', {
      apiVersion: optional(text('The version that fieldPath is written for: v1.')),
      fieldPath: text('The field, such as metadata.name or status.podIP.'),
    }),
  ),
  resourceFieldRef: optional(
    object("A container's request or limit.", {
      containerName: optional(text('The container. Defaults to this one.')),
      resource: text('The amount to read, such as limits.memory.'),
      divisor: optional(quantity('The unit of the result, such as 1Mi. Defaults to 1.')),
    }),
  ),
  fileKeyRef: optional(
    object('A key of an env file in an emptyDir volume. Needs the EnvFiles feature gate.', {
      volumeName: text('The volume that holds the file.'),
      path: text('The file, relative to the volume.'),
      key: text('The key within the file.'),
      optional: optional(flag('Start even if the file or the key is missing.')),
    }),
  ),
});

export const env = (description: string) =>
  Type.Array(
    object('An environment variable.', {
      name: text("The variable's name."),
      value: optional(text('Its value. As in a Pod, $(OTHER) expands an earlier variable. Excludes valueFrom.')),
      valueFrom: optional(valueFrom),
    }),
    { description, maxItems: 1000 },
  );

export const requestsAndLimits = {
  requests: optional(resourceList('What the scheduler reserves, such as {cpu: 500m, memory: 1Gi}.')),
  limits: optional(resourceList('The most that may be used, such as {memory: 4Gi, nvidia.com/gpu: 1}.')),
};

export const resourceClaims = Type.Array(
  object('A claim that the container uses.', {
    name: text('An entry of podOverrides.resourceClaims.'),
    request: optional(text('One request within the claim. Defaults to all of them.')),
  }),
  { description: 'Devices from dynamic resource allocation.', maxItems: 32 },
);

export const strings = (description: string) => Type.Array(Type.String(), { description, maxItems: 256 });

const profile = (description: string) =>
  object(description, {
    type: text('RuntimeDefault, Localhost or Unconfined.'),
    localhostProfile: optional(text('The profile on the node, for type Localhost.')),
  });

export const securityContext = object("The sidecar's security settings, as on a container in a Pod.", {
  privileged: optional(flag('Give it root on the node. Its mounts in the notebook folder then reach marimo.')),
  allowPrivilegeEscalation: optional(flag('Let a process gain more privileges than its parent.')),
  readOnlyRootFilesystem: optional(flag("Make the image's files read-only.")),
  runAsNonRoot: optional(flag('Refuse to start as uid 0.')),
  runAsUser: optional(id("The uid. Defaults to the image's user.")),
  runAsGroup: optional(id("The primary gid. Defaults to the image's group.")),
  procMount: optional(text('Default or Unmasked.')),
  capabilities: optional(
    object('Linux capabilities.', {
      add: optional(strings('Capabilities to add.')),
      drop: optional(strings('Capabilities to drop, or ALL.')),
    }),
  ),
  seccompProfile: optional(profile('The seccomp profile.')),
  appArmorProfile: optional(profile('The AppArmor profile.')),
  seLinuxOptions: optional(
    object('The SELinux context.', {
      user: optional(text('The SELinux user.')),
      role: optional(text('The SELinux role.')),
      type: optional(text('The SELinux type.')),
      level: optional(text('The SELinux level.')),
    }),
  ),
  windowsOptions: optional(
    object('Settings for Windows nodes.', {
      gmsaCredentialSpec: optional(text('A GMSA credential spec, inline.')),
      gmsaCredentialSpecName: optional(text('A GMSA credential spec, by name.')),
      hostProcess: optional(flag('Run as a host process.')),
      runAsUserName: optional(text('The Windows user.')),
    }),
  ),
});

export const volumeMounts = Type.Array(
  object('A volume and where it appears.', {
    name: text('A volume from podOverrides.volumes, or notebook-data.'),
    mountPath: text('The path in the container.'),
    readOnly: optional(flag('Mount it read-only.')),
    subPath: optional(text('Mount only this path within the volume.')),
    mountPropagation: optional(
      choice('Whether later mounts pass between node and container.', ['None', 'HostToContainer', 'Bidirectional']),
    ),
  }),
  { description: 'Volumes to mount besides the notebook folder.', maxItems: 64 },
);
