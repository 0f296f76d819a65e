// Walks a Pod that `podOverrides` has patched. A patch may leave out any field, so this waits until it is merged.
import type {
  V1Container,
  V1EnvFromSource,
  V1NodeSelector,
  V1NodeSelectorRequirement,
  V1PodSpec,
  V1Probe,
  V1Toleration,
  V1Volume,
} from '@kubernetes/client-node';
import { type FieldType, memberType, POD_SPEC } from '../../kube/pod-types.ts';
import { below, type Report } from '../findings.ts';
import { type Container, checkContainer, checkProfiles } from './container.ts';
import { isLabelValue, isQualifiedName, USE_LABEL_VALUE, USE_QUALIFIED_NAME } from './names.ts';
import { REQUIRED_FIELDS, VALUE_RULES, type ValueRule } from './pod-values.ts';

const HANDLERS = ['exec', 'httpGet', 'tcpSocket', 'grpc'] as const;

function checkLabelKeys(labels: object | undefined, report: Report): void {
  for (const key of Object.keys(labels ?? {})) {
    if (!isQualifiedName(key)) report(`is not a label's key: ${USE_QUALIFIED_NAME}`, key);
  }
}

function checkRequirement({ operator, values = [] }: V1NodeSelectorRequirement, report: Report): void {
  if (operator.endsWith('In') && values.length === 0) report('this operator needs a value: add one', 'values');
  if (/Exists?$/.test(operator) && values.length > 0) report('this operator takes no values: remove them', 'values');
  if (/^[GL]t$/.test(operator) && values.length !== 1) report('this operator takes one value', 'values');
}

/** Rules that span several fields of one object. Each runs only if all required fields within it are there. */
const OBJECT_RULES: Record<string, ((object: never, report: Report) => void) | undefined> = {
  PodSpec(pod: V1PodSpec, report) {
    checkLabelKeys(pod.nodeSelector, below(report, 'nodeSelector'));
    if (pod.dnsPolicy === 'None' && !pod.dnsConfig?.nameservers?.length)
      report('None needs dnsConfig.nameservers: add them', 'dnsPolicy');
    if (pod.hostPID && pod.shareProcessNamespace) report('excludes shareProcessNamespace: remove one', 'hostPID');
    if (pod.ephemeralContainers?.length) report('cannot be set on a new Pod: use kubectl debug', 'ephemeralContainers');
    pod.initContainers?.forEach((container, index) => {
      for (const field of ['startupProbe', 'readinessProbe', 'livenessProbe', 'lifecycle'] as const) {
        if (container[field] && container.restartPolicy !== 'Always')
          report('is not for init containers: remove it', 'initContainers', index, field);
      }
    });
  },
  PodSecurityContext: checkProfiles,
  Container(container: V1Container, report) {
    checkContainer(container as Container, report);
    for (const probe of ['startupProbe', 'livenessProbe'] as const) {
      if ((container[probe]?.successThreshold ?? 1) > 1) report('must be 1', probe, 'successThreshold');
    }
  },
  Probe(probe: V1Probe, report) {
    const count = HANDLERS.filter((handler) => probe[handler]).length;
    if (count === 0) report(`needs one of ${HANDLERS.join(', ')}`);
    if (count > 1) report(`takes only one of ${HANDLERS.join(', ')}: to replace ours, add $patch: replace`);
  },
  EnvFromSource({ secretRef, configMapRef }: V1EnvFromSource, report) {
    if (!secretRef === !configMapRef) report('set exactly one of secretRef, configMapRef');
  },
  Volume(volume: V1Volume, report) {
    if (Object.keys(volume).filter((key) => key !== 'name').length > 1)
      report('has more than one source: keep one, or choose another name');
  },
  Toleration({ key, operator, value, effect, tolerationSeconds }: V1Toleration, report) {
    if (!key && operator !== 'Exists') report('needs a key, or operator Exists');
    if (operator === 'Exists' && value) report('must be empty with operator Exists: remove it', 'value');
    if (tolerationSeconds !== undefined && effect !== 'NoExecute')
      report('needs effect NoExecute', 'tolerationSeconds');
  },
  NodeSelector({ nodeSelectorTerms }: V1NodeSelector, report) {
    if (nodeSelectorTerms.length === 0) report('needs at least one term', 'nodeSelectorTerms');
    nodeSelectorTerms.forEach(({ matchExpressions = [] }, term) => {
      const index = matchExpressions.findIndex(({ values = [] }) => !values.every(isLabelValue));
      if (index >= 0)
        report(`are not all valid: ${USE_LABEL_VALUE}`, 'nodeSelectorTerms', term, 'matchExpressions', index, 'values');
    });
  },
  NodeSelectorRequirement: checkRequirement,
  LabelSelectorRequirement: checkRequirement,
};

/** True if no required field is missing. */
function walk(value: unknown, type: FieldType, report: Report, rule?: ValueRule): boolean {
  if (typeof value !== 'object' || value === null) {
    const problem = rule?.(value as never);
    if (problem) report(problem);
    return true;
  }
  const name = type.kind === 'object' ? type.name : '';
  const missing = (REQUIRED_FIELDS[name] ?? []).filter((field) => (Reflect.get(value, field) ?? '') === '');
  for (const field of missing) report('is required: add it', field);
  let isComplete = missing.length === 0;

  for (const [key, member] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    const inner = type.kind === 'list' ? type.items : memberType(type, String(key));
    // Kubernetes reads an empty field as unset.
    if (!inner || member === undefined || (name && member === '')) continue;
    if (!walk(member, inner, below(report, key), name ? VALUE_RULES[name]?.[key] : rule)) isComplete = false;
  }
  if (isComplete) OBJECT_RULES[name]?.(value as never, report);
  return isComplete;
}

/** True if no required field is missing, so that other rules can read the Pod. */
export function checkPatchedPod(pod: V1PodSpec, report: Report): boolean {
  return walk(pod, POD_SPEC, report);
}
