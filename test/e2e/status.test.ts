// What Ready says when a notebook cannot run, that it clears once mended, and the life of Pods and volumes.
import { afterAll, beforeAll, describe, test } from 'vitest';
import { CLAIMS } from '../../kube/resources.ts';
import { execute } from '../../sandbox/processes.ts';
import { eventually, HOST, kubectl, NEEDS_ONE_NODE, ONE_NODE, TestCluster } from './support/cluster.ts';
import { python, STORAGE, TestNotebook } from './support/notebook.ts';

const cluster = new TestCluster();
beforeAll(() => cluster.start({ main: 'restricted', quota: 'restricted', security: 'restricted' }));
afterAll(() => cluster.stop());

const ROOT = { securityContext: { runAsUser: 0 } };

describe.concurrent('Ready names the cause, and clears once it is mended:', () => {
  test('a quota', async ({ expect }) => {
    const notebook = new TestNotebook(cluster, 'over-quota', 'quota');
    await notebook.kubectl(['create', 'quota', 'none', '--hard=pods=0']);
    await eventually(async () => expect(await notebook.kubectl(['get', 'quota'])).toContain('pods: 0/0'));
    await notebook.apply({});
    await notebook.reason('QuotaExceeded', /none/);
    await eventually(async () => expect(await notebook.events('QuotaExceeded')).not.toEqual([]));
    await notebook.kubectl(['delete', 'quota', 'none']);
    await notebook.reason('Running');
    expect(await notebook.events('QuotaExceeded')).toHaveLength(1);
  });

  test('Pod Security', async ({ expect }) => {
    const notebook = new TestNotebook(cluster, 'as-root', 'security');
    await notebook.apply({ podOverrides: ROOT, content: python('1') });
    await notebook.reason('PodSecurityViolation', /runAsUser/);
    await kubectl([
      'label',
      '--overwrite',
      'namespace',
      notebook.ref.namespace,
      'pod-security.kubernetes.io/enforce=baseline',
    ]);
    await notebook.reason('Running');
    expect(await notebook.sh('id -u')).toBe('0\n');
  });

  test("the password's Secret, and then its key", async ({ expect }) => {
    const notebook = new TestNotebook(cluster, 'no-password');
    await notebook.apply({ auth: { password: { secretKeyRef: { name: 'login', key: 'word' } } } });
    expect(await notebook.reason('SecretMissing', /"login" does not exist/)).toMatchObject({ status: 'False' });
    await notebook.secret('login', { other: 'x' });
    await notebook.reason('SecretMissing', /"login" has no key "word"/);
    await notebook.secret('login', { word: 'at-last' });
    await notebook.reason('Running');
    expect([await notebook.admits(), await notebook.admits('at-last')]).toEqual([false, true]);
  });

  test('Secrets in a volume and in a variable', async ({ expect }) => {
    const notebook = new TestNotebook(cluster, 'no-secrets');
    await notebook.apply({
      env: [{ name: 'A', valueFrom: { secretKeyRef: { name: 'variable', key: 'a' } } }],
      podOverrides: {
        volumes: [{ name: 'files', secret: { secretName: 'files' } }],
        containers: [{ name: 'marimo', volumeMounts: [{ name: 'files', mountPath: '/files' }] }],
      },
    });
    await notebook.reason('SecretMissing', /"files"/);
    await notebook.secret('files', { '.hidden': 'file' });
    await notebook.reason('SecretMissing', /"variable"/);
    await notebook.secret('variable', { a: 'variable' });
    await notebook.reason('Running');
    expect(await notebook.sh('cat /files/.hidden; echo " $A"')).toBe('file variable\n');
  });

  test('an image that cannot be pulled', async ({ expect }) => {
    const notebook = new TestNotebook(cluster, 'no-image');
    await notebook.apply({ image: 'registry.invalid/marimo:1' });
    await notebook.reason('ImagePullFailed', /registry.invalid\/marimo:1/);
    await eventually(async () => expect(JSON.stringify((await notebook.pod())?.status)).toContain('ImagePullBackOff'));
    await notebook.start({});
    expect(await notebook.events('ImagePullFailed')).toMatchObject([{ type: 'Warning' }]);
  });

  test('a Pod that fits no node', async ({ expect, skip }) => {
    skip(!ONE_NODE, 'it labels a node');
    const notebook = new TestNotebook(cluster, 'no-node');
    await notebook.apply({ podOverrides: { nodeSelector: { pool: cluster.namespace() } } });
    await notebook.reason('Unschedulable', /node affinity\/selector/);
    await kubectl(['label', '--overwrite', 'node', 'node', `pool=${cluster.namespace()}`]);
    await notebook.reason('Running');
    expect(await notebook.events('Unschedulable')).toHaveLength(1);
  });

  test('an unbound volume', async ({ skip }) => {
    skip(!ONE_NODE, NEEDS_ONE_NODE);
    const notebook = new TestNotebook(cluster, 'no-volume');
    const storageClassName = cluster.namespace();
    await notebook.apply({ storage: { ...STORAGE, storageClassName } });
    await notebook.reason('VolumeUnbound');
    const spec = {
      storageClassName,
      capacity: { storage: STORAGE.size },
      accessModes: ['ReadWriteOnce'],
      hostPath: { path: `${process.env.CLUSTER_DIR}/${storageClassName}`, type: 'DirectoryOrCreate' },
    };
    await kubectl(
      ['create', '-f', '-'],
      JSON.stringify({ apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name: storageClassName }, spec }),
    );
    await notebook.reason('Running');
  });

  test('a crash loop', async ({ expect }) => {
    const notebook = new TestNotebook(cluster, 'crashing');
    await notebook.secret('empty', { password: '' });
    await notebook.apply({ auth: { password: { secretKeyRef: { name: 'empty', key: 'password' } } } });
    await notebook.reason('CrashLoop', /marimo exited with code [1-9]/);
    await eventually(async () =>
      expect((await notebook.pod())?.status?.containerStatuses?.[0]?.restartCount).toBeGreaterThan(1),
    );
    await notebook.secret('empty', { password: 'filled' });
    await notebook.reason('Running');
    expect(await notebook.events('CrashLoop')).toHaveLength(1);
  });

  test('an out-of-memory kill', async ({ expect }) => {
    const notebook = new TestNotebook(cluster, 'no-memory');
    await notebook.apply({ resources: { limits: { memory: '24Mi' } } });
    await notebook.reason('OutOfMemory', /marimo/);
    await notebook.start({ resources: { limits: { memory: '1Gi' } } });
    expect(await notebook.events('OutOfMemory')).toHaveLength(1);
  });
});

