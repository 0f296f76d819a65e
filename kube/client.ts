import type { CredentialSource } from './credentials.ts';
import { hasCode } from './errors.ts';
import { collectionPath, type KubeObject, objectPath, type Ref, type Resource } from './resources.ts';
import { queryOf, type Request, Transport, type TransportOptions } from './transport.ts';
import { escapeForYaml } from './yaml-escape.ts';

export interface Selection {
  /** Undefined selects every namespace. */
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
}

export interface Page<T> {
  metadata: { resourceVersion: string; continue?: string };
  items: T[];
}

const PAGE_SIZE = 250;

/** Typed calls on any resource. Objects pass as plain JSON, so fields that we do not know survive. */
export class KubeClient {
  readonly transport: Transport;
  readonly #fieldManager: string;
  /** Strict, so that a field which the API server does not know is an error and not dropped. */
  readonly #writeQuery: string;
  readonly #signal: AbortSignal | undefined;

  constructor(transport: Transport, fieldManager: string, signal?: AbortSignal) {
    this.transport = transport;
    this.#fieldManager = fieldManager;
    this.#writeQuery = `?fieldManager=${encodeURIComponent(fieldManager)}&fieldValidation=Strict`;
    this.#signal = signal;
  }

  static connect(source: CredentialSource, fieldManager: string, options?: TransportOptions): KubeClient {
    return new KubeClient(new Transport(source, options), fieldManager);
  }

  /** The same connections, with every call ended by the signal. */
  until(signal: AbortSignal): KubeClient {
    return new KubeClient(this.transport, this.#fieldManager, signal);
  }

  /** Undefined only if the API server says that this object does not exist. A missing CRD is an error. */
  async get<T extends KubeObject>(resource: Resource<T>, ref: Ref): Promise<T | undefined> {
    try {
      return await this.#call<T>({ method: 'GET', path: objectPath(resource, ref) });
    } catch (error) {
      if (hasCode(error, 404) && error.status.details?.name) return undefined;
      throw error;
    }
  }

  /** Pages of one consistent snapshot. Throws a 410 if the snapshot expires on the way. */
  async *pages<T extends KubeObject>(resource: Resource<T>, selection: Selection = {}): AsyncGenerator<Page<T>> {
    const { namespace, ...selectors } = selection;
    let token: string | undefined;
    do {
      const query = queryOf({ ...selectors, limit: String(PAGE_SIZE), continue: token });
      const page: Page<T> = await this.#call({ method: 'GET', path: collectionPath(resource, namespace), query });
      token = page.metadata.continue;
      yield page;
    } while (token);
  }

  async list<T extends KubeObject>(resource: Resource<T>, selection?: Selection): Promise<T[]> {
    const items: T[] = [];
    for await (const page of this.pages(resource, selection)) items.push(...page.items);
    return items;
  }

  create<T extends KubeObject>(resource: Resource<T>, object: T, options: { dryRun?: boolean } = {}): Promise<T> {
    const path = collectionPath(resource, object.metadata.namespace);
    const body = { apiVersion: resource.apiVersion, kind: resource.kind, ...object };
    return this.#call({ method: 'POST', path, body, query: this.#writeQuery + (options.dryRun ? '&dryRun=All' : '') });
  }

  /** A JSON merge patch. With `metadata.resourceVersion` in it, it applies to that version only. */
  patch<T extends KubeObject>(resource: Resource<T>, ref: Ref, body: object): Promise<T> {
    const contentType = 'application/merge-patch+json';
    return this.#call({ method: 'PATCH', path: objectPath(resource, ref), query: this.#writeQuery, body, contentType });
  }

  /** Server-side apply, taking over conflicting fields. */
  apply<T extends KubeObject>(resource: Resource<T>, object: KubeObject, subresource?: 'status'): Promise<T> {
    return this.#call({
      method: 'PATCH',
      path: objectPath(resource, object.metadata) + (subresource ? `/${subresource}` : ''),
      body: escapeForYaml(JSON.stringify({ apiVersion: resource.apiVersion, kind: resource.kind, ...object })),
      contentType: 'application/apply-patch+yaml',
      query: `${this.#writeQuery}&force=true`,
    });
  }

  /** Resolves with the object while it is still terminating, and with undefined once it is gone. */
  async delete<T extends KubeObject>(
    resource: Resource<T>,
    ref: Ref,
    preconditions: { uid?: string; resourceVersion?: string } = {},
  ): Promise<T | undefined> {
    const body = { apiVersion: 'v1', kind: 'DeleteOptions', preconditions };
    try {
      // The answer is the object, or a Status, whose metadata is empty.
      const answer = await this.#call<T>({ method: 'DELETE', path: objectPath(resource, ref), body });
      const { deletionGracePeriodSeconds, finalizers } = answer.metadata;
      return deletionGracePeriodSeconds || finalizers?.length ? answer : undefined;
    } catch (error) {
      if (hasCode(error, 404)) return undefined;
      throw error;
    }
  }

  close(): void {
    this.transport.close();
  }

  #call<T>(request: Request): Promise<T> {
    request.signal = this.#signal;
    return this.transport.json(request);
  }
}
