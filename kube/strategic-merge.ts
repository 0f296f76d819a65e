// Kubernetes' strategic merge patch. Inputs are never changed, and errors quote no value.
import { isRecord } from './json.ts';
import { type FieldType, memberType } from './pod-types.ts';

type JsonObject = Record<string, unknown>;

export class MergeError extends Error {
  /** Where in the patch, such as `containers[0].env`. Empty for the patch as a whole. */
  readonly path: string;
  readonly problem: string;

  constructor(path: string, problem: string) {
    super(path ? `${path}: ${problem}` : problem);
    this.path = path;
    this.problem = problem;
  }
}

const ORDER = '$setElementOrder/';
const DELETE_FROM = '$deleteFromPrimitiveList/';
const MAX_PATH_LENGTH = 1000;

function listAt(value: unknown, path: string): unknown[] {
  if (!Array.isArray(value)) throw new MergeError(path, 'must be a list');
  return value;
}

function keyOf(item: unknown, mergeKey: string, path: string): unknown {
  const key = isRecord(item) ? item[mergeKey] : undefined;
  if (typeof key !== 'string' && typeof key !== 'number')
    throw new MergeError(path, `needs ${mergeKey}, its merge key`);
  return key;
}

function directiveOf(value: unknown, path: string): 'replace' | 'delete' | undefined {
  const directive = isRecord(value) ? value.$patch : undefined;
  if (directive === undefined || directive === 'replace' || directive === 'delete') return directive;
  throw new MergeError(path, '$patch must be replace or delete');
}

function positions(keys: unknown[]): Map<unknown, number> {
  return new Map(keys.map((key, index) => [key, index] as const).reverse());
}

/** Items that `wanted` names take its order. Each other item goes before the first that it stood before. */
function ordered(items: unknown[], wanted: unknown[], original: unknown[], key: (item: unknown) => unknown): unknown[] {
  const rank = positions(wanted);
  const before = positions(original.map(key));
  const by = (order: Map<unknown, number>) => (a: unknown, b: unknown) =>
    (order.get(key(a)) ?? 0) - (order.get(key(b)) ?? 0);
  const named = items.filter((item) => rank.has(key(item))).sort(by(rank));
  const others = items
    .filter((item) => !rank.has(key(item)))
    .sort(by(before))
    .reverse();
  const result: unknown[] = [];
  for (const item of named) {
    const position = before.get(key(item)) ?? -1;
    while (others.length > 0 && (before.get(key(others.at(-1))) ?? position) < position) result.push(others.pop());
    result.push(item);
  }
  return result.concat(others.reverse());
}

function mergeList(original: unknown, patch: unknown[], type: FieldType | undefined, path: string): unknown[] {
  const { items, mergeKey } = type?.kind === 'list' ? type : { items: undefined, mergeKey: undefined };
  const entries = patch.map((item, index) => {
    const at = `${path}[${index}]`;
    return { item, at, directive: directiveOf(item, at) };
  });
  const plain = entries.filter(({ directive }) => !directive);
  const deletions = entries.filter(({ directive }) => directive === 'delete');
  if (!mergeKey && deletions[0])
    throw new MergeError(deletions[0].at, 'this list is replaced whole: it has no merge key');
  const alone = (): unknown[] => plain.map(({ item, at }) => mergeValue(undefined, item, items, at));
  if (!mergeKey || !Array.isArray(original)) return alone();

  const key = (item: unknown): unknown => keyOf(item, mergeKey, path);
  if (entries.some(({ directive }) => directive === 'replace')) {
    return ordered(
      alone(),
      plain.map(({ item, at }) => keyOf(item, mergeKey, at)),
      [],
      key,
    );
  }
  const deleted = new Set(deletions.map(({ item, at }) => keyOf(item, mergeKey, at)));
  const kept = original.filter((item) => !deleted.has(key(item)));
  const merged = [...kept];
  const indexes = positions(kept.map(key));
  const wanted = plain.map(({ item, at }) => {
    const itemKey = keyOf(item, mergeKey, at);
    const index = indexes.get(itemKey) ?? merged.length;
    indexes.set(itemKey, index);
    merged[index] = mergeValue(merged[index], item, items, at);
    return itemKey;
  });
  return ordered(merged, wanted, kept, key);
}