describe.concurrent('a Pod', () => {
  test('that is evicted is replaced', async ({ expect }) => {
    const notebook = new TestNotebook(cluster, 'evicted');
    await notebook.start({
      podOverrides: {
        volumes: [{ name: 'small', emptyDir: { sizeLimit: '1Mi' } }],
        containers: [{ name: 'marimo', volumeMounts: [{ name: 'small', mountPath: '/small' }] }],
      },
    });
    const first = await notebook.podUid();
    await notebook.sh('head -c 3000000 /dev/zero >/small/big');
    await eventually(async () => expect(await notebook.podUid()).not.toBe(first));
    await notebook.reason('Running');
    expect(await notebook.sh('ls /small')).toBe('');
    expect(
      (await notebook.events()).filter(({ reason, message }) => /evicted/i.test(`${reason} ${message}`)),
    ).not.toEqual([]);
  });

  test.for([
    { name: 'completed', command: 'true' },
    { name: 'failed', command: 'false' },
  ])('that has $name is replaced, with back-off', async ({ name, command }, { expect }) => {
    const notebook = new TestNotebook(cluster, name);
    await notebook.apply({
      auth: {},
      podOverrides: { restartPolicy: 'Never', containers: [{ name: 'marimo', command: [command] }] },
    });
    const ended = await eventually(async () => {
      const { endedPod } = (await notebook.get())?.status ?? {};
      expect(endedPod?.count).toBeGreaterThan(1);
      expect(await notebook.podUid()).toBe(endedPod?.uid);
      return endedPod;
    });
    const next = await eventually(async () => {
      const pod = await notebook.pod();
      if (!pod || pod.metadata.uid === ended?.uid) throw new Error('not replaced yet');
      return pod;
    });
    // Creation times are whole seconds.
    expect(Date.parse(String(next.metadata.creationTimestamp))).toBeGreaterThan(
      Date.parse(String(ended?.replaceAt)) - 1000,
    );
    await notebook.kubectl(['delete', 'marimo', name]);
  });

  test('stays up and reachable while an edit is refused', async ({ expect }) => {
    const notebook = new TestNotebook(cluster, 'refused');
    await notebook.start({ content: python('"old"') });
    const [uid, token] = [await notebook.podUid(), await notebook.token()];
    await notebook.apply({ content: python('"new"'), port: 9999, podOverrides: ROOT });
    expect(await notebook.reason('PodSecurityViolation')).toMatchObject({ status: 'False' });
    expect(await notebook.admits(token)).toBe(true);
    expect(await notebook.kubectl(['get', 'configmap', 'refused-content', '-o', 'jsonpath={.data}'])).toContain('old');

    await notebook.start({ content: python('"old"') });
    expect(await notebook.podUid()).toBe(uid);
  });
});

describe.concurrent('a volume', () => {
  test('outlives suspension and deletion', async ({ expect }) => {
    const notebook = new TestNotebook(cluster, 'retained');
    await notebook.start({ storage: STORAGE, volumeRetention: 'Delete' });
    await notebook.sh('echo work >work.txt');
    await notebook.patch({ suspend: true });
    expect(await notebook.reason('Suspended')).toMatchObject({ phase: 'Suspended' });
    await eventually(async () => expect(await notebook.pod()).toBeUndefined());
    await notebook.patch({ suspend: null });
    await notebook.reason('Running');

    const uid = await notebook.podUid();
    const retain = notebook.manifest({ storage: STORAGE, volumeRetention: 'Retain' });
    const { stderr } = await execute('kubectl', ['apply', '-f', '-'], retain);
    if (HOST) expect(stderr).toMatch(/Warning: .*(status|observedGeneration)/);
    await notebook.reason('Running');
    expect(await notebook.podUid()).toBe(uid);
    await notebook.kubectl(['delete', 'marimo', 'retained', '--cascade=foreground']);
    await notebook.start({ storage: STORAGE });
    expect(await notebook.sh('cat work.txt')).toBe('work\n');
  });

  test('goes with the notebook under volumeRetention: Delete', async ({ expect }) => {
    const notebook = new TestNotebook(cluster, 'deleted');
    await notebook.start({ storage: STORAGE, volumeRetention: 'Delete' });
    await notebook.kubectl(['delete', 'marimo', 'deleted']);
    await eventually(async () => expect(await cluster.client.get(CLAIMS, notebook.ref)).toBeUndefined());
  });
});
