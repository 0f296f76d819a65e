import type { KubeClient } from './client.ts';

export interface Rule {
  apiGroups: string[];
  resources: string[];
  verbs: string[];
}

const REVIEWS = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews';
/** Each takes a connection, and so a TLS handshake. */
const AT_ONCE = 3;

/** What of `rules` the client may not do, each as "verb resource". No `namespaces` means the whole cluster. */
export async function missingPermissions(client: KubeClient, rules: Rule[], namespaces: string[]): Promise<string[]> {
  const scopes = namespaces.length > 0 ? namespaces : [undefined];
  const questions = rules
    .flatMap(({ apiGroups, resources, verbs }) =>
      apiGroups.flatMap((group) => resources.flatMap((path) => verbs.map((verb) => ({ group, path, verb })))),
    )
    .flatMap((question) => scopes.map((namespace) => ({ ...question, namespace })))
    .values();

  const missing: string[] = [];
  const ask = async (): Promise<void> => {
    for (const { path, ...question } of questions) {
      const [resource, subresource] = path.split('/');
      const body = { spec: { resourceAttributes: { ...question, resource, subresource } } };
      const review = await client.transport.json<{ status: { allowed: boolean } }>({
        method: 'POST',
        path: REVIEWS,
        body,
      });
      if (!review.status.allowed)
        missing.push(`${question.verb} ${path}${question.namespace ? ` in ${question.namespace}` : ''}`);
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, ask));
  return missing.sort();
}
