import type { Logger } from 'pino';
import type { KubeClient } from '../kube/client.ts';
import { hasCode, messageOf } from '../kube/errors.ts';
import { EVENTS } from '../kube/resources.ts';
import { sha256 } from '../notebook/hash.ts';
import { FIELD_MANAGER, NOTEBOOKS } from '../notebook/names.ts';
import type { Notice } from './steps.ts';
import type { NotebookView } from './views.ts';

const MAX_NAME_PREFIX = 63;

/** Named for what it is about, so that several reconcilers record one Event. Losing it fails nothing. */
export async function recordEvent(
  client: KubeClient,
  log: Logger,
  notebook: NotebookView,
  notice: Notice,
): Promise<void> {
  const { name, namespace, uid } = notebook.metadata;
  const { type, reason, message, about } = notice;
  const now = new Date();
  const prefix = name.slice(0, MAX_NAME_PREFIX).replace(/[.-]+$/, '');
  try {
    await client.create(EVENTS, {
      metadata: { namespace, name: `${prefix}.${sha256(`${uid}/${reason}/${about}`).slice(0, 16)}` },
      involvedObject: { apiVersion: NOTEBOOKS.apiVersion, kind: NOTEBOOKS.kind, name, namespace, uid },
      source: { component: FIELD_MANAGER },
      type,
      reason,
      message,
      count: 1,
      firstTimestamp: now,
      lastTimestamp: now,
    });
    log.info({ namespace, name, reason }, message);
  } catch (error) {
    if (!hasCode(error, 409)) log.warn({ namespace, name, reason }, `cannot record an Event: ${messageOf(error)}`);
  }
}
