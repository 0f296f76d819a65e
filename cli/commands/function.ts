import { createFunctionServer } from '../../functions/triggers/function.ts';
import role from '../../manifests/chart/files/rbac/function.yaml';
import { CLUSTER_SETTINGS_HELP, checkAccess, connect } from '../cluster.ts';
import { serve } from '../serve.ts';

export const usage = `Usage: marimo-serverless function

Reconciles the notebook that each CloudEvent at POST / names, and all of them on a PingSource event. For Knative.

${CLUSTER_SETTINGS_HELP}`;

export async function run(args: string[]): Promise<void> {
  const connected = connect(args);
  const { context, namespaces, metrics } = connected;
  const server = createFunctionServer({ ...context, onRun: metrics.reconciles() }, namespaces);
  // The event that caused a cold start is served while the check runs.
  let problem: string | undefined = 'checking access to the cluster';
  await serve(server, { log: context.log, metrics, whyNotReady: () => problem });
  await checkAccess(connected, role);
  problem = undefined;
}
