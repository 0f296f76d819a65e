// Notebooks that run: the Pod, content, auth, sidecars, and the kubectl plugin.
import { afterAll, beforeAll, describe, test } from 'vitest';
import { resource } from '../../sandbox/installation.ts';
import { eventually, IMAGE, TestCluster } from './support/cluster.ts';
import { python, STORAGE, TestNotebook } from './support/notebook.ts';

const cluster = new TestCluster();
beforeAll(() => cluster.start({ main: 'restricted', baseline: 'baseline', quota: 'restricted' }));
afterAll(() => cluster.stop());

const FILE = '/home/marimo/notebooks/notebook.py';
const password = (name: string) => ({ password: { secretKeyRef: { name, key: 'password' } } });

/** Writes two wheels to a folder: a small package, and a marimo that points at the image's own. */
const MAKE_WHEELS = `
import importlib.metadata, sys, sysconfig, zipfile
def wheel(name, version, files):
    info = f"{name}-{version}.dist-info/"
    files = {path.replace("INFO/", info): text for path, text in files.items()} | {
        info + "METADATA": f"Metadata-Version: 2.1\\nName: {name}\\nVersion: {version}\\n",
        info + "WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n", info + "RECORD": ""}
    with zipfile.ZipFile(f"{sys.argv[1]}/{name}-{version}-py3-none-any.whl", "w") as out:
        for path, text in files.items(): out.writestr(path, text)
wheel("tiny", "1.0", {"tiny.py": "answer = 42"})
wheel("marimo", importlib.metadata.version("marimo"), {"image.pth": sysconfig.get_path("purelib"),
    "INFO/entry_points.txt": "[console_scripts]\\nmarimo = marimo._cli.cli:main\\n"})`;

const mountWheels = [{ name: 'wheels', mountPath: '/wheels' }];
const withLocalIndex = {
  env: [
    { name: 'UV_FIND_LINKS', value: '/wheels' },
    { name: 'UV_OFFLINE', value: '1' },
  ],
  podOverrides: {
    volumes: [{ name: 'wheels', emptyDir: {} }],
    initContainers: [
      { name: 'wheels', image: IMAGE, command: ['python', '-c', MAKE_WHEELS, '/wheels'], volumeMounts: mountWheels },
    ],
    containers: [{ name: 'marimo', volumeMounts: mountWheels }],
  },
};

