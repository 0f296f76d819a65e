// Our own parsers either succeed or throw their own error, whatever they are given.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { CloudEventError, parseCloudEvent } from '../../functions/triggers/cloud-event.ts';
import { isLabel, isSubdomain } from '../../kube/names.ts';
import { tryQuantity } from '../../kube/quantity.ts';
import { WatchDecodeError, WatchDecoder } from '../../kube/watch-decoder.ts';
import { MountError, parseMount } from '../../notebook/mounts.ts';
import { seeded } from '../support/seeds.ts';

const anyText = fc.string({ unit: 'binary' });
const builtFrom = (...pieces) =>
  fc
    .array(fc.oneof({ weight: 6, arbitrary: fc.constantFrom(...pieces) }, { weight: 1, arbitrary: anyText }))
    .map((parts) => parts.join(''));

/** Also proves that the inputs reach both outcomes. */
function throwsOnly(ownError, inputs, parse) {
  const outcomes = new Set();
  const property = fc.property(inputs, (input) => {
    try {
      parse(input);
      outcomes.add('parsed');
    } catch (error) {
      if (!(error instanceof ownError)) throw error;
      outcomes.add('refused');
    }
  });
  fc.assert(property, seeded(3000));
  expect(outcomes.size).toBe(2);
}

test('a quantity is an amount or nothing', () => {
  const texts = builtFrom('0', '1', '999999999999', '.', '-', '+', 'e', 'E', 'Ki', 'Ei', 'm', 'n');
  const types = new Set(
    fc.sample(fc.oneof(texts, fc.anything()), seeded(5000)).map((input) => typeof tryQuantity(input)),
  );
  expect(types).toEqual(new Set(['bigint', 'undefined']));
});

test('mount URIs', () => {
  const uris = fc.tuple(
    fc.constantFrom('cw://', 'sshfs://', 'rsync://', ''),
    builtFrom('bucket', '/', ':', '..', '%', '-o'),
  );
  throwsOnly(MountError, uris, (parts) => parseMount(parts.join('')));
});

test('CloudEvents', () => {
  const usually = (...values) =>
    fc.oneof({ weight: 8, arbitrary: fc.constantFrom(...values) }, { weight: 1, arbitrary: fc.jsonValue() });
  const subject = {
    kind: usually('Pod', 'ConfigMap', undefined),
    namespace: usually('ns'),
    name: usually('nb', 'nb-content', '-content', '..'),
  };
  const event = fc.record({
    specversion: usually('1.0'),
    id: usually('1'),
    source: usually('s'),
    type: usually('dev.knative.apiserver.ref.add', 'dev.knative.sources.ping'),
    data: fc.oneof(fc.jsonValue(), fc.record(subject), fc.record({ kind: subject.kind, metadata: fc.jsonValue() })),
    data_base64: usually(undefined),
    ...subject,
  });
  const structured = (body) => [{ 'content-type': 'application/cloudevents+json' }, Buffer.from(body)];
  const binary = ({ data, ...attributes }) => [
    Object.fromEntries(Object.entries(attributes).map(([name, value]) => [`ce-${name}`, value])),
    Buffer.from(JSON.stringify(data)),
  ];
  const requests = fc.oneof(
    event.map(JSON.stringify).map(structured),
    event.map(binary),
    fc.json().map(structured),
    fc.uint8Array().map(structured),
  );
  throwsOnly(CloudEventError, requests, ([headers, body]) => {
    const { notebook } = parseCloudEvent(headers, body);
    if (notebook) expect(isLabel(notebook.namespace) && isSubdomain(notebook.name)).toBe(true);
  });
});

const watchEvent = fc
  .string({ unit: 'grapheme' })
  .map((name) => ({ type: 'ADDED', object: { metadata: { name: `é😀${name}`, resourceVersion: '1' } } }));

test('watch lines that are not events', () => {
  const lines = fc.oneof(
    fc.json(),
    anyText,
    fc.record({ type: fc.constantFrom('ADDED', 'ERROR'), object: fc.jsonValue() }).map(JSON.stringify),
  );
  throwsOnly(WatchDecodeError, lines, (line) => [...new WatchDecoder().push(Buffer.from(`${line}\n`))]);
});

test('watch lines decode the same wherever they are split, in the middle of a character too', () => {
  const property = fc.property(
    fc.array(watchEvent, { minLength: 1 }),
    fc.integer({ min: 1, max: 200 }),
    (events, size) => {
      const bytes = Buffer.from(events.map((event) => `${JSON.stringify(event)}\n`).join(''));
      const decoder = new WatchDecoder();
      const decoded = [];
      for (let start = 0; start < bytes.length; start += size)
        decoded.push(...decoder.push(bytes.subarray(start, start + size)));
      expect(decoded).toEqual(events);
    },
  );
  fc.assert(property, seeded(300));
});

test('a watch line without end is refused', () => {
  const decoder = new WatchDecoder();
  const mebibyte = Buffer.alloc(2 ** 20, 'x');
  expect(() => Array.from({ length: 21 }, () => [...decoder.push(mebibyte)])).toThrow('longer than any object');
});
