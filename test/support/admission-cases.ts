// One table for every way to get a verdict: `admit`, `check`, the webhook, the CRD and kubectl.
import { notebook, STORAGE } from './admission.ts';

interface Row {
  title: string;
  /** Gets storage, unless it names that field itself. */
  spec: object;
  old?: object;
  metadata?: object;
  oldMetadata?: object;
  /** Every denied field, with words from its message. */
  denied?: Record<string, string>;
  warned?: Record<string, string>;
  /** Who denies it besides the webhook: the CRD's schema, or the CRD's CEL. */
  alsoBy?: 'schema' | 'cel';
}

const password = (more = {}) => ({ password: { secretKeyRef: { name: 'login', key: 'password', ...more } } });
const sidecar = (more = {}) => ({ name: 'db', image: 'postgres:17', ...more });
const marimo = (more) => ({ podOverrides: { containers: [{ name: 'marimo', ...more }] } });
const from = (valueFrom) => ({ env: [{ name: 'A', valueFrom }] });
const ALLOW_OPEN = { annotations: { 'marimo.io/allow-unauthenticated': 'true' } };
const RESTARTS = (fields) => ({ spec: `restarts the notebook (changed: ${fields})` });
const REF = 'spec.auth.password.secretKeyRef';
const PATCH = 'spec.podOverrides';
const NONE = undefined;

const allow = (title, spec, warned?, more?): Row => ({ title, spec, warned, ...more });
const deny = (title, spec, field, words, more?): Row => ({ title, spec, denied: { [field]: words }, ...more });
const named = (name): Row => deny(`the name ${name}`, {}, 'metadata.name', 'Service', { metadata: { name } });
const size = (size, words): Row => deny(`the size ${size}`, { storage: { size } }, 'spec.storage.size', words);
const source = (source): Row => deny(`the source ${source}`, { source }, 'spec.source', 'git URL');
const ref = (sourceRef): Row =>
  deny(`the ref ${sourceRef}`, { source: 'https://example.com/r.git', sourceRef }, 'spec.sourceRef', 'branch');
const baseUrl = (baseUrl): Row => deny(`the baseUrl ${baseUrl}`, { baseUrl }, 'spec.baseUrl', '/team/nb');
const cel = { alsoBy: 'cel' };
const schema = { alsoBy: 'schema' };

