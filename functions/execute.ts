import type { KubeClient } from '../kube/client.ts';
import { hasCode } from '../kube/errors.ts';
import { fitsOnceReplaced } from '../kube/quota.ts';
import { type KubeObject, PODS, type Pod } from '../kube/resources.ts';
import type { ChildStep } from './steps.ts';
import { CHILDREN } from './views.ts';

/** Throws unless the API server would take this Pod once the present one is gone. */
export async function dryRun(client: KubeClient, pod: Pod): Promise<void> {
  try {
    await client.create(PODS, pod, { dryRun: true });
  } catch (error) {
    // The name is checked last, so AlreadyExists means that everything else has passed.
    if (hasCode(error, 409) && error.status.reason === 'AlreadyExists') return;
    if (!hasCode(error, 403) || !(await fitsOnceReplaced(client, pod, error))) throw error;
  }
}

/** Resolves with the child as it now is, or undefined if it is gone. A change applies only to the child that was seen. */
export function write(
  client: KubeClient,
  step: Exclude<ChildStep, { action: 'dry-run' }>,
): Promise<KubeObject | undefined> {
  const { resource } = CHILDREN[step.kind];
  if (step.action === 'create') return client.create(resource, step.object);

  const { metadata } = step.child;
  const { uid, resourceVersion } = metadata;
  if (step.action === 'patch') {
    return client.patch(resource, metadata, { ...step.patch, metadata: { ...step.patch.metadata, resourceVersion } });
  }
  // A Pod's version moves with every report of the kubelet.
  return client.delete(resource, metadata, step.kind === 'Pod' ? { uid } : { uid, resourceVersion });
}
