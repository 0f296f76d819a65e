// Why a Pod is not ready, from its status alone. The runtime's own messages can quote a command or an env value, so
// only the names in them are passed on.
import type { V1ContainerStateTerminated, V1ContainerStatus } from '@kubernetes/client-node';
import type { Pod } from '../kube/resources.ts';
import { CONTENT_CONTAINER, EXIT, GIT_CONTAINER, SECRETS_CONTAINER } from '../notebook/pod-names.ts';
import { awaitedFiles } from '../notebook/pod-secrets.ts';

export interface Diagnosis {
  reason: string;
  message: string;
  /** False while the Pod is only on its way. */
  failed: boolean;
}

const PULL_FAILURES = new Set([
  'ErrImagePull',
  'ImagePullBackOff',
  'ErrImageNeverPull',
  'InvalidImageName',
  'ImageInspectError',
  'RegistryUnavailable',
  'SignatureValidationFailed',
]);
const START_FAILURES = new Set(['CreateContainerConfigError', 'CreateContainerError', 'StartError']);
/** How a container ends when its node restarts, through no fault of its own. */
const LOST = new Set(['Unknown', 'ContainerStatusUnknown']);
const CLONE_FAILURES = new Map<number, string>([
  [EXIT.gitDenied, 'the server refused the credentials, or its host key is not known'],
  [EXIT.gitNoRef, 'the repository has no such branch, tag or commit'],
  [EXIT.gitUnreachable, 'the repository cannot be reached, or does not exist'],
]);
const MAX_QUOTED_LENGTH = 500;

const failure = (reason: string, message: string): Diagnosis => ({ reason, message, failed: true });
const starting = (message: string): Diagnosis => ({ reason: 'Starting', message, failed: false });

function missing(kind: string, name: string | undefined, problem: string): Diagnosis {
  return failure(`${kind}Missing`, `${kind} "${name}" ${problem}.`);
}

function missingReference(message = ''): Diagnosis | undefined {
  const [, object, name] = /^(secret|configmap) "([\w.-]+)" not found/.exec(message) ?? [];
  if (object) return missing(object === 'secret' ? 'Secret' : 'ConfigMap', name, 'does not exist');
  const [, key, kind, owner] =
    /^couldn't find key ([\w.-]+) in (Secret|ConfigMap) [\w-]+\/([\w.-]+)/.exec(message) ?? [];
  return kind ? missing(kind, owner, `has no key "${key}"`) : undefined;
}

function missingFile(pod: Pod, reported = ''): Diagnosis | undefined {
  const file = pod.spec?.volumes?.flatMap(awaitedFiles).find(({ path }) => path === reported.trimEnd());
  return (
    file && missing(file.kind, file.name, `does not exist, or ${file.key ? `has no key "${file.key}"` : 'is empty'}`)
  );
}

function cannotStart(pod: Pod, container: string, message = ''): Diagnosis {
  const cause = message.includes('runAsNonRoot')
    ? 'it must not run as root, so it needs a numeric runAsUser other than 0'
    : /executable file not found|no such file/.test(message)
      ? 'its command is not in the image'
      : `see kubectl describe pod ${pod.metadata.name}`;
  return failure('ContainerCannotStart', `Container ${container} cannot start: ${cause}.`);
}

function diagnoseExit(pod: Pod, container: string, ended: V1ContainerStateTerminated): Diagnosis | undefined {
  const { reason = '', exitCode, message } = ended;
  const seeLog = `See kubectl logs ${pod.metadata.name} -c ${container}.`;
  if (LOST.has(reason) || (container === CONTENT_CONTAINER && exitCode === EXIT.staleContent)) return undefined;
  if (reason === 'OOMKilled') {
    return failure('OutOfMemory', `Container ${container} ran out of memory and was killed. Raise its memory limit.`);
  }
  if (START_FAILURES.has(reason)) return cannotStart(pod, container, message);
  if (container === GIT_CONTAINER) {
    return failure(
      'CloneFailed',
      `Cannot check out source: ${CLONE_FAILURES.get(exitCode) ?? 'git failed'}. ${seeLog}`,
    );
  }
  const file = container === SECRETS_CONTAINER ? missingFile(pod, message) : undefined;
  return file ?? failure('CrashLoop', `Container ${container} exited with code ${exitCode}. ${seeLog}`);
}

/** A container that is tried again keeps its diagnosis until it is ready, so a fault that flaps reads the same. */
function diagnoseContainer(pod: Pod, { name, ready, state, lastState }: V1ContainerStatus): Diagnosis | undefined {
  if (ready) return undefined;
  const { reason = '', message } = state?.waiting ?? {};
  if (PULL_FAILURES.has(reason)) {
    const { containers = [], initContainers = [] } = pod.spec ?? {};
    const image = [...containers, ...initContainers].find((container) => container.name === name)?.image ?? '';
    // What is not an image's name could be anything, such as a URL with a password.
    const what =
      reason === 'InvalidImageName' ? 'its name is not valid' : `check that ${image} exists and may be pulled`;
    return failure('ImagePullFailed', `Cannot pull the image of container ${name}: ${what}.`);
  }
  if (START_FAILURES.has(reason)) return missingReference(message) ?? cannotStart(pod, name, message);
  const ended = state?.terminated ?? lastState?.terminated;
  const isFinishedInit =
    ended?.exitCode === 0 && pod.spec?.initContainers?.some((init) => init.name === name && !init.restartPolicy);
  return ended && !isFinishedInit ? diagnoseExit(pod, name, ended) : undefined;
}

function diagnoseEnded({ status }: Pod): Diagnosis {
  if (status?.phase === 'Succeeded') return failure('PodCompleted', "The Pod's containers have all exited.");
  const disruption = status?.conditions?.find(({ type, status }) => type === 'DisruptionTarget' && status === 'True');
  const cause = (status?.message ?? disruption?.message)?.slice(0, MAX_QUOTED_LENGTH).trim();
  if (status?.reason === 'Evicted' || disruption)
    return failure('Evicted', `The Pod was evicted. ${cause ?? ''}`.trim());
  if (status?.containerStatuses?.some(({ state }) => state?.terminated?.reason === 'OOMKilled')) {
    return failure('OutOfMemory', 'The Pod ran out of memory and was killed. Raise its memory limit.');
  }
  return failure('PodFailed', `The Pod failed. ${cause ?? ''}`.trim());
}

/** Undefined if the Pod is ready. */
export function diagnosePod(pod: Pod): Diagnosis | undefined {
  const { phase, conditions = [], initContainerStatuses = [], containerStatuses = [] } = pod.status ?? {};
  if (phase === 'Failed' || phase === 'Succeeded') return diagnoseEnded(pod);
  if (conditions.some(({ type, status }) => type === 'Ready' && status === 'True')) return undefined;

  const scheduling = conditions.find(({ type }) => type === 'PodScheduled');
  if (scheduling?.status === 'False' && scheduling.reason === 'Unschedulable') {
    const cause = scheduling.message?.split(/ (?:no new claims to deallocate, )?preemption:/)[0] ?? '';
    return failure('Unschedulable', `No node can run the Pod. ${cause.slice(0, MAX_QUOTED_LENGTH)}`.trim());
  }
  for (const container of [...initContainerStatuses, ...containerStatuses]) {
    const diagnosis = diagnoseContainer(pod, container);
    if (diagnosis) return diagnosis;
  }
  // One message for every stage, because each change of it costs a write.
  return starting(`The Pod is starting. If this lasts, see kubectl describe pod ${pod.metadata.name}.`);
}
