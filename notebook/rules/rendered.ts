// Renders the Pod, and reports its faults at the fields of the notebook that caused them.
import { isDeepStrictEqual } from 'node:util';
import type { V1PodSpec } from '@kubernetes/client-node';
import { MergeError } from '../../kube/strategic-merge.ts';
import { authMode } from '../auth.ts';
import { below, collectInto, type Finding, fieldOf, type Path, type Report } from '../findings.ts';
import { MountError } from '../mounts.ts';
import { basePodSpec, desiredPodSpec } from '../pod.ts';
import { podAuth } from '../pod-auth.ts';
import { PASSWORD_DIR, PASSWORD_FILE, STATE_DIR, TOKEN_FILE } from '../pod-names.ts';
import type { Notebook } from '../schema.ts';
import type { Settings } from '../settings.ts';
import { originOf } from './origin.ts';
import { checkMarimoIsKept, checkPod } from './pod.ts';
import { checkPatchedPod } from './pod-objects.ts';

const OVERRIDES = ['spec', 'podOverrides'];
/** Tracing one finding searches a list. */
const MAX_TRACED = 200;

function parsePath(text: string): Path {
  return [...text.matchAll(/\[(\d+)\]|[^.[]+/g)].map(([key, index]) => (index ? Number(index) : key));
}

export function renderPod(notebook: Notebook, settings: Settings, report: Report): V1PodSpec | undefined {
  try {
    return desiredPodSpec(notebook, settings);
  } catch (error) {
    if (error instanceof MergeError) report(error.problem, ...OVERRIDES, ...parsePath(error.path));
    // The rule on mounts has reported a MountError.
    else if (!(error instanceof MountError)) throw error;
    return undefined;
  }
}

/** Where marimo's password or token comes from. */
function credentialSources({ containers: [marimo], volumes = [] }: V1PodSpec): unknown[] {
  const paths = [PASSWORD_DIR, PASSWORD_FILE, STATE_DIR, TOKEN_FILE];
  return paths.map((path) => {
    const mount = marimo?.volumeMounts?.find(({ mountPath }) => mountPath.replace(/\/$/, '') === path);
    const { secret, emptyDir } = volumes.find(({ name }) => name === mount?.name) ?? {};
    return mount && [mount.name, mount.subPath, secret?.secretName, secret?.items, emptyDir !== undefined];
  });
}

function checkAuthIsKept(pod: V1PodSpec, notebook: Notebook, settings: Settings, report: Report): void {
  const promised = authMode(notebook.spec);
  if (promised === 'Open') return;
  const without = `would run marimo without the ${promised.toLowerCase()} that spec.auth promises`;
  if (podAuth(pod) !== promised) {
    report(`${without}: leave marimo's command and args alone, or set auth: {}`, ...OVERRIDES, 'containers');
  } else if (!isDeepStrictEqual(credentialSources(pod), credentialSources(basePodSpec(notebook, settings)))) {
    report(`${without}: leave the volumes at ${PASSWORD_DIR} and ${STATE_DIR} alone`, ...OVERRIDES);
  }
}

/** Adds to `problems`. A fault of the spec shows in the Pod too, and is not reported twice. */
export function checkRendered(pod: V1PodSpec, notebook: Notebook, settings: Settings, problems: Finding[]): void {
  const { spec } = notebook;
  const known = new Set(problems.flatMap(({ path, message }) => [fieldOf(path), message]));
  const report = collectInto(problems);
  const findings: Finding[] = [];
  const inPod = collectInto(findings);
  if (!spec.podOverrides) checkPod(pod, inPod);
  else if (checkPatchedPod(pod, inPod)) {
    checkAuthIsKept(pod, notebook, settings, report);
    if (checkMarimoIsKept(pod, notebook, below(report, ...OVERRIDES))) checkPod(pod, inPod);
  }

  for (const { path, message } of findings.slice(0, MAX_TRACED)) {
    const origin = originOf(pod, spec, path);
    if (!origin) {
      if (known.size === 0)
        report(`in the Pod, ${fieldOf(path)} ${message}`, ...(spec.podOverrides ? OVERRIDES : ['spec']));
    } else if (!known.has(fieldOf(origin)) && (origin[1] === 'podOverrides' || !known.has(message))) {
      report(message, ...origin);
    }
  }
}