// biome-ignore format: one case a line
const CREATES: Row[] = [
  allow('a plain notebook', { content: 'import marimo', env: [{ name: 'A', value: 'b' }], resources: { requests: { cpu: '1000m' }, limits: { cpu: 1, 'nvidia.com/gpu': 1 } } }),
  allow('an app with no storage', { mode: 'run', storage: NONE, content: '' }),
  allow('a password', { auth: password({ optional: false }) }),
  allow('git over ssh', { source: 'git@example.com:team/repo.git', sourceRef: 'release/v1.2', baseUrl: '/team/nb' }),
  allow('a name of 63 characters', { content: 'x' }, NONE, { metadata: { name: 'a'.repeat(63) } }),
  allow('a sidecar with a volume', { sidecars: [sidecar({ exposePort: 5432, volumeMounts: [{ name: 'tmp', mountPath: '/tmp' }] })], podOverrides: { volumes: [{ name: 'tmp', emptyDir: {} }] } }),
  allow('a lone nodeSelector', { podOverrides: { nodeSelector: { pool: 'gpu' } } }),
  allow('a replaced probe', marimo({ livenessProbe: { $patch: 'replace', tcpSocket: { port: 'http' } } })),
  allow('an editor with no storage', { storage: NONE }, { 'spec.storage': 'edits are lost' }),
  allow('an open notebook', { auth: {} }, { 'spec.auth': 'anyone who can reach it' }),
  allow('an open notebook with its own args', { auth: {}, ...marimo({ args: ['edit', '--no-token'] }) }, { 'spec.auth': 'open' }),
  allow('a privileged sidecar', { sidecars: [sidecar({ securityContext: { privileged: true } })] }, { 'spec.sidecars[0].securityContext.privileged': 'root on its node' }),
  allow('a bucket', { mounts: ['cw://data/sets:/data'] }, { 'spec.mounts[0]': 'privileged sidecar' }),
  allow("the plugin's mount", { mounts: ['sshfs:///home/me'] }, { 'spec.mounts[0]': 'plugin' }),
  allow('a token in the source', { source: 'https://PLANTED@example.com/r.git' }, { 'spec.source': 'credential' }),
  allow('a password in a variable', { env: [{ name: 'DB', value: 'postgres://me:PLANTED@db/x' }] }, { 'spec.env[0].value': 'credential' }),
  allow('a patched variable that older clusters refuse', marimo({ env: [{ name: '1A' }] }), { [`${PATCH}.containers[0].env[0].name`]: 'Kubernetes 1.32' }),
  allow('a field from a later Kubernetes', { podOverrides: { workloadRef: { name: 'x' } } }, { [`${PATCH}.workloadRef`]: 'newer' }),

  ...['01-intro', 'a.b', 'a'.repeat(64)].map(named),
  size('10GB', 'did you mean 10Gi?'), size('0', 'above zero'), size('-1Gi', 'negative'), size('Gi', 'not a quantity'),
  deny('a bad class', { storage: { storageClassName: 'Fast_SSD' } }, 'spec.storage.storageClassName', 'lower-case'),
  deny('a request one byte above its limit', { resources: { requests: { memory: '9007199254740993' }, limits: { memory: '8Pi' } } }, 'spec.resources.requests.memory', 'above the limit'),
  deny('a bad amount', { resources: { limits: { memory: '4 gb' } } }, 'spec.resources.limits.memory', 'did you mean 4Gi?'),
  deny('a bare gpu', { resources: { limits: { gpu: 1 } } }, 'spec.resources.limits.gpu', 'nvidia.com/gpu'),
  deny('a GPU with no limit', { resources: { requests: { 'nvidia.com/gpu': 1 } } }, 'spec.resources.requests["nvidia.com/gpu"]', 'under limits'),
  deny('an empty image', { image: '' }, 'spec.image', 'must name an image'),
  deny('a sidecar twice', { sidecars: [sidecar(), sidecar()] }, 'spec.sidecars[1].name', 'another sidecar'),
  deny('a bad sidecar name', { sidecars: [sidecar({ name: 'My_DB' })] }, 'spec.sidecars[0].name', 'lower-case'),
  deny('a sidecar named marimo', { sidecars: [sidecar({ name: 'marimo' })] }, 'spec.sidecars[0].name', 'one of our'),
  deny("a sidecar with a bucket's name", { mounts: ['cw://b'], sidecars: [sidecar({ name: 'cw-0' })] }, 'spec.sidecars[0].name', 'one of our'),
  deny("a sidecar on marimo's port", { sidecars: [sidecar({ exposePort: 2718 })] }, 'spec.sidecars[0].exposePort', 'marimo listens'),
  deny('two sidecars on one port', { sidecars: [sidecar({ exposePort: 80 }), sidecar({ name: 'b', exposePort: 80 })] }, 'spec.sidecars[1].exposePort', 'another sidecar'),
  deny('a mount with no volume', { sidecars: [sidecar({ volumeMounts: [{ name: 'notebook-dat', mountPath: '/x' }] })] }, 'spec.sidecars[0].volumeMounts[0].name', 'did you mean "notebook-data"?'),
  deny('value and valueFrom', { env: [{ name: 'A', value: 'PLANTED', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }] }, 'spec.env[0].valueFrom', 'remove one'),
  deny('a pasted assignment', { env: [{ name: 'TOKEN=PLANTED' }] }, 'spec.env[0].name', 'without "="'),
  deny('an empty valueFrom', from({}), 'spec.env[0].valueFrom', 'exactly one'),
  deny('a bad fieldRef', from({ fieldRef: { fieldPath: 'spec.image' } }), 'spec.env[0].valueFrom.fieldRef.fieldPath', 'metadata.name'),
  ...['--upload-pack=PLANTED', 'ext::sh', 'github.com/a/b', 'https://me:PLANTED@exa mple.com/r', 'ssh://-oProxyCommand=x/r', 'file:///etc'].map(source),
  ...['-x', 'a..b', 'main:other', 'a b'].map(ref),
  deny('a ref with no source', { sourceRef: 'main' }, 'spec.sourceRef', 'needs source'),
  ...['nb', '/', '/nb/', '/a/../b', '/a?b'].map(baseUrl),
  deny('an unknown mount', { mounts: ['s3://key:PLANTED@bucket'] }, 'spec.mounts[0]', 'cw://'),
  deny('two buckets in one place', { mounts: ['cw://a:/data', 'cw://b:/data'] }, 'spec.mounts[1]', 'another bucket'),
  deny('a wrong type in podOverrides', { podOverrides: { nodeSelector: { gpu: true } } }, `${PATCH}.nodeSelector.gpu`, 'in quotes'),
  deny('a misspelt field in podOverrides', { podOverrides: { toleration: [] } }, `${PATCH}.toleration`, 'did you mean "tolerations"?'),
  deny('a misspelt field in a container', marimo({ imagePullpolicy: 'Never' }), `${PATCH}.containers[0].imagePullpolicy`, '"imagePullPolicy"'),
  deny('podOverrides.spec', { podOverrides: { spec: { nodeName: 'a' } } }, `${PATCH}.spec`, 'up one level'),
  deny('a bad directive', { podOverrides: { volumes: [{ name: 'a', $patch: 'drop' }] } }, `${PATCH}.volumes[0]`, 'replace or delete'),
  deny('removing marimo', marimo({ $patch: 'delete' }), `${PATCH}.containers`, 'keep the marimo container'),
  deny("removing marimo's volume", { podOverrides: { volumes: [{ name: 'notebook-data', $patch: 'delete' }] } }, `${PATCH}.volumes`, 'removes the volume'),
  deny('swapping the storage', { podOverrides: { volumes: [{ name: 'notebook-data', persistentVolumeClaim: { claimName: 'other' } }] } }, `${PATCH}.volumes`, "off the notebook's storage"),
  deny('args that drop the token', marimo({ args: ['edit', '--no-token', 'PLANTED'] }), `${PATCH}.containers`, 'without the token'),
  deny('a command that drops the password', { auth: password(), ...marimo({ command: ['python'] }) }, `${PATCH}.containers`, 'without the password'),
  deny('swapping the password', { auth: password(), podOverrides: { volumes: [{ name: 'auth-secret', secret: { secretName: 'other' } }] } }, PATCH, 'without the password'),
  deny('a new container with no image', { podOverrides: { containers: [{ name: 'notebook' }] } }, `${PATCH}.containers[0].image`, 'required'),
  deny('a patched limit below the request', { resources: { requests: { cpu: 2 } }, ...marimo({ resources: { limits: { cpu: 1 } } }) }, 'spec.resources.requests.cpu', 'above the limit'),
  deny('a probe with no handler', marimo({ startupProbe: { failureThreshold: 60 } }), `${PATCH}.containers[0].startupProbe`, 'needs one of'),
  deny('a second handler on a probe', marimo({ readinessProbe: { exec: { command: ['true'] } } }), `${PATCH}.containers[0].readinessProbe`, '$patch: replace'),
  deny('content one byte too large', { content: `${'é'.repeat(512 * 1024)}x` }, 'spec.content', 'use source'),
  deny('a misspelt password', { auth: { pasword: password().password } }, 'spec.auth.pasword', 'did you mean "password"?'),
  deny('a null password', { auth: { password: null } }, 'spec.auth.password', 'not null'),
  deny('a null key beside the password', { auth: { ...password(), token: null } }, 'spec.auth.token', 'unknown field'),
  deny('a key named constructor', { auth: { constructor: 1 } }, 'spec.auth.constructor', 'unknown field'),
  deny('a Secret with no name', { auth: password({ name: NONE }) }, `${REF}.name`, 'must name a Secret', cel),
  deny('a bad Secret name', { auth: password({ name: 'My Secret' }) }, `${REF}.name`, 'must name a Secret', cel),
  deny('a bad Secret key', { auth: password({ key: '..a' }) }, `${REF}.key`, 'must name a key', cel),
  deny('an optional password', { auth: password({ optional: true }) }, `${REF}.optional`, 'cannot be optional', cel),
  deny('a sidecar with no storage', { storage: NONE, sidecars: [sidecar()] }, 'spec.sidecars', 'need storage', cel),
  deny('source and content', { source: 'https://example.com/r.git', content: 'PLANTED' }, 'spec.content', 'exclude each other', cel),
  deny('an empty password', { auth: { password: {} } }, REF, 'required', schema),
  deny('a number as a value', { env: [{ name: 'A', value: 1 }] }, 'spec.env[0].value', 'in quotes', schema),
  deny('a fraction without quotes', { resources: { limits: { cpu: 0.5 } } }, 'spec.resources.limits.cpu', 'in quotes', schema),
  deny('an unknown mode', { mode: 'view' }, 'spec.mode', 'edit or run', schema),
  deny('port 0', { port: 0 }, 'spec.port', 'from 1 to 65535', schema),
  deny('a misspelt field', { imge: 'x' }, 'spec.imge', 'did you mean "image"?', { alsoBy: 'schema' }),
  {
    title: 'several faults at once',
    metadata: { name: '1st' },
    spec: { storage: { size: '1GB' }, baseUrl: 'x', podOverrides: { nodeselector: {} } },
    denied: { 'metadata.name': 'Service', 'spec.storage.size': '1Gi', 'spec.baseUrl': 'path', [`${PATCH}.nodeselector`]: 'nodeSelector' },
  },
];

