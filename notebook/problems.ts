// Everything that can be said of one notebook, with no old version of it and no policy.
import type { V1PodSpec } from '@kubernetes/client-node';
import { below, collectInto, type Finding, fieldOf } from './findings.ts';
import { desiredPodSpec } from './pod.ts';
import { checkAppliedAuth } from './rules/auth.ts';
import { checkStateRules } from './rules/cel.ts';
import { warnOfDroppedNulls } from './rules/last-applied.ts';
import { checkOverrides } from './rules/overrides.ts';
import { checkRendered, renderPod } from './rules/rendered.ts';
import { checkSpecShape } from './rules/shape.ts';
import { checkName, checkSpec } from './rules/spec.ts';
import { warnOfPod, warnOfSpec } from './rules/warnings.ts';
import type { Notebook } from './schema.ts';
import type { Settings } from './settings.ts';

/** No message quotes an env value, an argument, content or a URL. */
export interface Inspection {
  problems: Finding[];
  warnings: Finding[];
  /** Whether the spec has the schema's types and sizes. If not, no other rule has looked at it. */
  isReadable: boolean;
  /** Undefined if the spec cannot be rendered. */
  podSpec: () => V1PodSpec | undefined;
}

/** The spec may hold anything. It gets the CRD's defaults in place. */
export function inspect(notebook: Notebook, settings: Settings): Inspection {
  const { spec } = notebook;
  const problems: Finding[] = [];
  const warnings: Finding[] = [];
  const [deny, warn] = [collectInto(problems), collectInto(warnings)];
  const [denyInSpec, warnInSpec] = [below(deny, 'spec'), below(warn, 'spec')];

  checkName(notebook, deny);
  if (!checkSpecShape(spec, denyInSpec)) return { problems, warnings, isReadable: false, podSpec: () => undefined };
  checkStateRules(spec, denyInSpec);
  checkAppliedAuth(notebook, deny);
  checkSpec(spec, denyInSpec);
  warnOfSpec(spec, warnInSpec);
  warnOfDroppedNulls(notebook, warn);

  const { podOverrides, sidecars, mounts } = spec;
  // Only these three add to the Pod anything that the rules above have not seen.
  if (!podOverrides && !sidecars && !mounts) {
    return { problems, warnings, isReadable: true, podSpec: () => desiredPodSpec(notebook, settings) };
  }
  const canRender =
    !podOverrides || checkOverrides(podOverrides, below(denyInSpec, 'podOverrides'), below(warnInSpec, 'podOverrides'));
  const pod = canRender ? renderPod(notebook, settings, deny) : undefined;
  if (pod) {
    checkRendered(pod, notebook, settings, problems);
    warnOfPod(pod, spec, warn);
  }
  return { problems, warnings, isReadable: true, podSpec: () => pod };
}

/** Why a create of this notebook would be denied. For stored notebooks, which may never have met the webhook. */
export function specProblems(notebook: Notebook, settings: Settings): { field: string; message: string }[] {
  return inspect(notebook, settings).problems.map(({ path, message }) => ({ field: fieldOf(path), message }));
}
