// Specs whose values lie on both sides of Kubernetes' rules. Most values are good, so that many specs are admitted.
import fc from 'fast-check';

const one = (...values) => fc.constantFrom(...values);
const mostly = (good, bad) => fc.oneof({ arbitrary: one(...good), weight: 6 }, { arbitrary: one(...bad), weight: 1 });
const list = (item, maxLength = 2) => fc.array(item, { minLength: 1, maxLength });

/** Each optional field is there one time in `rarity`. */
function some(required, optional, rarity = 3) {
  const absent = { arbitrary: fc.constant(undefined), weight: rarity - 1 };
  const sometimes = Object.entries(optional).map(([key, arbitrary]) => [
    key,
    fc.oneof(absent, { arbitrary, weight: 1 }),
  ]);
  return fc.record({ ...required, ...Object.fromEntries(sometimes) }).map((value) => JSON.parse(JSON.stringify(value)));
}

const objectName = mostly(['a', 'a.b', '1a', 'a'.repeat(253)], ['', 'A', 'a_b', 'a.', 'a'.repeat(254)]);
const dataKey = mostly(['k', '.env', 'A_b-1'], ['', '.', '..k', 'a/b', 'k'.repeat(254)]);
const containerName = mostly(
  ['db', '1', 'http', 'a--b', 'sshfs-0', 'cw-1', 'a'.repeat(63)],
  ['marimo', 'git-clone', 'A', 'a.b', ''],
);
const volumeName = mostly(['extra', 'notebook-data'], ['other', 'marimo-state', 'A', '']);
const image = mostly(['busybox:1.36', 'a/b@sha256:0'], ['', ' a', 'a ']);
const port = mostly([80, 8080, 65535, 5432], [2718, 0, 65536]);
const amount = mostly(
  [1, '1', '2', '1000m', '2Gi', '1e3', '+1', '4Mi', 0],
  ['0.5', '1n', '-1', '1GB', '1.5Gi', '9E', '1e30', '', 'Mi'],
);
const resourceName = mostly(
  ['cpu', 'memory', 'ephemeral-storage', 'a.com/gpu'],
  ['gpu', 'hugepages-2Mi', 'hugepages-x', 'requests.a/b', 'a/b/c', 'kubernetes.io/x', 'A.com/x', 'storage'],
);
const amounts = fc.dictionary(resourceName, amount, { maxKeys: 2 });
const resources = some({}, { requests: amounts, limits: amounts }, 2);
const keyRef = some({ name: objectName, key: dataKey }, { optional: fc.boolean() });
const fieldPath = mostly(
  ['metadata.name', 'status.podIPs', "metadata.labels['a/b']", "metadata.annotations['A.com/b']"],
  ['metadata.labels', "metadata.labels['A.com/b']", 'status.phase', ''],
);
const resourceFieldRef = some(
  { resource: mostly(['limits.cpu', 'requests.memory', 'limits.hugepages-2Mi'], ['cpu', 'limits.a.com/gpu']) },
  { divisor: mostly([1, '1', '0'], ['1m', '1Mi', 1024, '2', 'x']), containerName: one('marimo', 'nobody') },
);
const valueFrom = fc.oneof(
  ...Object.entries({ secretKeyRef: keyRef, configMapKeyRef: keyRef, resourceFieldRef }).map(([key, value]) =>
    fc.record({ [key]: value }),
  ),
  fc.record({ fieldRef: some({ fieldPath }, { apiVersion: mostly(['v1', ''], ['v2']) }) }),
);
const env = list(
  some({ name: mostly(['A', 'b.c', '_'], ['', 'A=B', 'é', '1 a']) }, { value: one('', '$(A)'), valueFrom }),
);
const profile = mostly(
  [{ type: 'RuntimeDefault' }, { type: 'Localhost', localhostProfile: 'a/b' }],
  [
    { type: 'Localhost' },
    { type: 'x' },
    { type: 'Unconfined', localhostProfile: '' },
    { type: 'Localhost', localhostProfile: '../a' },
    { type: 'Localhost', localhostProfile: ' a' },
  ],
);
const id = mostly([0, 1000], [-1, 2 ** 31]);
const securityContext = some(
  {},
  {
    privileged: fc.boolean(),
    allowPrivilegeEscalation: fc.boolean(),
    runAsUser: id,
    procMount: mostly(['Default'], ['Unmasked', 'x']),
    capabilities: one({ add: ['CAP_SYS_ADMIN'] }, { drop: ['ALL'] }),
    seccompProfile: profile,
    appArmorProfile: profile,
    windowsOptions: mostly([{}], [{ hostProcess: true }, { runAsUserName: '' }]),
  },
);
const volumeMounts = list(
  some(
    { name: volumeName, mountPath: mostly(['/a', '/b', 'c', '/data'], ['', '/home/marimo/notebooks', '/dev/shm']) },
    {
      subPath: mostly(['a', ''], ['/a', 'a/../b']),
      mountPropagation: mostly(['None', 'HostToContainer'], ['Bidirectional']),
    },
  ),
);
const sidecar = some(
  { name: containerName, image },
  { exposePort: port, env, resources, securityContext, volumeMounts, args: one(['$(A)'], []) },
  4,
);

