// Start-up of the commands that work on a cluster's notebooks.
import { parseArgs } from 'node:util';
import type { Context } from '../functions/reconcile.ts';
import { KubeClient } from '../kube/client.ts';
import { hasCode, messageOf } from '../kube/errors.ts';
import { missingPermissions, type Rule } from '../kube/permissions.ts';
import { FIELD_MANAGER, NOTEBOOKS } from '../notebook/names.ts';
import { Metrics } from './metrics.ts';
import { createLogger } from './serve.ts';
import { notebookSettings, watchedNamespaces } from './settings.ts';

export const CLUSTER_SETTINGS_HELP = `It takes no arguments. Settings come from the environment:
  KUBECONFIG          Credentials. Without it, the Pod's service account
  WATCH_NAMESPACES    Namespaces to serve, comma-separated (default: all)
  HOST, PORT          Where to listen (127.0.0.1, 8080)
  LOG_LEVEL           debug, info, warn or error (info)
  NOTEBOOK_UID        The uid of notebooks, or "none" to leave it to the platform (1000)
  CLUSTER_DOMAIN      For status.url (cluster.local)
  DEFAULT_INIT_IMAGE, GIT_IMAGE, S3FS_IMAGE, S3_ENDPOINT
                      Helper images, and the server behind cw:// mounts`;

export interface Connected {
  context: Context;
  namespaces: string[];
  metrics: Metrics;
}

export function connect(args: string[]): Connected {
  parseArgs({ args });
  const metrics = new Metrics();
  const context = {
    log: createLogger(),
    settings: notebookSettings(),
    client: KubeClient.connect(process.env, FIELD_MANAGER, { onRequest: metrics.apiRequests() }),
  };
  return { context, namespaces: watchedNamespaces(), metrics };
}

async function hasCrd(client: KubeClient): Promise<boolean> {
  try {
    const path = `/apis/${NOTEBOOKS.apiVersion}`;
    const served = await client.transport.json<{ resources: { name: string }[] }>({ method: 'GET', path });
    return served.resources.some(({ name }) => name === NOTEBOOKS.plural);
  } catch (error) {
    if (hasCode(error, 404)) return false;
    throw new Error(`cannot use the cluster that KUBECONFIG or the service account names: ${messageOf(error)}`);
  }
}

/** Rejects with one line if the CRD or a permission is missing. `role` is one of the chart's RBAC files. */
export async function checkAccess({ context: { client }, namespaces }: Connected, role: unknown): Promise<void> {
  if (!(await hasCrd(client))) {
    throw new Error('the CRD marimos.marimo.io is not installed: install the chart, or apply manifests/crd.yaml');
  }
  const missing = await missingPermissions(
    client,
    (role as { notebookNamespaces: Rule[] }).notebookNamespaces,
    namespaces,
  );
  if (missing.length > 0) throw new Error(`this account lacks permission to ${missing.join(', ')}`);
}