function retainKeys(result: Map<string, unknown>, patch: JsonObject, path: string): void {
  const retained = new Set(listAt(patch.$retainKeys, path));
  if (Object.entries(patch).some(([key, value]) => value !== null && !key.startsWith('$') && !retained.has(key))) {
    throw new MergeError(path, 'must list every key that the patch sets');
  }
  for (const key of result.keys()) if (!retained.has(key)) result.delete(key);
}

function setOrder(
  list: unknown[],
  order: unknown[],
  original: unknown,
  patch: unknown,
  type: FieldType | undefined,
  path: string,
): unknown[] {
  const mergeKey = type?.kind === 'list' ? type.mergeKey : undefined;
  const key = (item: unknown): unknown => (mergeKey ? keyOf(item, mergeKey, path) : item);
  const wanted = order.map(key);
  let from = 0;
  for (const item of Array.isArray(patch) && wanted.length > 0 ? patch : []) {
    if (directiveOf(item, path)) continue;
    from = wanted.indexOf(key(item), from) + 1;
    if (from === 0) throw new MergeError(path, "must list the patch's items, in the same order");
  }
  return ordered(list, wanted, Array.isArray(original) ? original : [], key);
}

function mergeObject(original: JsonObject, patch: JsonObject, type: FieldType | undefined, path: string): JsonObject {
  const directive = directiveOf(patch, path);
  if (directive === 'delete') return {};
  const at = (key: string): string => (path ? `${path}.${key}` : key);
  // A Map, because a key may be `__proto__`.
  const result = new Map(directive === 'replace' ? [] : Object.entries(original));
  if (patch.$retainKeys !== undefined) retainKeys(result, patch, at('$retainKeys'));

  const listDirectives: string[] = [];
  for (const [key, value] of Object.entries(patch)) {
    if (key === '$patch' || key === '$retainKeys') continue;
    if (key.startsWith(ORDER) || key.startsWith(DELETE_FROM)) listDirectives.push(key);
    else if (key.startsWith('$')) throw new MergeError(at(key), 'is not a directive');
    else if (value === null) result.delete(key);
    else if (result.get(key) !== undefined || directiveOf(value, at(key)) !== 'delete') {
      result.set(key, mergeValue(result.get(key), value, memberType(type, key), at(key)));
    }
  }
  for (const key of listDirectives) {
    const field = key.slice(key.indexOf('/') + 1);
    const values = listAt(patch[key], at(key));
    if (result.get(field) === undefined) continue;
    const list = listAt(result.get(field), at(field));
    if (key.startsWith(ORDER)) {
      result.set(field, setOrder(list, values, original[field], patch[field], memberType(type, field), at(key)));
    } else {
      const deleted = new Set(values);
      result.set(
        field,
        list.filter((item) => !deleted.has(item)),
      );
    }
  }
  return Object.fromEntries(result);
}

function mergeValue(original: unknown, patch: unknown, type: FieldType | undefined, path: string): unknown {
  if (typeof patch === 'object' && path.length > MAX_PATH_LENGTH) throw new MergeError('', 'is nested too deeply');
  if (type?.kind === 'list' || Array.isArray(patch)) {
    if (type && type.kind !== 'list') throw new MergeError(path, 'must not be a list');
    return mergeList(original, listAt(patch, path), type, path);
  }
  const wantsObject = type?.kind === 'object' || type?.kind === 'map';
  if (type && wantsObject !== isRecord(patch)) {
    throw new MergeError(path, wantsObject ? 'must be an object' : 'must not be an object');
  }
  return isRecord(patch) ? mergeObject(isRecord(original) ? original : {}, patch, type, path) : patch;
}

/**
 * As `kubectl patch --type strategic`, but for one thing: where the original has nothing, an object with
 * `$patch: replace` is applied, and not dropped. A list or object in the wrong place throws a MergeError.
 */
export function strategicMerge<T extends object>(original: T, patch: unknown, type: FieldType): T {
  return mergeValue(original, patch, type, '') as T;
}
