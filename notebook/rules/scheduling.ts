// The Pod's own settings that `podOverrides` is most often used for.
import type { V1NodeSelectorTerm, V1PodSpec, V1Toleration } from '@kubernetes/client-node';
import { isLabel, isSubdomain } from '../../kube/names.ts';
import { below, type Report } from '../findings.ts';
import { checkChoice, checkIds, checkProfiles } from './container.ts';
import {
  isLabelValue,
  isQualifiedName,
  USE_LABEL,
  USE_LABEL_VALUE,
  USE_QUALIFIED_NAME,
  USE_SUBDOMAIN,
} from './names.ts';

const OBJECT_NAMES = ['serviceAccountName', 'priorityClassName', 'runtimeClassName', 'nodeName'] as const;
/** How many values each operator takes, at least and at most. */
const OPERANDS: Record<string, [number, number, string]> = {
  In: [1, Infinity, 'at least one value'],
  NotIn: [1, Infinity, 'at least one value'],
  Exists: [0, 0, 'no values'],
  DoesNotExist: [0, 0, 'no values'],
  Gt: [1, 1, 'one value'],
  Lt: [1, 1, 'one value'],
};

function checkLabel(key: string, values: string[], report: Report): void {
  if (!isQualifiedName(key)) report(`has a key that no label can have: ${USE_QUALIFIED_NAME}`);
  if (!values.every(isLabelValue)) report(`has a value that no label can have: ${USE_LABEL_VALUE}`);
}

function checkToleration({ key, operator, value = '', effect, tolerationSeconds }: V1Toleration, report: Report): void {
  checkChoice(operator || undefined, ['Equal', 'Exists'], report, 'operator');
  checkChoice(effect || undefined, ['NoSchedule', 'PreferNoSchedule', 'NoExecute'], report, 'effect');
  if (key) checkLabel(key, [value], report);
  else if (operator !== 'Exists') report('needs a key, or operator Exists');
  if (operator === 'Exists' && value) report('must be empty with operator Exists: remove it', 'value');
  if (tolerationSeconds !== undefined && effect !== 'NoExecute') report('needs effect NoExecute', 'tolerationSeconds');
}

function checkTerm({ matchExpressions = [] }: V1NodeSelectorTerm, report: Report): void {
  matchExpressions.forEach(({ key, operator, values = [] }, index) => {
    const here = below(report, 'matchExpressions', index);
    checkLabel(key, values, here);
    checkChoice(operator, Object.keys(OPERANDS), here, 'operator');
    const [least, most, wanted] = (Object.hasOwn(OPERANDS, operator) && OPERANDS[operator]) || [0, Infinity];
    if (values.length < least || values.length > most) here(`${operator} takes ${wanted}`, 'values');
  });
}

function checkNodeAffinity({ affinity }: V1PodSpec, report: Report): void {
  const [required, preferred] = [
    'requiredDuringSchedulingIgnoredDuringExecution',
    'preferredDuringSchedulingIgnoredDuringExecution',
  ] as const;
  const selector = affinity?.nodeAffinity?.[required];
  if (selector && !selector.nodeSelectorTerms?.length) report('needs at least one term', required, 'nodeSelectorTerms');
  selector?.nodeSelectorTerms?.forEach((term, i) => checkTerm(term, below(report, required, 'nodeSelectorTerms', i)));
  affinity?.nodeAffinity?.[preferred]?.forEach(({ weight, preference }, index) => {
    if (weight < 1 || weight > 100) report('must be from 1 to 100', preferred, index, 'weight');
    checkTerm(preference, below(report, preferred, index, 'preference'));
  });
}

export function checkPodSettings(pod: V1PodSpec, report: Report): void {
  for (const [key, value] of Object.entries(pod.nodeSelector ?? {})) {
    checkLabel(key, [value], below(report, 'nodeSelector', key));
  }
  pod.tolerations?.forEach((toleration, index) => checkToleration(toleration, below(report, 'tolerations', index)));
  checkNodeAffinity(pod, below(report, 'affinity', 'nodeAffinity'));
  for (const field of OBJECT_NAMES) {
    if (pod[field] && !isSubdomain(pod[field])) report(`is not a name: ${USE_SUBDOMAIN}`, field);
  }
  for (const field of ['hostname', 'subdomain'] as const) {
    if (pod[field] && !isLabel(pod[field])) report(`is not a name: ${USE_LABEL}`, field);
  }
  checkChoice(pod.restartPolicy, ['Always', 'OnFailure', 'Never'], report, 'restartPolicy');
  checkChoice(pod.dnsPolicy, ['ClusterFirst', 'ClusterFirstWithHostNet', 'Default', 'None'], report, 'dnsPolicy');
  if (pod.dnsPolicy === 'None' && !pod.dnsConfig?.nameservers?.length) {
    report('None needs dnsConfig.nameservers: add them', 'dnsPolicy');
  }
  if (pod.hostPID && pod.shareProcessNamespace) report('excludes shareProcessNamespace: remove one', 'hostPID');
  if ((pod.activeDeadlineSeconds ?? 1) < 1) report('must be at least 1', 'activeDeadlineSeconds');
  if (pod.ephemeralContainers?.length) report('cannot be set on a new Pod: use kubectl debug', 'ephemeralContainers');

  const context = pod.securityContext ?? {};
  const inContext = below(report, 'securityContext');
  checkProfiles(context, inContext);
  checkIds(context, inContext);
  checkChoice(context.fsGroupChangePolicy, ['OnRootMismatch', 'Always'], inContext, 'fsGroupChangePolicy');
}
