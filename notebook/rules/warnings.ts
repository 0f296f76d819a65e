// What is allowed, but may not be what the user wants.
import type { V1PodSpec } from '@kubernetes/client-node';
import { authMode } from '../auth.ts';
import { below, type Report } from '../findings.ts';
import { mountName } from '../mounts.ts';
import type { NotebookSpec } from '../schema.ts';
import type { Env } from './env.ts';
import { originOf } from './origin.ts';
import { containersOf } from './pod.ts';

/** A password that is not a `$(VARIABLE)`. */
const URL_PASSWORD = /:\/\/[^\s/@:]*:(?!\$\()[^\s/@]+@/;
/** Git hosts take a token in the user's place too. */
const HTTP_USER = /^https?:\/\/[^/]+@/;
const IN_CLEAR = 'holds a credential that anyone who can read this notebook can see';
const PRIVILEGED = 'has root on its node, and Pod Security levels baseline and restricted refuse it';

function warnOfEnv(env: Env, warn: Report): void {
  env.forEach(({ name, value, valueFrom }, index) => {
    if (value && URL_PASSWORD.test(value)) warn(`${IN_CLEAR}: use valueFrom.secretKeyRef`, index, 'value');
    if (!/^(?!\.$|\.\.)[-.A-Za-z_][-.\w]*$/.test(name)) warn('such a name needs Kubernetes 1.32', index, 'name');
    if (valueFrom?.fileKeyRef) warn('needs the EnvFiles feature gate', index, 'valueFrom', 'fileKeyRef');
  });
}

/** Paths are below `spec`. */
export function warnOfSpec(spec: NotebookSpec, warn: Report): void {
  const { mode, storage, source, env, sidecars, mounts } = spec;
  if (mode === 'edit' && !storage) {
    warn('without storage, edits are lost when the Pod is replaced: add storage, such as {size: 1Gi}', 'storage');
  }
  if (authMode(spec) === 'Open') {
    const can = mode === 'edit' ? 'run code in it' : 'use it';
    warn(`the notebook is open: anyone who can reach it can ${can}. Remove auth to get a token.`, 'auth');
  }
  if (source && (HTTP_USER.test(source) || URL_PASSWORD.test(source))) {
    warn(`${IN_CLEAR}: give it to the git-clone container from a Secret`, 'source');
  }
  if (env) warnOfEnv(env, below(warn, 'env'));
  sidecars?.forEach(({ env = [] }, index) => warnOfEnv(env, below(warn, 'sidecars', index, 'env')));
  mounts?.forEach((uri, index) => {
    if (URL_PASSWORD.test(uri)) warn(`${IN_CLEAR}: use an SSH key`, 'mounts', index);
    if (!uri.startsWith('cw://')) warn('only the kubectl marimo plugin mounts this, not the cluster', 'mounts', index);
  });
}

/** Paths are the notebook's. */
export function warnOfPod(pod: V1PodSpec, spec: NotebookSpec, warn: Report): void {
  for (const { container, path } of containersOf((spec.podOverrides ?? {}) as Partial<V1PodSpec>)) {
    if (container.env) warnOfEnv(container.env, below(warn, 'spec', 'podOverrides', ...path, 'env'));
  }
  for (const { container, path } of containersOf(pod)) {
    if (!container.securityContext?.privileged) continue;
    const mount = spec.mounts?.findIndex((uri, i) => uri.startsWith('cw://') && mountName(i) === container.name) ?? -1;
    if (mount >= 0) warn(`adds a privileged sidecar, which ${PRIVILEGED}`, 'spec', 'mounts', mount);
    else {
      const origin = originOf(pod, spec, [...path, 'securityContext', 'privileged']);
      warn(`a privileged container ${PRIVILEGED}`, ...(origin ?? ['spec']));
    }
  }
}
