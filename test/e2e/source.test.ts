// Notebooks from git, and volumes that marimo-operator left.
import { createHash, randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { CLAIMS, CONFIG_MAPS, PODS } from '../../kube/resources.ts';
import { childLabels } from '../../notebook/names.ts';
import { DEFAULT_SETTINGS } from '../../notebook/settings.ts';
import { succeed } from '../support/tools.ts';
import { eventually, HOST, NEEDS_HOST, NEEDS_ONE_NODE, ONE_NODE, TestCluster } from './support/cluster.ts';
import { GIT_LOGIN, startGitServer } from './support/git-server.ts';
import { python, STORAGE, TestNotebook } from './support/notebook.ts';

const cluster = new TestCluster();
let server: Awaited<ReturnType<typeof startGitServer>>;
beforeAll(async () => {
  if (HOST) server = await startGitServer(cluster.folder, HOST);
  await cluster.start({ main: 'restricted', baseline: 'baseline' });
});
afterAll(async () => {
  await cluster.stop();
  server?.stop();
});

const DIR = '/home/marimo/notebooks';
const fromSecret = (name: string, secret: string, key: string) => ({
  name,
  valueFrom: { secretKeyRef: { name: secret, key } },
});
const gitEnv = (...env: object[]) => ({ initContainers: [{ name: 'git-clone', env }] });

describe.concurrent('source', () => {
  test('follows sourceRef and source, and keeps local changes', async ({ expect, skip }) => {
    skip(!HOST, NEEDS_HOST);
    // A file named like a module of Python's must not break marimo itself.
    server.commit('team', {
      'a.py': python('"a1"'),
      'b.py': python('"b1"'),
      'secrets.py': 'raise SystemExit(1)',
      'types.py': 'raise SystemExit(1)',
    });
    server.git('team', 'tag', 'v1');
    server.commit('team', { 'a.py': python('"a2"') });
    server.commit('other', { 'c.py': python('"c1"') });

    const notebook = new TestNotebook(cluster, 'moving');
    await notebook.start({ source: server.url('team'), sourceRef: 'v1', storage: STORAGE });
    expect(await notebook.sh('cat a.py')).toContain('a1');
    if (ONE_NODE) expect(await notebook.sh('ls')).toContain('lost+found');
    await (await notebook.open(await notebook.token(), 'a.py')).save(`${DIR}/a.py`, '"my a"');
    await notebook.sh('echo "# my b" >>b.py; echo mine >notes.txt');

    await notebook.start({ source: server.url('team'), storage: STORAGE });
    expect(await notebook.sh('cat a.py a.edited-*.py b.py notes.txt')).toMatch(/a2.*my a.*my b.*mine/s);

    await notebook.start({ source: server.url('other'), storage: STORAGE, mode: 'run' });
    expect(await notebook.sh('cat c.py a.edited-*.py b.py notes.txt; test ! -e a.py')).toMatch(/c1.*my a.*my b.*mine/s);
    await (await notebook.open(await notebook.token(), 'c.py')).hears('c1');
  });

  test('survives a clone that is killed halfway', async ({ expect, skip }) => {
    skip(!HOST, NEEDS_HOST);
    const data = randomBytes(1e6).toString('hex');
    server.commit('large', { 'data.txt': data });
    const stalled = server.stall('large');
    const notebook = new TestNotebook(cluster, 'killed');
    await notebook.apply({ source: server.url('large'), storage: STORAGE });
    await stalled;
    await notebook.kubectl(['delete', 'pod', 'killed', '--grace-period=1']);
    await notebook.reason('Running');
    expect(await notebook.sh('sha256sum <data.txt')).toContain(createHash('sha256').update(data).digest('hex'));
  });

  test('names a failed clone, and recovers once the repository and the ref exist', async ({ expect, skip }) => {
    skip(!HOST, NEEDS_HOST);
    const notebook = new TestNotebook(cluster, 'late');
    await notebook.apply({ source: server.url('late'), sourceRef: 'v1' });
    expect(await notebook.reason('CloneFailed', /cannot be reached/)).toMatchObject({ status: 'False' });
    server.commit('late', { 'a.py': python('1') });
    await notebook.reason('CloneFailed', /no such branch/);
    server.git('late', 'tag', 'v1');
    await notebook.reason('Running');
  });

  test('takes a password from a Secret, which stays out of the notebook', async ({ expect, skip }) => {
    skip(!HOST, NEEDS_HOST);
    server.commit('private', { 'a.py': python('"private"') });
    const notebook = new TestNotebook(cluster, 'private');
    const podOverrides = gitEnv(
      fromSecret('GIT_USERNAME', 'git', 'username'),
      fromSecret('GIT_PASSWORD', 'git', 'password'),
    );
    await notebook.apply({ source: server.url('private'), podOverrides });
    await notebook.reason('SecretMissing', /"git"/);
    await notebook.secret('git', GIT_LOGIN);
    await notebook.reason('Running');
    expect(await notebook.sh('cat a.py')).toContain('private');
    expect((await notebook.sh('env; grep -r s3[c]ret . || :')) + (await notebook.logs())).not.toContain('s3cret');
  });

  test('shows a credential in its URL nowhere', async ({ expect, skip }) => {
    skip(!HOST, NEEDS_HOST);
    server.commit('private-url', { 'a.py': python('1') });
    const notebook = new TestNotebook(cluster, 'in-url');
    const source = (login: string) => server.url('private-url').replace('//', `//${login}@`);
    const visible = async () =>
      JSON.stringify([
        await notebook.logs(),
        (await notebook.get())?.status,
        (await notebook.pod())?.status,
        await notebook.events(),
        cluster.logs(),
      ]);

    await notebook.apply({ source: source('wrong-s3cret') });
    await notebook.reason('CloneFailed', /refused the credentials/);
    expect(await visible()).toContain('Authentication failed');
    expect(await visible()).not.toContain('s3cret');

    await notebook.start({ source: source(`${GIT_LOGIN.username}:${encodeURIComponent(GIT_LOGIN.password)}`) });
    expect((await visible()) + (await notebook.sh('cat .git/config .git/seeded .git/FETCH_HEAD'))).not.toContain(
      's3cret',
    );
  });

  test('takes an SSH key from a Secret, and checks the host key', async ({ expect, skip }) => {
    skip(!ONE_NODE, NEEDS_ONE_NODE);
    const keyPair = async (name: string) => {
      const file = join(cluster.folder, name);
      await succeed('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', file]);
      return { secret: readFileSync(file, 'utf8'), open: readFileSync(`${file}.pub`, 'utf8') };
    };
    const [host, user] = [await keyPair('host-key'), await keyPair('user-key')];
    const sshd = new TestNotebook(cluster, 'sshd', 'baseline');
    const script = `umask 077; cd /tmp; echo "$1" >host; echo "$2" >users
      git init -qb main repo; echo over-ssh >repo/a.txt; git -C repo add .
      git -C repo -c user.name=test -c user.email=test@example.com commit -qm Add
      exec $0 -De -f /dev/null -p 2222 -h /tmp/host -oAuthorizedKeysFile=/tmp/users -oStrictModes=no`;
    const command = ['sh', '-ec', script, `${process.env.SSH_ENV}/bin/sshd`, host.secret, user.open];
    const readinessProbe = { exec: { command: ['sh', '-c', 'netstat -ltn | grep 2222'] }, periodSeconds: 1 };
    const containers = [{ name: 'sshd', image: 'localhost/ssh-server:local', command, readinessProbe }];
    await cluster.client.create(PODS, { metadata: sshd.ref, spec: { containers } });
    await sshd.kubectl(['wait', 'pod/sshd', '--for=condition=Ready', '--timeout=120s']);
    const address = (await sshd.pod())?.status?.podIP;

    const notebook = new TestNotebook(cluster, 'over-ssh');
    await notebook.secret('ssh', { key: user.secret, hosts: `[${address}]:2222 ${user.open}` });
    const podOverrides = gitEnv(fromSecret('GIT_SSH_KEY', 'ssh', 'key'), fromSecret('GIT_KNOWN_HOSTS', 'ssh', 'hosts'));
    await notebook.apply({ source: `ssh://server@${address}:2222/tmp/repo`, podOverrides });
    await notebook.reason('CloneFailed', /host key/);
    await notebook.secret('ssh', { key: user.secret, hosts: `[${address}]:2222 ${host.open}` });
    await notebook.reason('Running');
    expect(await notebook.sh('cat a.txt')).toBe('over-ssh\n');
  });
});

