import { startReconciler } from '../../functions/triggers/reconciler.ts';
import { countByPhase } from '../../functions/triggers/watch.ts';
import { createServer } from '../../kube/http-server.ts';
import role from '../../manifests/chart/files/rbac/reconciler.yaml';
import { CLUSTER_SETTINGS_HELP, checkAccess, connect } from '../cluster.ts';
import { serve } from '../serve.ts';

export const usage = `Usage: marimo-serverless reconciler

Keeps each notebook's Pod, Service, PVC and ConfigMap in step with it, from its own watch.

${CLUSTER_SETTINGS_HELP}`;

export async function run(args: string[]): Promise<void> {
  const connected = connect(args);
  const { context, namespaces, metrics } = connected;
  await checkAccess(connected, role);
  const { cache, queue, stop } = startReconciler({ ...context, onRun: metrics.reconciles() }, { namespaces });
  metrics.queueDepth(() => queue.depth);
  metrics.notebooksByPhase(() => countByPhase(cache, context.settings));
  await serve(createServer(1), { log: context.log, metrics, whyNotReady: () => cache.whyNotCurrent(), drain: stop });
}
