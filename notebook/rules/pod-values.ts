// What the API server demands of single fields of a Pod, by the name of their type in Kubernetes' API.
import { isIP } from 'node:net';
import { isLabel, isSubdomain } from '../../kube/names.ts';
import { PORT_NAME } from '../children.ts';
import {
  isLabelValue,
  isQualifiedName,
  isRelativePath,
  USE_LABEL,
  USE_LABEL_VALUE,
  USE_QUALIFIED_NAME,
  USE_SUBDOMAIN,
} from './names.ts';

/** Says what is wrong with a value of the field's type. On a list or a map, it judges each member. */
export type ValueRule = (value: never) => string | false;

const oneOf =
  (...choices: string[]): ValueRule =>
  (value: string) =>
    !choices.includes(value) && `must be ${choices.join(' or ')}`;
const between =
  (least: number, most = 2 ** 31 - 1) =>
  (value: number) =>
    (value < least || value > most) && `must be from ${least} to ${most}`;
const matching = (isValid: (value: string) => boolean, fix: string) => (value: string) =>
  !isValid(value) && `is not valid: ${fix}`;

const id = between(0);
const label = matching(isLabel, USE_LABEL);
const subdomain = matching(isSubdomain, USE_SUBDOMAIN);
const labelKey = matching(isQualifiedName, USE_QUALIFIED_NAME);
const labelValue = matching(isLabelValue, USE_LABEL_VALUE);
const address = matching((text) => isIP(text) !== 0, 'use an IP address');
const relativePath = matching(
  (path) => isRelativePath(path) && !path.startsWith('..'),
  'use a relative path without ".."',
);
const portNumber = between(1, 65535);
const portName = matching(
  (name) => PORT_NAME.test(name),
  'use up to 15 lower-case letters, digits and "-", with a letter',
);
const port: ValueRule = (value: string | number) => (typeof value === 'number' ? portNumber(value) : portName(value));
const mode: ValueRule = (value: number) =>
  (value < 0 || value > 0o777) && 'must be from 0 to 0777: write it in octal, such as 0644';

export const VALUE_RULES: Record<string, Record<string, ValueRule> | undefined> = {
  PodSpec: {
    activeDeadlineSeconds: between(1),
    dnsPolicy: oneOf('ClusterFirst', 'ClusterFirstWithHostNet', 'Default', 'None'),
    hostname: label,
    nodeName: subdomain,
    nodeSelector: labelValue,
    preemptionPolicy: oneOf('PreemptLowerPriority', 'Never'),
    priorityClassName: subdomain,
    restartPolicy: oneOf('Always', 'OnFailure', 'Never'),
    runtimeClassName: subdomain,
    serviceAccount: subdomain,
    serviceAccountName: subdomain,
    subdomain: label,
  },
  PodSecurityContext: {
    runAsUser: id,
    runAsGroup: id,
    fsGroup: id,
    supplementalGroups: id,
    fsGroupChangePolicy: oneOf('OnRootMismatch', 'Always'),
  },
  PodDNSConfig: { nameservers: address },
  HostAlias: { ip: address, hostnames: subdomain },
  Toleration: {
    key: labelKey,
    operator: oneOf('Equal', 'Exists'),
    value: labelValue,
    effect: oneOf('NoSchedule', 'PreferNoSchedule', 'NoExecute'),
  },
  NodeSelectorRequirement: { key: labelKey, operator: oneOf('In', 'NotIn', 'Exists', 'DoesNotExist', 'Gt', 'Lt') },
  LabelSelectorRequirement: {
    key: labelKey,
    operator: oneOf('In', 'NotIn', 'Exists', 'DoesNotExist'),
    values: labelValue,
  },
  LabelSelector: { matchLabels: labelValue },
  PreferredSchedulingTerm: { weight: between(1, 100) },
  WeightedPodAffinityTerm: { weight: between(1, 100) },
  PodAffinityTerm: { topologyKey: labelKey },
  TopologySpreadConstraint: { maxSkew: between(1), whenUnsatisfiable: oneOf('DoNotSchedule', 'ScheduleAnyway') },
  Container: {
    name: label,
    imagePullPolicy: oneOf('Always', 'IfNotPresent', 'Never'),
    terminationMessagePolicy: oneOf('File', 'FallbackToLogsOnError'),
  },
  ContainerPort: {
    name: portName,
    containerPort: portNumber,
    hostPort: between(0, 65535),
    protocol: oneOf('TCP', 'UDP', 'SCTP'),
  },
  SecurityContext: { runAsUser: id, runAsGroup: id },
  SecretEnvSource: { name: subdomain },
  ConfigMapEnvSource: { name: subdomain },
  Probe: { initialDelaySeconds: id, periodSeconds: id, timeoutSeconds: id, successThreshold: id, failureThreshold: id },
  HTTPGetAction: { port, scheme: oneOf('HTTP', 'HTTPS') },
  TCPSocketAction: { port },
  GRPCAction: { port },
  VolumeMount: { mountPropagation: oneOf('None', 'HostToContainer', 'Bidirectional') },
  Volume: { name: label },
  KeyToPath: { path: relativePath, mode },
  SecretVolumeSource: { defaultMode: mode },
  ConfigMapVolumeSource: { defaultMode: mode },
  ProjectedVolumeSource: { defaultMode: mode },
  NFSVolumeSource: { path: matching((path) => path.startsWith('/'), 'use an absolute path') },
  HostPathVolumeSource: {
    type: oneOf('DirectoryOrCreate', 'Directory', 'FileOrCreate', 'File', 'Socket', 'CharDevice', 'BlockDevice'),
  },
};

export const REQUIRED_FIELDS: Record<string, string[] | undefined> = {
  Container: ['name', 'image'],
  ContainerPort: ['containerPort'],
  EnvVar: ['name'],
  SecretKeySelector: ['name', 'key'],
  ConfigMapKeySelector: ['name', 'key'],
  ObjectFieldSelector: ['fieldPath'],
  ResourceFieldSelector: ['resource'],
  SecretEnvSource: ['name'],
  ConfigMapEnvSource: ['name'],
  ResourceClaim: ['name'],
  VolumeMount: ['name', 'mountPath'],
  SeccompProfile: ['type'],
  AppArmorProfile: ['type'],
  HTTPGetAction: ['port'],
  TCPSocketAction: ['port'],
  GRPCAction: ['port'],
  ExecAction: ['command'],
  Volume: ['name'],
  KeyToPath: ['key', 'path'],
  SecretVolumeSource: ['secretName'],
  ConfigMapVolumeSource: ['name'],
  PersistentVolumeClaimVolumeSource: ['claimName'],
  HostPathVolumeSource: ['path'],
  NFSVolumeSource: ['server', 'path'],
  CSIVolumeSource: ['driver'],
  EphemeralVolumeSource: ['volumeClaimTemplate'],
  NodeSelectorRequirement: ['key', 'operator'],
  LabelSelectorRequirement: ['key', 'operator'],
  PreferredSchedulingTerm: ['weight', 'preference'],
  WeightedPodAffinityTerm: ['weight', 'podAffinityTerm'],
  PodAffinityTerm: ['topologyKey'],
  TopologySpreadConstraint: ['maxSkew', 'topologyKey', 'whenUnsatisfiable'],
  HostAlias: ['ip'],
  NodeSelector: ['nodeSelectorTerms'],
};