describe.concurrent('a volume from marimo-operator', () => {
  /** Fills the notebook's volume as that operator's Pods did: as root, with no fsGroup. */
  async function leaveVolume(notebook: TestNotebook, script: string, ...args: string[]) {
    const { name, namespace } = notebook.ref;
    await cluster.client.create(CLAIMS, {
      metadata: { ...notebook.ref, labels: childLabels(name) },
      spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: STORAGE.size } } },
    });
    const container = {
      name: 'fill',
      image: DEFAULT_SETTINGS.gitImage,
      command: ['sh', '-ec', script, 'fill', ...args],
      workingDir: DIR,
      volumeMounts: [{ name: 'data', mountPath: DIR }],
    };
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: name } }];
    const metadata = { name: `${name}-fill`, namespace };
    await cluster.client.create(PODS, { metadata, spec: { restartPolicy: 'Never', containers: [container], volumes } });
    await eventually(async () => {
      const { status } = (await cluster.client.get(PODS, metadata)) ?? {};
      if (status?.phase !== 'Succeeded') throw new Error(`the volume is not filled: ${JSON.stringify(status)}`);
    });
    await notebook.kubectl(['delete', 'pod', metadata.name]);
  }

  test('keeps the edits to its content, and they are writable', async ({ expect }) => {
    const notebook = new TestNotebook(cluster, 'old-content', 'baseline');
    const content = python('"as applied"');
    await leaveVolume(notebook, 'printf %s "$1" >notebook.py; mkdir data; echo old >data/a.txt', python('"old edit"'));
    const metadata = { ...notebook.ref, name: 'old-content-content', labels: childLabels('old-content') };
    await cluster.client.create(CONFIG_MAPS, { metadata, data: { 'notebook.py': content } });

    await notebook.start({ content, storage: STORAGE });
    expect(await notebook.sh('cat notebook.py; ls')).toMatch(/old edit(?!.*edited-)/s);
    await (await notebook.open(await notebook.token())).save(`${DIR}/notebook.py`, '"new edit"');
    expect(await notebook.sh('echo new >>data/a.txt; cat notebook.py data/a.txt')).toMatch(/new edit.*old\nnew/s);
  });

  test('keeps the edits to its clone, writable, and can move to another ref', async ({ expect, skip }) => {
    skip(!HOST, NEEDS_HOST);
    server.commit('old', { 'src/a.py': python('"a1"'), 'b.py': python('"b1"') });
    const notebook = new TestNotebook(cluster, 'old-clone', 'baseline');
    const source = server.url('old');
    await leaveVolume(
      notebook,
      'rm -rf lost+found; git clone -q --depth 1 "$1" .; echo "# old edit" >>src/a.py',
      source,
    );
    const later = server.commit('old', { 'src/a.py': python('"a2"'), 'b.py': python('"b2"') });

    await notebook.start({ source, storage: STORAGE });
    expect(await notebook.sh('echo "# new edit" >>src/a.py; cat src/a.py b.py')).toMatch(/a1.*old edit.*new edit.*b1/s);

    await notebook.start({ source, sourceRef: later, storage: STORAGE });
    expect(await notebook.sh('cat src/a.py src/a.edited-*.py b.py; ls')).toMatch(/a2.*new edit.*b2(?!.*edited-)/s);
  });
});
