import type { IncomingHttpHeaders } from 'node:http';
import { isRecord } from '../../kube/json.ts';
import { isLabel, isSubdomain } from '../../kube/names.ts';
import type { Ref } from '../../kube/resources.ts';
import { NOTEBOOKS } from '../../notebook/names.ts';
import { CHILD_KINDS, CHILDREN, notebookNameOf } from '../views.ts';

/** All that is taken from an event. Its body is never believed. */
export type Trigger = { type: 'notebook'; notebook: Required<Ref> } | { type: 'sweep' } | { type: 'other' };

/** The messages never quote the event. */
export class CloudEventError extends Error {}

type Fields = Record<string, unknown>;

const PING = 'dev.knative.sources.ping';
const API_SERVER_EVENT = /^dev\.knative\.apiserver\.(ref|resource)\.(add|update|delete)$/;
const RESOURCES = [NOTEBOOKS, ...CHILD_KINDS.map((kind) => CHILDREN[kind].resource)];

const asFields = (value: unknown): Fields => (isRecord(value) ? value : {});

function parseObject(json: Buffer, what: string): Fields {
  let value: unknown;
  try {
    value = JSON.parse(json.toString());
  } catch {
    throw new CloudEventError(`${what} is not JSON`);
  }
  if (!isRecord(value)) throw new CloudEventError(`${what} is not a JSON object`);
  return value;
}

interface Envelope {
  attribute(name: string): unknown;
  data(): Fields;
}

function open(headers: IncomingHttpHeaders, body: Buffer): Envelope {
  const mediaType = headers['content-type']?.split(';')[0]?.trim().toLowerCase() ?? '';
  if (!mediaType.startsWith('application/cloudevents')) {
    return { attribute: (name) => headers[`ce-${name}`], data: () => parseObject(body, 'the body') };
  }
  if (mediaType !== 'application/cloudevents+json') throw new CloudEventError('send one event at a time, as JSON');
  const event = parseObject(body, 'the event');
  const { data, data_base64: encoded } = event;
  return {
    attribute: (name) => event[name],
    data: () =>
      typeof encoded === 'string' ? parseObject(Buffer.from(encoded, 'base64'), 'data_base64') : asFields(data),
  };
}

/** Knative's adapter names the object in extensions. Without them, the data is a reference or the object itself. */
function subjectOf(event: Envelope): Fields {
  const [apiVersion, kind, namespace, name] = ['apiversion', 'kind', 'namespace', 'name'].map((key) =>
    event.attribute(key),
  );
  if (kind !== undefined && name !== undefined) return { apiVersion, kind, namespace, name };
  const data = event.data();
  const named = asFields(data.metadata ?? data);
  return { apiVersion: data.apiVersion, kind: data.kind, namespace: named.namespace, name: named.name };
}

/** Reads a CloudEvent 1.0 in binary or structured mode. */
export function parseCloudEvent(headers: IncomingHttpHeaders, body: Buffer): Trigger {
  const event = open(headers, body);
  const required = (name: string): string => {
    const value = event.attribute(name);
    if (typeof value !== 'string' || value === '') throw new CloudEventError(`the attribute "${name}" is missing`);
    return value;
  };
  const [version, type] = ['specversion', 'type', 'id', 'source'].map(required);
  if (version !== '1.0') throw new CloudEventError('specversion must be 1.0');
  if (type === PING) return { type: 'sweep' };
  if (!API_SERVER_EVENT.test(type ?? '')) return { type: 'other' };

  const { apiVersion, kind, namespace, name } = subjectOf(event);
  if (typeof kind !== 'string') throw new CloudEventError('the event names no kind');
  if (!RESOURCES.some((ours) => ours.kind === kind && ours.apiVersion === (apiVersion ?? ours.apiVersion))) {
    return { type: 'other' };
  }
  if (typeof namespace !== 'string' || !isLabel(namespace))
    throw new CloudEventError('the namespace is not a valid name');
  if (typeof name !== 'string' || !isSubdomain(name)) throw new CloudEventError('the name is not a valid name');
  const notebook = { namespace, name: notebookNameOf(kind, name) };
  return isSubdomain(notebook.name) ? { type: 'notebook', notebook } : { type: 'other' };
}
