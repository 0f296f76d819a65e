import type { Logger } from 'pino';
import { applyStatus } from '../kube/apply-status.ts';
import type { Cache, Viewed } from '../kube/cache.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasCode, messageOf } from '../kube/errors.ts';
import type { KubeObject, Ref } from '../kube/resources.ts';
import { NOTEBOOKS } from '../notebook/names.ts';
import type { Settings } from '../notebook/settings.ts';
import { recordEvent } from './events.ts';
import { dryRun, write } from './execute.ts';
import { failedStep, StepError } from './failure.ts';
import { lastFailure, type Outcome, outlook, plan } from './plan.ts';
import { nameConflict } from './readiness.ts';
import { loggable } from './redact.ts';
import type { ChildStep, Progress, StatusStep, Step } from './steps.ts';
import {
  CHILD_KINDS,
  CHILDREN,
  type Children,
  childRef,
  isDescribed,
  type NotebookView,
  notebookKind,
} from './views.ts';

export interface Context {
  client: KubeClient;
  settings: Settings;
  log: Logger;
  /** Where a run starts reading. Without it, every read goes to the API server. */
  cache?: Cache;
  deadlineMs?: number;
  onRun?: (result: 'done' | 'retry' | 'error', seconds: number) => void;
}

const DEADLINE_MS = 30_000;
/** An edit takes six rounds. The rest is room for conflicts. */
const MAX_ROUNDS = 20;

function isStale(error: unknown, step: Step): boolean {
  return hasCode(error, 409) || (hasCode(error, 404) && (step.action === 'patch' || step.action === 'status'));
}

/** One notebook's way to an empty plan. */
class Run {
  readonly #context: Context;
  readonly #client: KubeClient;
  readonly #ref: Ref;
  readonly #progress: Progress = { failed: [] };
  #notebook: NotebookView | undefined;
  #children: Children = {};
  #isFromCache = false;
  /** The notebook has been read from the API server since the children were seen. */
  #isConfirmed = false;

  constructor(context: Context, ref: Ref, signal: AbortSignal) {
    this.#context = context;
    this.#client = context.client.until(signal);
    this.#ref = ref;
  }