const CLASS = 'spec.storage.storageClassName';
const fast = { storage: { ...STORAGE, storageClassName: 'fast' } };

// biome-ignore format: one case a line
const UPDATES: Row[] = [
  allow('a label', {}, NONE, { old: {}, metadata: { labels: { team: 'a' } } }),
  allow('1Gi as 1024Mi', { storage: { size: '1024Mi' } }, NONE, { old: {} }),
  allow('spelling out defaults', { port: 2718, mode: 'edit', resources: { limits: { cpu: '1000m' } } }, NONE, { old: { storage: {}, resources: { limits: { cpu: 1 } } } }),
  allow('a new image and variable', { image: 'b', env: [{ name: 'A', value: 'PLANTED' }] }, RESTARTS('env, image'), { old: {} }),
  allow('restarted-at', {}, RESTARTS('restarted-at'), { old: {}, metadata: { annotations: { 'marimo.io/restarted-at': 'now' } } }),
  allow('an edit with no storage', { storage: NONE, content: 'b' }, { spec: 'files will be discarded' }, { old: { storage: NONE, content: 'a' } }),
  allow('suspending with no storage', { storage: NONE, suspend: true }, { 'spec.suspend': 'files will be discarded' }, { old: { storage: NONE } }),
  allow('an edit while suspended', { suspend: true, image: 'b' }, NONE, { old: { suspend: true } }),
  allow('adding storage', {}, RESTARTS('storage'), { old: { storage: NONE } }),
  allow('Delete to Retain', { volumeRetention: 'Retain' }, { 'spec.volumeRetention': 'once the status has caught up' }, { old: { volumeRetention: 'Delete' } }),
  allow('dropping volumeRetention', {}, { 'spec.volumeRetention': 'once the status has caught up' }, { old: { volumeRetention: 'Delete' } }),
  allow('a password to a token', {}, RESTARTS('auth'), { old: { auth: password() } }),
  allow('opening with the annotation', { auth: {} }, { 'spec.auth': 'open', ...RESTARTS('auth') }, { old: { auth: password() }, metadata: ALLOW_OPEN }),
  allow('an edit of an open notebook', { auth: {}, port: 80 }, RESTARTS('port'), { old: { auth: {} } }),
  deny('growing storage', { storage: { size: '2Gi' } }, 'spec.storage.size', 'kubectl patch pvc', { old: {}, ...cel }),
  deny('1Gi to 1G', { storage: { size: '1G' } }, 'spec.storage.size', 'immutable once set', { old: {}, ...cel }),
  deny('removing storage', { storage: NONE }, 'spec.storage', 'cannot be removed', { old: {}, ...cel }),
  deny('adding a class', fast, CLASS, 'immutable once set', { old: {}, ...cel }),
  deny('removing the class', {}, CLASS, 'immutable once set', { old: fast, ...cel }),
  deny('changing the class', { storage: { ...STORAGE, storageClassName: '' } }, CLASS, 'immutable once set', { old: fast, ...cel }),
  deny('making the password optional', { auth: password({ optional: true }) }, `${REF}.optional`, 'optional', { old: { auth: password() }, ...cel }),
  deny('a password to open', { auth: {} }, 'spec.auth', 'remove auth altogether. To open it, add the annotation marimo.io/allow-unauthenticated', { old: { auth: password() } }),
  deny('a token to open', { auth: {} }, 'spec.auth', 'allow-unauthenticated', { old: {} }),
  deny('opening with an annotation left behind', { auth: {} }, 'spec.auth', 'add it again', { old: {}, metadata: ALLOW_OPEN, oldMetadata: ALLOW_OPEN }),
];

export const CASES = [...CREATES, ...UPDATES].map((row, index) => {
  const build = (spec, metadata) =>
    JSON.parse(JSON.stringify(notebook({ storage: STORAGE, ...spec }, { name: `case-${index}`, ...metadata })));
  const { title, denied = {}, warned = {}, alsoBy } = row;
  const [object, oldObject] = [build(row.spec, row.metadata), row.old && build(row.old, row.oldMetadata)];
  return { title, object, oldObject, denied, warned, alsoBy, allowed: !row.denied };
});

/** Whether the lines, each `field: message`, are exactly those that the table expects. Returns what differs. */
export function mismatches(lines: string[], expected: Record<string, string>): string[] {
  const fits = (line, [field, words]) => line.startsWith(`${field}: `) && line.includes(words);
  const entries = Object.entries(expected);
  return [
    ...lines.filter((line) => line.includes('PLANTED') || !entries.some((entry) => fits(line, entry))),
    ...entries
      .filter((entry) => lines.filter((line) => fits(line, entry)).length !== 1)
      .map((e) => `not once: ${e.join(': ')}`),
  ];
}
