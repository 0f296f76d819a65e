// A patch may leave out any field, so what Kubernetes requires can only be checked once it is merged.
import { type FieldType, memberType, POD_SPEC } from '../../kube/pod-types.ts';
import { below, type Report } from '../findings.ts';

/** By the type's name in Kubernetes' API. */
const REQUIRED: Record<string, string[] | undefined> = {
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
};

/** True if nothing is missing. */
export function checkRequired(value: unknown, report: Report, type: FieldType = POD_SPEC): boolean {
  if (typeof value !== 'object' || value === null) return true;
  const members = value as Record<string, unknown>;
  const missing = ((type.kind === 'object' && REQUIRED[type.name]) || []).filter(
    (field) => (members[field] ?? '') === '',
  );
  for (const field of missing) report('is required: add it', field);
  let isComplete = missing.length === 0;
  for (const [key, member] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    const inner = type.kind === 'list' ? type.items : memberType(type, String(key));
    if (inner && !checkRequired(member, below(report, key), inner)) isComplete = false;
  }
  return isComplete;
}
