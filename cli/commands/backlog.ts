import { createBacklogServer } from '../../functions/triggers/backlog.ts';
import { countByPhase, watchNotebooks } from '../../functions/triggers/watch.ts';
import role from '../../manifests/chart/files/rbac/backlog.yaml';
import { CLUSTER_SETTINGS_HELP, checkAccess, connect } from '../cluster.ts';
import { serve } from '../serve.ts';

export const usage = `Usage: marimo-serverless backlog

Answers GET /backlog with {"pending": N}, the number of notebooks that need a write. KEDA scales the reconciler on it.
Give it the reconciler's settings.

${CLUSTER_SETTINGS_HELP}`;

export async function run(args: string[]): Promise<void> {
  const connected = connect(args);
  const { context, namespaces, metrics } = connected;
  await checkAccess(connected, role);
  const cache = watchNotebooks(context, { namespaces });
  metrics.notebooksByPhase(() => countByPhase(cache, context.settings));
  const server = createBacklogServer(cache, context.settings);
  await serve(server, { log: context.log, metrics, whyNotReady: () => cache.whyNotCurrent() });
}
