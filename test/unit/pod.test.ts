import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { MergeError } from '../../kube/strategic-merge.ts';
import { podHash, sha256 } from '../../notebook/hash.ts';
import { MountError, parseMount } from '../../notebook/mounts.ts';
import { desiredPod, desiredPodSpec, TEMPLATE_VERSION } from '../../notebook/pod.ts';
import { podAuth } from '../../notebook/pod-auth.ts';
import { contentFile } from '../../notebook/pod-files.ts';
import { specProblems } from '../../notebook/problems.ts';
import { DEFAULT_SETTINGS } from '../../notebook/settings.ts';

const notebook = (spec = {}, annotations = {}) => ({
  metadata: { name: 'nb', namespace: 'ns', annotations },
  spec: { image: 'marimo:1', port: 2718, mode: 'edit', ...spec },
});
const onWire = (value) => JSON.parse(JSON.stringify(value));
const render = (spec = {}, settings = {}) =>
  onWire(desiredPodSpec(notebook(spec), { ...DEFAULT_SETTINGS, ...settings }));
const everyContainer = (pod) => [...(pod.initContainers ?? []), ...pod.containers];
const byName = (pod, pick) => Object.fromEntries(everyContainer(pod).map((each) => [each.name, pick(each)]));

const PASSWORD = { password: { secretKeyRef: { name: 'login', key: 'word' } } };
const SIDECAR = { name: 'side', image: 'side:1' };
const FULL = {
  source: 'git@host:repo',
  auth: PASSWORD,
  storage: { size: '1Gi' },
  sidecars: [SIDECAR],
  mounts: ['cw://bucket'],
};

test('a change to the template comes with a new version', () => {
  const specs = [
    {},
    FULL,
    { content: 'x', mode: 'run', auth: {}, baseUrl: '/a', sidecars: [{ ...SIDECAR, name: 'sshfs-0' }] },
  ];
  const images = { initImage: 'init', gitImage: 'git', s3fsImage: 's3fs' };
  const digest = sha256(JSON.stringify(specs.map((spec) => render(spec, images)))).slice(0, 12);
  expect({ [TEMPLATE_VERSION]: digest }).toEqual({ 1: '7cc5843ff7f8' });
});

describe('the Pod changes when, and only when, the hash does', () => {
  const base = { storage: { size: '1Gi' }, sidecars: [SIDECAR] };
  const empty = { env: [], args: [], command: [], volumeMounts: [], resources: { limits: {} }, securityContext: {} };

  test.for([
    { content: '', source: '', sourceRef: '', baseUrl: '' },
    { env: [], resources: { requests: {} }, podOverrides: {}, mounts: [] },
    { mounts: ['sshfs://a', 'rsync://b'] },
    { sidecars: [{ ...SIDECAR, ...empty }] },
    { suspend: true, volumeRetention: 'Delete', storage: { size: '2Gi', storageClassName: 'fast' } },
  ])('neither for %j', (change) => {
    const pods = [base, { ...base, ...change }].map((spec) => onWire(desiredPod(notebook(spec), DEFAULT_SETTINGS)));
    expect(pods[1]).toEqual(pods[0]);
  });

  test.for([
    [{ image: 'marimo:2' }],
    [{ port: 80 }],
    [{ mode: 'run' }],
    [{ auth: {} }],
    [{ auth: PASSWORD }],
    [{ baseUrl: '/a' }],
    [{ content: 'a' }, { content: 'b' }],
    [{ source: 'https://a@host/r' }, { source: 'https://b@host/r' }],
    [{ source: 'https://host/r' }, { source: 'https://host/r', sourceRef: 'v1' }],
    [{ env: [{ name: 'A' }] }],
    [{ resources: { limits: { cpu: 1 } } }],
    [{ mounts: ['cw://a'] }, { mounts: ['rsync://x', 'cw://a'] }],
    [{ sidecars: [] }],
    [{ storage: undefined }],
    [{ podOverrides: { nodeSelector: { a: 'b' } } }],
  ])('both for %j', ([one, other = {}]) => {
    const [a, b] = [
      { ...base, ...one },
      { ...base, ...other },
    ];
    expect(render(a)).not.toEqual(render(b));
    expect(podHash(notebook(a))).not.toBe(podHash(notebook(b)));
  });
});

