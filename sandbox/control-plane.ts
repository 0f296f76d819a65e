// A real etcd and kube-apiserver, with no node and no controllers. Everything lives in one private folder.
import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { KubeClient } from '../kube/client.ts';
import { Daemon, execute, freePort, type Outcome } from './processes.ts';

/** Unix sockets in the working folder, so no other user can reach etcd. It insists on the form host:port. */
const ETCD_CLIENTS = 'unix://etcd:2379';
const ETCD_PEERS = 'unix://etcd:2380';

const flags = (values: Record<string, string | number>): string[] =>
  Object.entries(values).map(([name, value]) => `--${name}=${value}`);

export class ControlPlane {
  readonly folder = mkdtempSync(join(tmpdir(), 'marimo-sandbox-'));
  /** The API server signs this for itself. It is valid for 127.0.0.1, and ends with its CA. */
  readonly certFile = join(this.folder, 'apiserver.crt');
  readonly keyFile = join(this.folder, 'apiserver.key');
  readonly binaries: string;
  readonly server: string;
  /** The admin's. */
  readonly kubeconfig: string;
  readonly client: KubeClient;
  readonly #daemons: Daemon[] = [];
  #apiServer: Daemon | undefined;
  #stopped = false;

  private constructor(binaries: string, port: number) {
    this.binaries = binaries;
    this.server = `https://127.0.0.1:${port}`;
    const token = randomBytes(24).toString('hex');
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    writeFileSync(join(this.folder, 'tokens.csv'), `${token},admin,admin,system:masters\n`);
    writeFileSync(join(this.folder, 'accounts.key'), privateKey.export({ type: 'sec1', format: 'pem' }));
    this.kubeconfig = this.writeKubeconfig('admin', token);
    this.client = KubeClient.connect({ KUBECONFIG: this.kubeconfig }, 'sandbox');
  }

  /** Starts nothing yet. From here on the caller must `stop()` it, even if `start()` fails. */
  static async create(binaries: string): Promise<ControlPlane> {
    return new ControlPlane(binaries, await freePort());
  }

  async start(): Promise<void> {
    const etcdFlags = flags({
      'data-dir': 'etcd-data',
      'listen-client-urls': ETCD_CLIENTS,
      'advertise-client-urls': ETCD_CLIENTS,
      'listen-peer-urls': ETCD_PEERS,
      'initial-advertise-peer-urls': ETCD_PEERS,
      'initial-cluster': `default=${ETCD_PEERS}`,
      'unsafe-no-fsync': 'true',
    });
    // Older releases refuse to start on arm64 without this.
    this.spawn('etcd', [join(this.binaries, 'etcd'), ...etcdFlags], { ETCD_UNSUPPORTED_ARCH: process.arch });
    await this.#startApiServer();
  }

  /** Kills the API server, and starts another on the same port and data. */
  async restartApiServer(whileDown?: () => Promise<unknown>): Promise<void> {
    await this.#apiServer?.stop('SIGKILL');
    await whileDown?.();
    await this.#startApiServer();
  }

  /** Starts a process that `stop()` ends. It inherits none of our settings. */
  spawn(name: string, command: string[], env: NodeJS.ProcessEnv = {}): Daemon {
    if (this.#stopped) throw new Error('the control plane has been stopped');
    const daemon = new Daemon(name, command, { cwd: this.folder, env: { PATH: process.env.PATH, ...env } });
    this.#daemons.push(daemon);
    return daemon;
  }

  /** Rejects when the first of the processes started so far ends. */
  firstFailure(): Promise<never> {
    return Promise.race(
      this.#daemons.map((daemon) => daemon.exited.then(() => Promise.reject(daemon.failure('ended')))),
    );
  }

  /** Repeats `check` until it returns true, for as long as the API server runs. */
  async waitUntil(state: string, check: () => Promise<boolean>): Promise<void> {
    await this.#apiServer?.waitUntil(state, check);
  }

  kubectl(args: string[], stdin?: string): Promise<Outcome> {
    const env = { ...process.env, KUBECONFIG: this.kubeconfig, KUBECACHEDIR: join(this.folder, 'kubectl-cache') };
    return execute(join(this.binaries, 'kubectl'), args, stdin, env);
  }

  writeKubeconfig(user: string, token: string): string {
    const file = join(this.folder, `${user}.kubeconfig`);
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'sandbox', cluster: { server: this.server, 'certificate-authority': this.certFile } }],
      users: [{ name: user, user: { token } }],
      contexts: [{ name: 'sandbox', context: { cluster: 'sandbox', user } }],
      'current-context': 'sandbox',
    };
    writeFileSync(file, JSON.stringify(config), { mode: 0o600 });
    return file;
  }

  /** The data goes too, so nothing needs time to shut down. */
  async stop(): Promise<void> {
    this.#stopped = true;
    this.client.close();
    await Promise.all(this.#daemons.map((daemon) => daemon.stop('SIGKILL')));
    await rm(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }

  async #startApiServer(): Promise<void> {
    const program = join(this.binaries, 'kube-apiserver');
    const { stdout: version } = await execute(program, ['--version']);
    const apiFlags = flags({
      'etcd-servers': ETCD_CLIENTS,
      'cert-dir': this.folder,
      'bind-address': '127.0.0.1',
      'advertise-address': '127.0.0.1',
      'secure-port': new URL(this.server).port,
      'endpoint-reconciler-type': 'none',
      'service-cluster-ip-range': '10.96.0.0/16',
      'authorization-mode': 'RBAC',
      'token-auth-file': 'tokens.csv',
      'service-account-issuer': 'https://kubernetes.default.svc',
      'service-account-key-file': 'accounts.key',
      'service-account-signing-key-file': 'accounts.key',
      'allow-privileged': 'true',
      // A webhook behind a Service then fails at once, and no cluster IP is dialled on this machine's network.
      'enable-aggregator-routing': 'true',
      // Each of these waits for a controller: one for default accounts, one to remove a claim's finalizer.
      'disable-admission-plugins': 'ServiceAccount,StorageObjectInUseProtection',
      // With conda-forge's etcd 3.4, this estimate never completes.
      ...(version.includes('v1.34.') && { 'feature-gates': 'SizeBasedListCostEstimate=false' }),
    });
    this.#apiServer = this.spawn('kube-apiserver', [program, ...apiFlags]);
    await this.waitUntil('ready', async () => {
      // The certificate may have been read while it was half written.
      const probe = KubeClient.connect({ KUBECONFIG: this.kubeconfig }, 'sandbox');
      try {
        await probe.transport.open({ method: 'GET', path: '/readyz' });
        await probe.transport.json({ method: 'GET', path: '/api/v1/namespaces/default' });
        return true;
      } finally {
        probe.close();
      }
    });
  }
}
