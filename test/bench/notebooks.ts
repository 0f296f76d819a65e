import { randomBytes, randomUUID } from 'node:crypto';

const noise = (bytes) => randomBytes(bytes / 2).toString('hex');
const cell = () => `@app.cell\ndef _(mo):\n    mo.md("${noise(60)}")\n    return\n\n`;
const variables = (count) => Array.from({ length: count }, (_, index) => ({ name: `VAR_${index}`, value: noise(16) }));

/** No two are alike. By default it is the typical one: 2 KB of content, storage, env and resources. */
export function notebook(name, namespace, { contentBytes = 2000, env = 3, sidecars = 0 } = {}) {
  const cells = Array.from({ length: Math.round(contentBytes / cell().length) }, cell);
  const sidecar = (_, index) => ({
    name: `sidecar-${index}`,
    image: `example.com/${noise(8)}:1`,
    exposePort: 9000 + index,
  });
  return {
    apiVersion: 'marimo.io/v1alpha1',
    kind: 'MarimoNotebook',
    metadata: { name, namespace },
    spec: {
      image: 'ghcr.io/marimo-team/marimo:latest',
      port: 2718,
      mode: 'edit',
      content: `import marimo\n\napp = marimo.App()\n\n${cells.join('')}`,
      storage: { size: '1Gi' },
      env: variables(env),
      resources: {
        requests: { cpu: `${100 + (randomBytes(1)[0] % 400)}m`, memory: '512Mi' },
        limits: { memory: '2Gi' },
      },
      ...(sidecars && { sidecars: Array.from({ length: sidecars }, sidecar) }),
    },
  };
}

/** As the API server holds it after `kubectl apply`, which can keep only 256 KiB of it in an annotation. */
function applied(object, uid) {
  const manifest = JSON.stringify(object);
  const annotations = manifest.length < 200_000 ? { 'kubectl.kubernetes.io/last-applied-configuration': manifest } : {};
  const fieldsV1 = { 'f:spec': Object.fromEntries(Object.keys(object.spec).map((field) => [`f:${field}`, {}])) };
  const managedFields = [
    { manager: 'kubectl-client-side-apply', operation: 'Update', fieldsType: 'FieldsV1', fieldsV1 },
  ];
  return {
    ...object,
    metadata: { ...object.metadata, uid, resourceVersion: '1', generation: 1, annotations, managedFields },
  };
}

/** The review of a `kubectl apply` that changes one variable. */
export function updateReview(index, size?) {
  const before = notebook(`nb-${index}`, 'bench', size);
  const after = { ...before, spec: { ...before.spec, env: [...variables(1), ...before.spec.env.slice(1)] } };
  const uid = randomUUID();
  const request = {
    uid: randomUUID(),
    kind: { group: 'marimo.io', version: 'v1alpha1', kind: 'MarimoNotebook' },
    resource: { group: 'marimo.io', version: 'v1alpha1', resource: 'marimos' },
    ...before.metadata,
    operation: 'UPDATE',
    userInfo: { username: 'user', groups: ['system:authenticated'] },
    object: applied(after, uid),
    oldObject: applied(before, uid),
    dryRun: false,
  };
  return Buffer.from(JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request }));
}
