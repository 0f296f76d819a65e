import { once } from 'node:events';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { findBinaries } from '../../sandbox/binaries.ts';
import { ControlPlane } from '../../sandbox/control-plane.ts';
import { Installation } from '../../sandbox/installation.ts';
import { shellWord, tour } from '../../sandbox/tour.ts';

export const usage = `Usage: marimo-serverless sandbox

Starts a real etcd and kube-apiserver on this machine, with the CRD, the webhook and the reconciler. It shows them
at work, and stays up until Ctrl-C. It touches no other cluster, and keeps nothing.

The programs come from $KUBEBUILDER_ASSETS, else from conda-forge if micromamba is on the PATH, else from the
envtest release. Downloads are cached in $XDG_CACHE_HOME/marimo-serverless, or ~/.cache/marimo-serverless.`;

function instructions({ kubeconfig, binaries, folder }: ControlPlane): string {
  return `
The sandbox is up. In another terminal:

  export KUBECONFIG=${shellWord(kubeconfig)}
  export PATH=${shellWord(binaries)}:"$PATH"
  kubectl get marimos
  kubectl explain marimo.spec
  kubectl delete pod demo    # it comes back

There is no node, so Pods and volume claims stay Pending.
There is no garbage collector: a deleted notebook's Pod, Service and ConfigMap stay here, and would go in a cluster.
The logs are webhook.log and reconciler.log in ${folder}.
Ctrl-C stops everything and deletes that folder.`;
}

/** Returns only by throwing: when a part fails, or is stopped. */
async function keepUp(plane: ControlPlane): Promise<never> {
  const installation = new Installation(plane);
  const env = { LOG_LEVEL: process.env.LOG_LEVEL };
  console.log(`Starting etcd and kube-apiserver at ${plane.server}`);
  await plane.start();
  console.log('Installing the CRD, and starting the webhook and the reconciler');
  await installation.installCrd();
  const daemons = await Promise.all([installation.startWebhook({ env }), installation.run('reconciler', { env })]);
  for (const daemon of daemons) {
    daemon.copyLogsTo(join(plane.folder, `${daemon.name}.log`));
    await daemon.ready();
  }
  await Promise.race([tour(plane, console.log), plane.firstFailure()]);
  console.log(instructions(plane));
  return plane.firstFailure();
}

export async function run(args: string[]): Promise<number> {
  parseArgs({ args });
  const interrupt = new AbortController();
  const interrupted = once(interrupt.signal, 'abort');
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => interrupt.abort());

  let plane: ControlPlane | undefined;
  try {
    plane = await ControlPlane.create(await findBinaries({ report: console.log, signal: interrupt.signal }));
    await Promise.race([keepUp(plane), interrupted]);
  } catch (error) {
    if (!interrupt.signal.aborted) throw error;
  } finally {
    await plane?.stop();
  }
  console.log('\nStopped.');
  return 0;
}
