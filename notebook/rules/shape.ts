// The schema's verdict in a user's words, and the bounds that keep every later rule cheap.

import type { ErrorObject, ValidateFunction } from 'ajv';
import { isRecord } from '../../kube/json.ts';
import { type Path, type Report, unknownField } from '../findings.ts';
import { validate as validateSpec } from '../generated/spec.js';

export const MAX_DEPTH = 32;
export const MAX_VALUES = 100_000;
export const MAX_ITEMS = 1000;

/** Stops at the first bound that is passed, so its own cost is bounded too. */
export function checkBounds(root: unknown, report: Report): boolean {
  let values = 0;
  const excess = (value: unknown, depth: number): string | undefined => {
    if (++values > MAX_VALUES) return `holds more than ${MAX_VALUES} values: move data into a ConfigMap`;
    if (typeof value !== 'object' || value === null) return undefined;
    if (depth > MAX_DEPTH) return `is nested more than ${MAX_DEPTH} levels deep: flatten it`;
    for (const member of Array.isArray(value) ? value : Object.values(value)) {
      const found = excess(member, depth + 1);
      if (found) return found;
    }
    return undefined;
  };
  const message = excess(root, 1);
  if (message) report(message);
  return !message;
}

const TYPE_NAMES: Record<string, string> = {
  string: 'a string',
  integer: 'a whole number',
  number: 'a number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a map',
};

/** Names the type that was found and never the value, which may be a secret. */
export function wrongType(value: unknown, ...wanted: string[]): string {
  const must = `must be ${wanted.map((type) => TYPE_NAMES[type]).join(' or ')}`;
  if (value === null) return `${must}, not null: fill it in or remove it`;
  if (typeof value !== 'object' && wanted.includes('string')) return `${must}: put the value in quotes`;
  if (typeof value === 'string' && !wanted.some((type) => type === 'array' || type === 'object')) {
    return `${must}, without quotes`;
  }
  return typeof value === 'object' ? `${must}, not ${isRecord(value) ? 'a map' : 'a list'}` : must;
}

function describe({ keyword, params, data, parentSchema }: ErrorObject): [message: string, ...below: Path] {
  switch (keyword) {
    case 'additionalProperties': {
      const name: string = params.additionalProperty;
      return [unknownField(name, Object.keys(parentSchema?.properties)), name];
    }
    case 'required':
      return ['is required: add it', params.missingProperty];
    case 'type':
      return [wrongType(data, ...[params.type].flat())];
    case 'enum':
      return [`must be ${params.allowedValues.join(' or ')}`];
    case 'minimum':
    case 'maximum':
      return [`must be from ${parentSchema?.minimum} to ${parentSchema?.maximum}`];
    case 'maxLength':
      return [`is too long: use at most ${params.limit} characters`];
    default:
      return [`has too many entries: use at most ${params.limit}`];
  }
}

function pathOf({ instancePath }: ErrorObject, root: unknown): Path {
  let parent = root;
  return instancePath
    .split('/')
    .slice(1)
    .map((escaped) => {
      const key = Array.isArray(parent) ? Number(escaped) : escaped.replaceAll('~1', '/').replaceAll('~0', '~');
      parent = (parent as Record<string | number, unknown>)[key];
      return key;
    });
}

/** After these the value has the wrong shape or size, and no other rule may read it. */
const UNREADABLE = new Set(['type', 'required', 'maxItems', 'maxProperties']);

/** Fills in the schema's defaults. True if other rules can rely on the value's types. */
export function checkShape(validate: ValidateFunction, value: unknown, report: Report): boolean {
  if (validate(value)) return true;
  const errors = validate.errors ?? [];
  validate.errors = null;
  for (const error of errors) {
    const [message, ...rest] = describe(error);
    report(message, ...pathOf(error, value), ...rest);
  }
  // The API server lets a null password through, and the rules read it as none.
  return errors.every(
    ({ keyword, instancePath, data }) =>
      !UNREADABLE.has(keyword) || (instancePath === '/auth/password' && data === null),
  );
}

export function checkSpecShape(spec: unknown, report: Report): boolean {
  return checkBounds(spec, report) && checkShape(validateSpec, spec, report);
}