describe.concurrent('a notebook', () => {
  test('keeps browser edits over a restart, and beside new content', async ({ expect }) => {
    const notebook = new TestNotebook(cluster, 'edits');
    const spec = { content: python('"first"'), storage: STORAGE };
    await notebook.start(spec);
    const token = await notebook.token();
    await (await notebook.open(token)).save(FILE, '"my edit"');

    await notebook.start({ ...spec, env: [{ name: 'A', value: 'env-value' }] });
    expect(await notebook.sh('cat notebook.py; echo $A')).toMatch(/my edit.*env-value/s);
    expect(await notebook.token()).not.toBe(token);

    await notebook.start({ ...spec, content: python('"second-content"') });
    expect(await notebook.sh('cat notebook.py')).toBe(python('"second-content"'));
    expect(await notebook.sh('cat notebook.edited-*.py')).toContain('my edit');

    const restarts = (await notebook.events('Restarted')).map(({ message }) => message);
    expect(restarts).toHaveLength(2);
    expect(restarts).toContainEqual(expect.stringMatching(/content.*env/));
    expect(restarts.join() + cluster.logs()).not.toMatch(/env-value|second-content/);
  });

  test('has a confined Pod, and stops cleanly with a session open', async ({ expect }) => {
    const notebook = new TestNotebook(cluster, 'confined');
    await notebook.start({ content: python('1') });
    expect(await notebook.sh('id -u; id -g')).toBe('1000\n1000\n');
    expect(await notebook.sh('grep " /dev/shm " /proc/mounts')).toMatch(/^tmpfs (?!.*size=65536k)/);
    expect(await notebook.sh('env')).not.toContain('CONFINED_SERVICE_HOST');
    await expect(notebook.sh('ls /var/run/secrets/kubernetes.io')).rejects.toThrow('No such file');
    expect(await notebook.kubectl(['get', 'marimos', 'confined'])).toMatch(
      /PHASE +READY +REASON +AUTH +URL.*\nconfined +Running +True +Running +Token +http:\/\/confined\..*:2718/,
    );

    await notebook.open(await notebook.token());
    const { name, namespace } = notebook.ref;
    const log = cluster.spawn('log', ['kubectl', '-n', namespace, 'logs', '-f', name]);
    await log.waitUntil('following', async () => log.logs().includes('access_token='));
    await notebook.patch({ suspend: true });
    await log.exited;
    expect(log.logs()).toContain('Thanks for using marimo');
  });

  test("runs under podOverrides' uid and account, and the editor installs packages", async ({ expect }) => {
    const notebook = new TestNotebook(cluster, 'uid', 'baseline');
    await notebook.kubectl(['create', 'serviceaccount', 'analyst']);
    await notebook.start({
      content: python('1'),
      storage: STORAGE,
      env: withLocalIndex.env,
      podOverrides: {
        ...withLocalIndex.podOverrides,
        securityContext: { runAsUser: 4321 },
        serviceAccountName: 'analyst',
      },
    });
    expect(await notebook.sh('id -u; stat -c %u notebook.py')).toBe('4321\n4321\n');
    expect(await notebook.sh('ls /var/run/secrets/kubernetes.io/serviceaccount')).toContain('token');

    const session = await notebook.open(await notebook.token());
    await session.save(FILE, '"saved"');
    expect(await notebook.sh('cat notebook.py')).toContain('saved');
    expect(JSON.parse(await session.post('/packages/add', { package: 'tiny' }))).toMatchObject({ success: true });
    await session.run('import tiny; print("answer", tiny.answer)');
    await session.hears('answer 42');
  });

  test('installs the dependencies that it declares, behind its password', async ({ expect }) => {
    const notebook = new TestNotebook(cluster, 'dependencies', 'baseline');
    await notebook.secret('dependencies', { password: 'sandbox-s3cret' });
    const header = '# /// script\n# dependencies = ["tiny"]\n# ///\n';
    const content = header + python('import tiny; f"answer {tiny.answer}"');
    await notebook.start({ ...withLocalIndex, mode: 'run', content, auth: password('dependencies') });
    expect(await notebook.admits()).toBe(false);
    await (await notebook.open('sandbox-s3cret')).hears('answer 42');
    expect(await notebook.logs()).not.toContain('s3cret');
  });

  test.for(['edit', 'run'])('in %s mode is closed by a random token, under baseUrl too', async (mode, { expect }) => {
    const notebook = new TestNotebook(cluster, `token-${mode}`);
    await notebook.start({ mode, content: python('1'), baseUrl: '/team/nb', port: 8080 });
    const token = await notebook.token();
    expect(token).toMatch(/^[0-9a-f]{48}$/);
    expect(await notebook.admits(undefined, '/team/nb/')).toBe(false);
    expect(await notebook.admits('0'.repeat(48), '/team/nb/')).toBe(false);
    expect(await notebook.admits(token, '/team/nb/')).toBe(true);
  });

  test.for([
    ['plain', ''],
    ['sandboxed', '# /// script\n# dependencies = ["tiny"]\n# ///\n'],
  ])("opens a %s editor's terminal only with the token", async ([name, header], { expect }) => {
    const notebook = new TestNotebook(cluster, `terminal-${name}`, 'baseline');
    await notebook.start({ ...withLocalIndex, content: header + python('1') });
    const token = await notebook.token();
    await notebook.admits(token);
    expect(await notebook.opensSocket(`/terminal/ws?access_token=${token}`)).toBe(true);
    expect(await notebook.opensSocket('/terminal/ws')).toBe(false);
  });

  test('is closed by adding a password, which no log or sidecar has', async ({ expect }) => {
    const notebook = new TestNotebook(cluster, 'closing', 'baseline');
    const sidecars = [{ name: 'idle', image: 'busybox:1.36', command: ['sleep', '9999'] }];
    await notebook.start({ auth: {}, storage: STORAGE, sidecars });
    expect(await notebook.admits()).toBe(true);

    await notebook.secret('closing', { password: 'first-s3cret\n' });
    const spec = { auth: password('closing'), storage: STORAGE, sidecars };
    await notebook.start(spec);
    expect(await notebook.admits()).toBe(false);
    expect(await notebook.admits('first-s3cret')).toBe(true);
    expect((await notebook.fetch('/?access_token=first-s3cret')).headers.get('set-cookie')).toContain('session');
    const search = 'cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; grep -rs s3[c]ret /etc /run /home /dev/shm; id';
    expect(await notebook.sh(`set +e; ${search}`, 'idle')).not.toContain('s3cret');
    expect((await notebook.logs()) + cluster.logs()).not.toContain('s3cret');

    const before = await notebook.podUid();
    await notebook.secret('closing', { password: 'second-s3cret' });
    await notebook.apply(spec, { 'marimo.io/restarted-at': 'after rotation' });
    await eventually(async () => expect(await notebook.admits('second-s3cret')).toBe(true));
    expect(await notebook.admits('first-s3cret')).toBe(false);
    expect(await notebook.podUid()).not.toBe(before);
  });

  test("shares its folder with sidecars of any name, which keep their image's user", async ({ expect }) => {
    const notebook = new TestNotebook(cluster, 'sidecars', 'baseline');
    const names = ['http', '8080', 'a-name--far-too-long-for-a-port'];
    const sidecars = names.map((name, index) => ({
      name,
      image: 'busybox:1.36',
      command: ['httpd', '-f', '-p', String(9000 + index), '-h', '/home/marimo/notebooks'],
      exposePort: 9000 + index,
    }));
    const podOverrides = { nodeSelector: { 'kubernetes.io/os': 'linux' } };
    await notebook.start({ storage: STORAGE, sidecars, podOverrides });
    await notebook.sh('echo shared >note.txt');
    for (const { exposePort: port } of sidecars) {
      expect(await (await notebook.fetch('/note.txt', { port })).text()).toBe('shared\n');
    }
    expect(await notebook.sh('id -u', 'http')).toBe('0\n');
    expect((await notebook.pod())?.spec?.nodeSelector).toEqual(podOverrides.nodeSelector);
  });

  test('can be edited under a quota with room for just one such Pod', async ({ expect }) => {
    const notebook = new TestNotebook(cluster, 'tight', 'quota');
    const hard = {
      pods: '1',
      'requests.cpu': '5m',
      'requests.memory': '300Mi',
      'limits.cpu': '2',
      'limits.memory': '400Mi',
    };
    const quota = { metadata: { name: 'one', namespace: notebook.ref.namespace }, spec: { hard } };
    await cluster.client.create(resource('v1', 'ResourceQuota'), quota);
    const resources = { requests: { cpu: '5m', memory: '300Mi' }, limits: { cpu: 2, memory: '400Mi' } };
    await notebook.start({ content: python('1'), resources });
    await notebook.start({ content: python('2'), resources });
    expect(await notebook.sh('cat notebook.py')).toBe(python('2'));
  });

  test('is not Ready for kubectl wait until an edit has taken effect', async ({ expect }) => {
    const notebook = new TestNotebook(cluster, 'waited');
    for (const value of ['one', 'two']) {
      await notebook.apply({ env: [{ name: 'A', value }] });
      await notebook.kubectl(['wait', '--for=condition=Ready', 'marimo/waited', '--timeout=150s']);
      expect(
        await notebook.sh('echo $A; python -c "import socket; socket.create_connection((\'127.0.0.1\', 2718))"'),
      ).toBe(`${value}\n`);
    }
  });
});