describe('users', () => {
  const uids = (spec, settings = {}) =>
    byName(render({ ...FULL, ...spec }, settings), (each) => each.securityContext?.runAsUser);
  const ours = (uid) => ({ 'wait-for-secrets': uid, 'git-clone': uid, marimo: uid, 'cw-0': 0, side: undefined });
  const as = (runAsUser) => ({ securityContext: { runAsUser } });

  test('a uid in podOverrides reaches all our containers, but for s3fs', () => {
    expect(uids({})).toEqual(ours(1000));
    expect(render(FULL).securityContext.runAsUser).toBeUndefined();
    expect(uids({ podOverrides: as(7) })).toEqual(ours(7));
    expect(uids({ podOverrides: { ...as(7), containers: [{ name: 'marimo', ...as(8) }] } })).toEqual(ours(8));
    expect(uids({ podOverrides: as(null) })).toEqual(ours(undefined));
  });

  test('a privileged marimo does not also forbid escalation', () => {
    const containers = [{ name: 'marimo', securityContext: { privileged: true } }];
    expect(render({ podOverrides: { containers } }).containers[0].securityContext).not.toHaveProperty(
      'allowPrivilegeEscalation',
    );
  });

  test('without a notebook uid, the platform chooses every id', () => {
    expect(JSON.stringify(render({ content: 'x', auth: PASSWORD }, { notebookUid: undefined }))).not.toMatch(
      /"(runAsUser|runAsGroup|fsGroup)"/,
    );
  });
});

test('marimo stays first, whatever podOverrides does', () => {
  const extra = { name: 'extra', image: 'extra:1' };
  const order = [{ name: 'side' }, { name: 'marimo' }];
  for (const podOverrides of [{ containers: [extra] }, { '$setElementOrder/containers': order }]) {
    expect(render({ ...FULL, podOverrides }).containers[0].name).toBe('marimo');
  }
});

test.for([
  { containers: [{ name: 'marimo', $patch: 'delete' }] },
  { containers: null },
  { containers: { name: 'marimo' } },
  { containers: [{ name: 'marimo', env: [{ value: 'secret' }] }] },
  { nodeSelector: 'secret' },
  { volumes: [null] },
  { $replace: true },
])('podOverrides %j is an error that quotes no value', (podOverrides) => {
  const failing = () => render({ ...FULL, podOverrides });
  expect(failing).toThrow(MergeError);
  expect(failing).not.toThrow(/secret/);
});

test("users' text is safe from the kubelet's $(VAR) expansion", () => {
  const text = '$(HOME)$$';
  const pod = render({
    source: `https://${text}:${text}@host/${text}`,
    sourceRef: text,
    baseUrl: `/${text}`,
    mounts: [`cw://b/${text}`],
  });
  const expandable = everyContainer(pod).flatMap(({ args, env = [] }) => [
    ...args,
    ...env.map(({ value = '' }) => value),
  ]);
  const expanded = expandable.map((each) =>
    each.replace(/\$\$|\$\(HOME\)/g, (found) => (found === '$$' ? '$' : '/root')),
  );
  expect(expanded.join().split(text)).toHaveLength(7);
  expect(expanded.join()).not.toContain('/root');
});

test('helpers have the images and the endpoint that are set, and resources', () => {
  const settings = { initImage: 'i', gitImage: 'g', s3fsImage: 's', s3Endpoint: 'https://s3.example.com' };
  const pod = render({ ...FULL, sidecars: [] }, settings);
  expect(byName(pod, ({ image }) => image)).toEqual({
    'wait-for-secrets': 'i',
    'git-clone': 'g',
    marimo: 'marimo:1',
    'cw-0': 's',
  });
  expect(render({ content: 'x' }, settings).initContainers[0].image).toBe('i');
  expect(pod.containers[1].env.slice(0, 2).map(({ value }) => value)).toEqual([settings.s3Endpoint, '']);
  expect(pod.containers[1].resources).toEqual({
    requests: { cpu: '50m', memory: '128Mi' },
    limits: { cpu: '1', memory: '1Gi' },
  });
});

