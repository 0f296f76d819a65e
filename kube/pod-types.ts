// PodSpec's fields, types and merge keys. build/pod-types.ts makes the table from an API server's OpenAPI.
import table from './pod-types.json';

export type ScalarKind = 'string' | 'integer' | 'boolean' | 'quantity' | 'int-or-string';

export type FieldType =
  | { kind: ScalarKind }
  | { kind: 'object'; name: string; fields: Map<string, FieldType> }
  | { kind: 'map'; values: FieldType }
  /** A patch replaces a list that has no merge key. */
  | { kind: 'list'; items: FieldType; mergeKey: string | undefined };

const objects = new Map<string, FieldType>();

/** Reads `{}T` (a map), `[]T` (a list), `[key]T` (a list merged by key), a type of the table, or a scalar. */
function parse(notation: string): FieldType {
  if (notation.startsWith('{}')) return { kind: 'map', values: parse(notation.slice(2)) };
  if (notation.startsWith('[')) {
    const end = notation.indexOf(']');
    return { kind: 'list', items: parse(notation.slice(end + 1)), mergeKey: notation.slice(1, end) || undefined };
  }
  const fields = (table as Record<string, Record<string, string>>)[notation];
  if (!fields) return { kind: notation as ScalarKind };
  const type = objects.get(notation) ?? {
    kind: 'object',
    name: notation,
    fields: new Map(Object.entries(fields).map(([field, inner]) => [field, parse(inner)])),
  };
  objects.set(notation, type);
  return type;
}

export const POD_SPEC = parse('PodSpec');

/** Undefined for a field that the table does not know, such as one from a later Kubernetes. */
export function memberType(type: FieldType | undefined, key: string): FieldType | undefined {
  if (type?.kind === 'map') return type.values;
  return type?.kind === 'object' ? type.fields.get(key) : undefined;
}
