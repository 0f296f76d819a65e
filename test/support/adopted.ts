// Children shaped as marimo-operator leaves them: owned, unhashed, and written under its field manager.
import { KubeClient } from '../../kube/client.ts';
import { CLAIMS, CONFIG_MAPS, PODS, SERVICES } from '../../kube/resources.ts';
import { ownerReference } from '../../notebook/children.ts';
import { childLabels } from '../../notebook/names.ts';
import { Subject, TYPICAL } from './subject.ts';

export const operatorClient = (client) => new KubeClient(client.transport, 'manager');

/** `args` are those that the operator gave marimo when it made the Pod, whatever the spec says now. */
export async function leftByOperator(
  nb,
  { spec = TYPICAL, args = ['edit', '--headless'], isScratch = false, metadata: more = {} } = {},
) {
  const notebook = await nb.create(spec, more);
  const client = operatorClient(nb.client);
  const labels = childLabels(nb.ref.name);
  const metadata = { ...nb.ref, labels, ownerReferences: [{ ...ownerReference(notebook), blockOwnerDeletion: true }] };
  const container = {
    name: 'marimo',
    image: 'marimo',
    command: ['marimo'],
    args,
    ports: [{ name: 'http', containerPort: 2718 }],
  };
  const source = isScratch ? { emptyDir: {} } : { persistentVolumeClaim: { claimName: nb.ref.name } };
  await Promise.all([
    client.create(SERVICES, {
      metadata,
      spec: { selector: labels, ports: [{ name: 'http', port: 2718, targetPort: 2718 }] },
    }),
    client.create(CLAIMS, {
      metadata,
      spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
    }),
    client.create(CONFIG_MAPS, {
      metadata: { ...metadata, ...nb.refOf(CONFIG_MAPS) },
      data: { 'notebook.py': TYPICAL.content },
    }),
  ]);
  await client.create(PODS, {
    metadata,
    spec: { containers: [container], volumes: [{ name: 'notebook-data', ...source }] },
  });
  const status = {
    phase: 'Running',
    podName: nb.ref.name,
    serviceName: nb.ref.name,
    sourceHash: 'sha256:0',
    url: 'http://old',
  };
  await new Subject(client, nb.ref.namespace, nb.ref.name).patchStatus({ ...notebook, plural: 'marimos' }, status);
  return nb.state();
}