  async converge(): Promise<Outcome> {
    await this.#observe(this.#context.cache);
    for (let round = 0; round < MAX_ROUNDS; round++) {
      const notebook = this.#notebook;
      if (!notebook) return { retryHelps: false };
      const now = Date.now();
      const steps = plan(notebook, this.#children, this.#context.settings, now, this.#progress);
      if (steps.length === 0) return outlook(notebook, now);

      if (this.#isFromCache && steps.some((step) => this.#outdatesCache(notebook, step))) {
        await this.#observe();
      } else if (!this.#isConfirmed && steps.some(({ action }) => action === 'patch' || action === 'delete')) {
        const current = await this.#client.get(NOTEBOOKS, this.#ref);
        this.#isConfirmed = current?.metadata.resourceVersion === notebook.metadata.resourceVersion;
        if (!this.#isConfirmed) await this.#observe();
      } else {
        const landed = await Promise.all(steps.map((step) => this.#attempt(notebook, step)));
        this.#isConfirmed = false;
        if (landed.includes(false)) await this.#observe();
      }
    }
    throw new Error('the notebook or its children keep changing');
  }

  #outdatesCache(notebook: NotebookView, step: Step): boolean {
    // The cache cannot see an object without our labels, and a repeated create counts against a quota.
    if (step.action === 'create') return lastFailure(notebook, this.#progress, step) !== undefined;
    // Another reconciler may have seen newer children than we have. Overruling it would make the status flap.
    return step.action === 'status' && isDescribed(notebook) && !notebook.isStatusFromHere;
  }

  async #read<T extends KubeObject, View extends KubeObject>(
    kind: Viewed<T, View>,
    ref: Ref,
    cache?: Cache,
  ): Promise<View | undefined> {
    if (cache) return cache.get(kind, ref);
    const object = await this.#client.get(kind.resource, ref);
    return object && kind.view(object);
  }

  async #observe(cache?: Cache): Promise<void> {
    const [notebook, ...children] = await Promise.all([
      this.#read(notebookKind(this.#context.settings), this.#ref, cache),
      ...CHILD_KINDS.map((kind) => this.#read(CHILDREN[kind], childRef(kind, this.#ref), cache)),
    ]);
    this.#notebook = notebook;
    this.#children = Object.fromEntries(CHILD_KINDS.map((kind, index) => [kind, children[index]]));
    if (!cache) this.#refreshCache();
    this.#isFromCache = cache !== undefined;
    this.#isConfirmed = false;
  }

  /** So that the next run does not start from what this one found to be stale. */
  #refreshCache(): void {
    const { cache, settings } = this.#context;
    if (this.#notebook) cache?.remember(notebookKind(settings), this.#notebook);
    for (const kind of CHILD_KINDS) {
      const child = this.#children[kind];
      if (child?.isLabelled) cache?.remember(CHILDREN[kind], child);
    }
  }

  /** False if the step was planned from stale state. A child's other failures go into the next plan. */
  async #attempt(notebook: NotebookView, step: Step): Promise<boolean> {
    try {
      await (step.action === 'status' ? this.#writeStatus(notebook, step) : this.#changeChild(notebook, step));
    } catch (error) {
      if (isStale(error, step)) return false;
      // Without a status to record the failure in, the trigger has to retry.
      if (step.action === 'status' || notebook.metadata.deletionTimestamp) throw error;
      const failure = failedStep(notebook, step, error, lastFailure(notebook, this.#progress, step));
      this.#progress.failed.push(failure);
      this.#context.log.warn({ ...this.#ref, reason: failure.reason, attempts: failure.attempts }, failure.message);
    }
    return true;
  }

  async #changeChild(notebook: NotebookView, step: ChildStep): Promise<void> {
    const { log, cache } = this.#context;
    if (step.kind === 'Pod' && 'object' in step && log.isLevelEnabled('debug')) {
      log.debug({ ...this.#ref, pod: loggable(step.object) }, `desired Pod for ${step.action}`);
    }
    if (step.action === 'dry-run') {
      await dryRun(this.#client, step.object);
      this.#progress.acceptedHash = notebook.hash;
      return;
    }
    if (step.action === 'create' && this.#children[step.kind]) {
      throw new StepError('NameConflict', nameConflict(step.kind, step.object.metadata.name));
    }

    const kind = CHILDREN[step.kind];
    const written = await write(this.#client, step);
    const child = written && kind.view(written);
    this.#children = { ...this.#children, [step.kind]: child };
    if (child) cache?.remember(kind, child);
    if (step.action === 'patch' && child?.metadata.resourceVersion === step.child.metadata.resourceVersion) {
      throw new StepError('Refused', `Cannot patch the ${step.kind}: another admission webhook undoes the change.`);
    }
    if (step.action === 'delete' && step.notice) await recordEvent(this.#client, log, notebook, step.notice);
  }

  async #writeStatus(notebook: NotebookView, { status, notices }: StatusStep): Promise<void> {
    const { log, cache, settings } = this.#context;
    const stored = await applyStatus(this.#client, NOTEBOOKS, notebook, status);
    // The write was conditional on the version, so nothing else has changed.
    const metadata = { ...notebook.metadata, resourceVersion: stored.metadata.resourceVersion };
    this.#notebook = { ...notebook, metadata, status: stored.status, isStatusFromHere: true };
    this.#progress.writtenStatus = status;
    cache?.remember(notebookKind(settings), this.#notebook);
    for (const notice of notices) await recordEvent(this.#client, log, notebook, notice);
  }
}

/** Brings one notebook's children and status in step with it. Rejects if it could not read, or write the status. */
export async function reconcile(context: Context, { namespace, name }: Ref): Promise<Outcome> {
  const started = performance.now();
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), context.deadlineMs ?? DEADLINE_MS);
  let result: 'done' | 'retry' | 'error' = 'error';
  try {
    const outcome = await new Run(context, { namespace, name }, deadline.signal).converge();
    result = outcome.dueAt === undefined ? 'done' : 'retry';
    return outcome;
  } catch (error) {
    const cause = deadline.signal.aborted ? 'the run passed its deadline' : messageOf(error);
    context.log.warn({ namespace, name }, `cannot reconcile: ${cause}`);
    throw new Error(cause);
  } finally {
    clearTimeout(timer);
    context.onRun?.(result, (performance.now() - started) / 1000);
  }
}