const probe = mostly(
  [{ periodSeconds: 3 }, { $patch: 'replace', tcpSocket: { port: 80 } }, null],
  [
    { exec: { command: ['a'] } },
    { httpGet: null },
    { periodSeconds: -1 },
    { successThreshold: 2 },
    { httpGet: { port: 0 } },
    { httpGet: { scheme: 'http' } },
  ],
);
const containerFields = {
  env,
  resources,
  securityContext,
  volumeMounts,
  livenessProbe: probe,
  imagePullPolicy: mostly(['Always'], ['always']),
  envFrom: list(
    mostly(
      [{ secretRef: { name: 'a' } }, { configMapRef: { name: 'a' }, prefix: 'A_' }],
      [{}, { secretRef: {} }, { secretRef: { name: 'A' } }],
    ),
  ),
  ports: list(
    some({ containerPort: port }, { name: mostly(['web'], ['http', 'Web', '80']), protocol: mostly(['UDP'], ['tcp']) }),
  ),
};
const container = some(
  { name: mostly(['marimo', 'marimo', 'db', 'extra'], ['git-clone', 'A']), image },
  containerFields,
  6,
);
const source = mostly(
  [
    { emptyDir: {} },
    {},
    { secret: { secretName: 'a' } },
    { configMap: { name: 'a', items: [{ key: 'a', path: 'b' }] } },
    { persistentVolumeClaim: { claimName: 'a' } },
    { nfs: { server: 'a', path: '/b' } },
  ],
  [
    { emptyDir: { sizeLimit: '1GB' } },
    { emptyDir: {}, hostPath: { path: '/a' } },
    { secret: {} },
    { secret: { secretName: 'a', defaultMode: 644 } },
    { configMap: { name: 'a', items: [{ key: 'a', path: '/b' }] } },
    { nfs: { server: 'a' } },
    { hostPath: { path: '/a', type: 'Dir' } },
  ],
);
const labelKey = mostly(['pool', 'a.com/b'], ['', 'a b', 'a/b/c']);
const labelValue = mostly(['gpu', '', 'A.1'], ['a b', '-a', 'a'.repeat(64)]);
const term = fc.record({
  matchExpressions: list(
    some({ key: labelKey, operator: mostly(['In', 'Exists', 'Gt'], ['in']) }, { values: list(labelValue) }, 2),
    1,
  ),
});
const podFields = {
  containers: list(container),
  initContainers: list(container, 1),
  volumes: list(fc.tuple(volumeName, source).map(([name, rest]) => ({ name, ...rest }))),
  nodeSelector: fc.dictionary(labelKey, labelValue, { maxKeys: 2 }),
  tolerations: list(
    some(
      { key: labelKey },
      {
        operator: mostly(['Exists', 'Equal'], ['exists']),
        value: labelValue,
        effect: mostly(['NoSchedule', 'NoExecute'], ['No']),
        tolerationSeconds: one(5),
      },
    ),
  ),
  affinity: list(term, 1).map((nodeSelectorTerms) => ({
    nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
  })),
  securityContext: some({}, { runAsUser: id, fsGroup: id, seccompProfile: profile, supplementalGroups: list(id) }),
  serviceAccountName: objectName,
  hostname: mostly(['a'], ['a.b']),
  restartPolicy: mostly(['Never'], ['never']),
  dnsPolicy: mostly(['Default'], ['None', 'x']),
  activeDeadlineSeconds: mostly([60], [0]),
  hostAliases: list(fc.record({ ip: mostly(['10.0.0.1'], ['host']), hostnames: list(objectName) }), 1),
  imagePullSecrets: list(fc.record({ name: objectName })),
};

const wholeSpec = some(
  {
    storage: some(
      { size: mostly(['1Gi', '1.5G', '1e9', '100m'], ['0', '1GB', '-1', '1e-12', '99Ei']) },
      { storageClassName: objectName },
    ),
  },
  {
    image,
    port,
    mode: one('edit', 'run'),
    content: one('', 'import marimo', '---\ntitle: a\n---'),
    source: mostly(['https://example.com/a.git', 'git@example.com:a.git'], ['-a', '']),
    auth: fc.oneof(one({}), fc.record({ password: fc.record({ secretKeyRef: keyRef }) })),
    baseUrl: mostly(['/a/b', ''], ['/', 'a']),
    env,
    resources,
    sidecars: list(sidecar),
    mounts: list(
      mostly(['cw://b', 'cw://b/c:/data', 'sshfs:///a'], ['cw://', 'cw://b:/dev/shm', 'cw://b:/config/ssh-pubkey']),
    ),
    podOverrides: some({}, podFields, 6),
  },
);

/** In a whole spec one denied value hides all others, so half of the specs try one field alone. */
const alone = (fields, wrap) => Object.entries(fields).map(([key, value]) => fc.record({ [key]: value }).map(wrap));
const oneField = fc.oneof(
  ...alone({ env, resources, sidecars: list(sidecar) }, (spec) => spec),
  ...alone(podFields, (podOverrides) => ({ podOverrides })),
  ...alone(containerFields, (fields) => ({ podOverrides: { containers: [{ name: 'marimo', ...fields }] } })),
  ...alone(containerFields, (fields) => ({ podOverrides: { initContainers: [{ name: 'a', image: 'a', ...fields }] } })),
);

export const riskySpec = fc.oneof(
  wholeSpec,
  oneField.map((spec) => ({ storage: {}, ...spec })),
);

export const riskyName = mostly(['nb', 'a-1', 'a'.repeat(63)], ['1a', 'a.b', 'a'.repeat(64)]);