describe('the kubectl plugin', () => {
  const markdown = '---\ntitle: Notes\n---\n\n```python {.marimo}\n1 + 1\n```\n';
  const ssh = { name: 'sshfs-0', image: 'busybox:1.36', exposePort: 2222, command: ['sleep', '9999'] };

  test.for([
    { name: 'plugin-py', file: 'notebook.py', content: python('1'), sidecars: undefined },
    { name: 'plugin-md', file: 'notebook.md', content: markdown, sidecars: [ssh] },
  ])('edits, syncs and deletes $file', async ({ name, file, content, sidecars }, { expect }) => {
    const notebook = new TestNotebook(cluster, name, 'baseline');
    await notebook.secret('ssh-pubkey', { authorized_keys: 'ssh-ed25519 AAAA' });
    await notebook.apply({ mode: 'edit', content, storage: STORAGE, sidecars });
    // The plugin does not retry: this fails at once if the Pod does not exist yet.
    await notebook.kubectl(['wait', `pod/${name}`, '--for=condition=Ready', '--timeout=120s']);
    const token = await notebook.token();
    const url = await notebook.forward(2718);
    expect((await fetch(`${url}?access_token=${token}`, { redirect: 'manual' })).headers.get('set-cookie')).toContain(
      'session',
    );
    if (sidecars)
      expect(await notebook.sh('cat /config/ssh-pubkey/authorized_keys', ssh.name)).toBe('ssh-ed25519 AAAA');

    await (await notebook.open(token)).save(`/home/marimo/notebooks/${file}`, '"synced"');
    expect(await notebook.kubectl(['exec', name, '--', 'sh', '-c', `cat /home/marimo/notebooks/${file}`])).toContain(
      'synced',
    );
    await notebook.kubectl(['delete', 'marimos.marimo.io', name]);
    await eventually(async () => expect(await notebook.pod()).toBeUndefined());
    expect(
      await notebook.kubectl(['get', 'pvc', name, '-o', 'jsonpath={.status.phase}{.metadata.deletionTimestamp}']),
    ).toBe('Bound');
  });
});
