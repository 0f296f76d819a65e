// A certificate that the replicas make, share and renew themselves. There is no leader: every write is conditional.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { KubeClient } from '../../kube/client.ts';
import { hasCode, messageOf } from '../../kube/errors.ts';
import { type KubeObject, type Ref, type Resource, SECRETS } from '../../kube/resources.ts';
import type { TransportOptions } from '../../kube/transport.ts';
import { FIELD_MANAGER } from '../../notebook/names.ts';
import { type CertificateSource, type KeyPair, Served } from './index.ts';
import { advance, bundleOf, fromSecretData, type Keyring, type Schedule, toSecretData } from './keyring.ts';

interface Configuration extends KubeObject {
  webhooks?: { clientConfig: { caBundle?: string } }[];
}

/** The chart's names. */
const CONFIGURATION: Ref = { name: 'marimo-serverless' };
const SECRET_AND_SERVICE = 'marimo-serverless-webhook';
/** Set by the chart when the certificate is not ours, for the replicas that an upgrade has yet to stop. */
const OTHER_PROVIDER = 'marimo.io/certificate-provider';

const CONFIGURATIONS = ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'].map(
  (kind): Resource<Configuration> => ({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind,
    plural: `${kind.toLowerCase()}s`,
  }),
);

interface Registration {
  resource: Resource<Configuration>;
  configuration: Configuration;
}

type Timing = Schedule & { pollMs: number };
const TIMING: Timing = { lifetimeMs: 365 * 86_400_000, pollMs: 5000, promoteAfterMs: 15_000, retireAfterMs: 300_000 };
const MAX_CONFLICTS = 10;

export interface Options {
  /** The credentials, POD_NAMESPACE, and WEBHOOK_HOST if the API server does not call the chart's Service. */
  env: NodeJS.ProcessEnv;
  log: Logger;
  onRequest?: TransportOptions['onRequest'];
  timing?: Timing;
}

class Keeper {
  /** Why the API server would not trust what we serve. It stays as it is while the API server cannot be asked. */
  distrust: string | undefined;
  readonly #client: KubeClient;
  readonly #secret: Ref;
  readonly #host: string;
  readonly #schedule: Schedule;
  #trusted: { keyring: string; since: number } | undefined;

  constructor(client: KubeClient, secret: Ref, host: string, schedule: Schedule) {
    this.#client = client;
    this.#secret = secret;
    this.#host = host;
    this.#schedule = schedule;
  }

  /** Brings the Secret and `caBundle` up to date, and returns the pair to serve. */
  async sync(served?: KeyPair): Promise<KeyPair> {
    for (let conflicts = 0; ; conflicts++) {
      try {
        return await this.#syncOnce(served);
      } catch (error) {
        if (hasCode(error, 409) && conflicts < MAX_CONFLICTS) continue;
        const hint = hasCode(error, 403) ? '. Grant the permission, or pass --tls-cert and --tls-key' : '';
        throw new Error(`cannot manage the webhook's certificate: ${messageOf(error)}${hint}`);
      }
    }
  }

  async #syncOnce(served: KeyPair | undefined): Promise<KeyPair> {
    // Before the Secret: a bundle is then never written over one that came from a newer keyring.
    const { ours, problem } = await this.#readRegistrations();
    if (served && ours.length === 0) {
      this.distrust = problem;
      return served;
    }
    const keyring = await this.#advanceSecret(served, ours);
    const caBundle = Buffer.from(bundleOf(keyring)).toString('base64');

    for (const { resource, configuration } of ours) {
      const { metadata, webhooks = [] } = configuration;
      if (webhooks.every(({ clientConfig }) => clientConfig.caBundle === caBundle)) continue;
      this.#trusted = undefined;
      await this.#client.patch(resource, CONFIGURATION, {
        metadata: { resourceVersion: metadata.resourceVersion },
        webhooks: webhooks.map((webhook) => ({ ...webhook, clientConfig: { ...webhook.clientConfig, caBundle } })),
      });
    }
    this.distrust = problem;
    const identity = JSON.stringify(toSecretData(keyring));
    if (this.#trusted?.keyring !== identity) this.#trusted = { keyring: identity, since: performance.now() };
    return keyring.current;
  }

  /** The configurations whose `caBundle` is ours to write, and why another is not. */
  async #readRegistrations(): Promise<{ ours: Registration[]; problem: string | undefined }> {
    const configurations = await Promise.all(CONFIGURATIONS.map((kind) => this.#client.get(kind, CONFIGURATION)));
    const ours: Registration[] = [];
    let problem: string | undefined;
    for (const [index, resource] of CONFIGURATIONS.entries()) {
      const configuration = configurations[index];
      if (!configuration) problem = `there is no ${resource.kind} named ${CONFIGURATION.name}`;
      else if (configuration.metadata.annotations?.[OTHER_PROVIDER]) {
        problem = `the ${resource.kind} trusts another certificate: it has the annotation ${OTHER_PROVIDER}`;
      } else ours.push({ resource, configuration });
    }
    return { ours, problem };
  }

  async #advanceSecret(served: KeyPair | undefined, owners: Registration[]): Promise<Keyring> {
    // With owners, a Secret that is made again just as the installation is removed still goes with it.
    const ownerReferences = owners.map(({ resource: { apiVersion, kind }, configuration: { metadata } }) => ({
      apiVersion,
      kind,
      name: metadata.name,
      uid: metadata.uid ?? '',
    }));
    const secret =
      (await this.#client.get(SECRETS, this.#secret)) ??
      (await this.#client.apply(SECRETS, { metadata: { ...this.#secret, ownerReferences } }));
    const stored = fromSecretData(secret.data ?? {}, this.#host);
    const trusted =
      stored && this.#trusted?.keyring === JSON.stringify(toSecretData(stored)) ? this.#trusted : undefined;
    const trustedForMs = trusted ? performance.now() - trusted.since : 0;
    const keyring = await advance(stored, { host: this.#host, schedule: this.#schedule, served, trustedForMs });
    if (keyring !== stored) {
      const metadata = { resourceVersion: secret.metadata.resourceVersion };
      await this.#client.patch(SECRETS, this.#secret, { metadata, data: toSecretData(keyring) });
    }
    return keyring;
  }
}

/** Resolves once there is a pair to serve. Later failures are logged, and leave that pair in use. */
export async function managedCertificate({
  env,
  log,
  onRequest,
  timing = TIMING,
}: Options): Promise<CertificateSource> {
  const namespace = env.POD_NAMESPACE;
  if (!namespace) {
    throw new Error('set POD_NAMESPACE for a self-managed certificate, or pass --tls-cert and --tls-key, or --tls off');
  }
  const client = KubeClient.connect(env, FIELD_MANAGER, { onRequest });
  const host = env.WEBHOOK_HOST || `${SECRET_AND_SERVICE}.${namespace}.svc`;
  const keeper = new Keeper(client, { namespace, name: SECRET_AND_SERVICE }, host, timing);
  const served = new Served(await keeper.sync(), log);

  let closed = false;
  const close = (): void => {
    closed = true;
    client.close();
  };
  const source = served.asSource(close, () => keeper.distrust);
  const follow = async (): Promise<void> => {
    for (;;) {
      await sleep(timing.pollMs, undefined, { ref: false });
      if (closed) return;
      try {
        served.replace(await keeper.sync(source.current()));
      } catch (error) {
        log.warn(messageOf(error));
      }
    }
  };
  void follow();
  return source;
}