test.for([
  [undefined, { requests: { cpu: '10m', memory: '32Mi' }, limits: { cpu: '500m', memory: '256Mi' } }],
  [
    { requests: { cpu: 1 }, limits: { memory: '1Gi' } },
    { requests: { cpu: '1' }, limits: { memory: '1Gi' } },
  ],
  [
    { limits: { cpu: '2', 'ephemeral-storage': '1Gi', 'nvidia.com/gpu': 1 } },
    { requests: { memory: '32Mi' }, limits: { cpu: '2', memory: '256Mi', 'ephemeral-storage': '1Gi' } },
  ],
])("an init container takes marimo's amounts from %j, and small ones where it has none", ([resources, expected]) => {
  expect(render({ ...FULL, resources }).initContainers.map((init) => init.resources)).toEqual([expected, expected]);
});

test.for([
  ['import marimo', 'notebook.py'],
  ['\n---\ntitle: A\n---', 'notebook.md'],
  ['# A\n```python {.marimo}\n1\n```', 'notebook.md'],
  ['```{python marimo}\n1\n```', 'notebook.md'],
  ['import marimo\napp = marimo.App()\n"```python {.marimo}"', 'notebook.py'],
])('content %j is %s', ([content, file]) => expect(contentFile(content)).toBe(file));

describe('podAuth', () => {
  test.for(['edit', 'run'])('reads our own Pods in %s mode', (mode) => {
    const auths = [undefined, PASSWORD, {}, { pasword: 1 }, { password: null }];
    expect(auths.map((auth) => podAuth(render({ mode, auth, baseUrl: '/$(A)' })))).toEqual([
      'Token',
      'Password',
      'Open',
      'Token',
      'Token',
    ]);
  });

  test.for([
    ['marimo edit --headless', 'Token'],
    ['marimo edit --no-token', 'Open'],
    ['marimo run --headless', 'Open'],
    ['marimo run --token', 'Open'],
    ['marimo run --token-password-file /etc/marimo/password', 'Password'],
    ['marimo run --token-password=a --token-password=', 'Open'],
    ['marimo run a.py -- --token-password=a', 'Open'],
    ['marimo edit $(OPTION)', 'Open'],
    ['sh -c anything marimo edit', 'Open'],
  ])('%s is %s', ([line, mode]) => {
    expect(podAuth({ containers: [{ name: 'marimo', command: line.split(' ') }] })).toBe(mode);
  });
});

describe('parseMount', () => {
  test.for([
    ['cw://b', { bucket: 'b', path: '', mountPoint: undefined }],
    ['cw://b/x y/z/', { bucket: 'b', path: 'x y/z', mountPoint: undefined }],
    ['cw://b/x:/data//in/', { bucket: 'b', path: 'x', mountPoint: '/data/in' }],
  ])('reads %s', ([uri, mount]) => expect(parseMount(uri)).toEqual({ scheme: 'cw', ...mount }));

  test.for([
    's3://b',
    'cw://',
    'cw://-o',
    'cw://key:secret@b',
    'cw://b/../c',
    'cw://b:/',
    'cw://b:/home',
    'cw://b:/a/..',
    'cw://b/\n',
  ])('refuses %j', (uri) => expect(() => parseMount(uri)).toThrow(MountError));
});

describe('what we show users is valid', () => {
  const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
  const examples = readdirSync(new URL('../../manifests/examples', import.meta.url));

  test.for(examples)('%s, with storage if it can be edited', (file) => {
    const { spec } = parse(read(`manifests/examples/${file}`));
    expect(specProblems(notebook(spec), DEFAULT_SETTINGS)).toEqual([]);
    expect(spec.mode === 'run' || 'storage' in spec).toBe(true);
  });

  test('every spec in docs/notebooks.md', () => {
    const blocks = [...read('docs/notebooks.md').matchAll(/```yaml\n(.*?)```/gs)].map(([, text]) => parse(text));
    expect(blocks.length).toBeGreaterThan(3);
    for (const { spec } of blocks) expect(specProblems(notebook(spec), DEFAULT_SETTINGS)).toEqual([]);
  });
});
