// Valid specs in which every field can be absent, or set to one of a few values.
import fc from 'fast-check';
import { CONTENT, PASSWORD } from './subject.ts';

const secretEnv = { name: 'KEY', valueFrom: { secretKeyRef: { name: 'keys', key: 'key' } } };
const sidecar = { name: 'helper', image: 'busybox:1.36' };

export const FIELD_VALUES = {
  image: ['ghcr.io/marimo-team/marimo:latest', 'example.com/marimo:1'],
  port: [2718, 8080],
  mode: ['edit', 'run'],
  content: ['', CONTENT, '---\ntitle: Markdown\n---\n'],
  source: ['https://git.example.com/a.git', 'https://git.example.com/b.git'],
  sourceRef: ['main', 'v1'],
  storage: [{ size: '1Gi' }, { size: '1024Mi' }, { size: '2Gi', storageClassName: 'fast' }],
  volumeRetention: ['Retain', 'Delete'],
  suspend: [false, true],
  auth: [{}, PASSWORD, { password: { secretKeyRef: { name: 'other', key: 'password' } } }],
  env: [
    [],
    [{ name: 'A' }],
    [{ name: 'A', value: '' }],
    [{ name: 'A', value: '1' }, secretEnv],
    [secretEnv, { name: 'A', value: '1' }],
  ],
  resources: [
    {},
    { limits: {} },
    { limits: { cpu: '1' } },
    { limits: { cpu: '1000m' } },
    { requests: { memory: '1Gi' } },
  ],
  baseUrl: ['/team/nb', '/other'],
  sidecars: [
    [],
    [sidecar],
    [{ ...sidecar, args: [], resources: {} }],
    [{ ...sidecar, exposePort: 9000, command: ['sleep'], args: ['1d'], env: [secretEnv] }],
    [
      {
        ...sidecar,
        securityContext: { privileged: true },
        volumeMounts: [{ name: 'notebook-data', mountPath: '/data' }],
      },
    ],
  ],
  mounts: [[], ['rsync://./data'], ['cw://bucket'], ['rsync://./data', 'cw://bucket'], ['cw://bucket/path:/data']],
  podOverrides: [{}, { nodeSelector: { pool: 'gpu' } }, { containers: [{ name: 'marimo', imagePullPolicy: 'Never' }] }],
};

/** Settles the fields that exclude or need each other, in favour of `first`. */
export function consistent(spec, first?) {
  const { content, source, sourceRef, ...rest } = spec;
  const usesSource = source !== undefined && (content === undefined || first === 'source' || first === 'sourceRef');
  const files = usesSource ? { source, sourceRef } : { content };
  const storage = spec.storage ?? (spec.sidecars?.length ? { size: '1Gi' } : undefined);
  return JSON.parse(JSON.stringify({ ...rest, ...files, storage }));
}

export const anySpec = fc
  .record(
    Object.fromEntries(Object.entries(FIELD_VALUES).map(([field, values]) => [field, fc.constantFrom(...values)])),
    {
      requiredKeys: [],
    },
  )
  .map((spec) => consistent(spec));

/** For each field, a pair of specs that sets it, one that changes it and one that unsets it. */
export const SINGLE_CHANGES = Object.entries(FIELD_VALUES).flatMap(([field, values]) => {
  const base = field === 'sourceRef' ? { source: FIELD_VALUES.source[0] } : {};
  const [unset, one, another] = [undefined, values.at(-1), values.at(-2)].map((value) =>
    consistent({ ...base, [field]: value }, field),
  );
  return [
    [unset, one],
    [one, another],
    [one, unset],
  ];
});
