// A real control plane for one test file, with the chart's roles and webhook registration.
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import type { KubeObject } from '../../kube/resources.ts';
import { findBinaries } from '../../sandbox/binaries.ts';
import { ControlPlane } from '../../sandbox/control-plane.ts';
import { Installation, resource } from '../../sandbox/installation.ts';

export type { Role, Running } from '../../sandbox/installation.ts';
export { freePort } from '../../sandbox/processes.ts';
export type Cluster = Awaited<ReturnType<typeof startCluster>>;

/** `crd` replaces the shipped CRD, as an object or as YAML text. `false` installs none. */
export async function startCluster({ crd }: { crd?: KubeObject | string | false } = {}) {
  const plane = await ControlPlane.create(await findBinaries({ report: console.log }));
  const installation = new Installation(plane);
  try {
    await plane.start();
    if (crd !== false) await installation.installCrd(typeof crd === 'string' ? parse(crd) : crd);
  } catch (error) {
    await plane.stop();
    throw error;
  }

  let namespaces = 0;
  return {
    client: plane.client,
    kubeconfig: plane.kubeconfig,
    server: plane.server,
    /** PEM. `certFile` and `keyFile` are a pair for 127.0.0.1 that this CA vouches for. */
    ca: readFileSync(plane.certFile, 'utf8'),
    certFile: plane.certFile,
    keyFile: plane.keyFile,
    /** For scratch files. It is removed by `stop()`. */
    folder: plane.folder,
    kubectl: plane.kubectl.bind(plane),
    restartApiServer: plane.restartApiServer.bind(plane),
    /** Also kills whatever `run` and `startWebhook` started. */
    stop: plane.stop.bind(plane),
    installCrd: installation.installCrd.bind(installation),
    kubeconfigFor: installation.kubeconfigFor.bind(installation),
    run: installation.run.bind(installation),
    registerWebhook: installation.registerWebhook.bind(installation),
    startWebhook: installation.startWebhook.bind(installation),
    async namespace(labels?: Record<string, string>): Promise<string> {
      const name = `test-${++namespaces}`;
      await plane.client.create(resource('v1', 'Namespace'), { metadata: { name, labels } });
      return name;
    },
  };
}
