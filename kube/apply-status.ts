import type { KubeClient } from './client.ts';
import type { KubeObject, Resource } from './resources.ts';

/**
 * Sets our fields of an object's status, and leaves other managers' fields alone. Fails with 409 if the object has
 * changed since `seen`. The body is built from scratch: `managedFields` would be refused, and a UID, unlike a
 * resourceVersion, would not keep the write off a successor of the same name.
 */
export function applyStatus<T extends KubeObject & { status?: object }>(
  client: KubeClient,
  resource: Resource<T>,
  seen: KubeObject,
  status: NonNullable<T['status']>,
): Promise<T> {
  const { name, namespace, resourceVersion } = seen.metadata;
  const body = { metadata: { name, namespace, resourceVersion }, status };
  return client.apply(resource, body, 'status');
}
