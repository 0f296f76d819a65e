// Kubernetes' string, list and set functions. Those that the CEL library has too differ there on text beyond ASCII.
import type { RE2JS } from 're2js';

type Ordered = string | number | bigint;

/** CEL counts code points, where JavaScript counts UTF-16 units. */
const characters = (text: string): string[] => Array.from(text);

function position(text: string[], index: bigint): number {
  if (index < 0n || index > text.length) throw new RangeError('index out of range');
  return Number(index);
}

function substring(text: string, start: bigint, end?: bigint): string {
  const all = characters(text);
  const [from, to] = [position(all, start), position(all, end ?? BigInt(all.length))];
  if (from > to) throw new RangeError('start is after end');
  return all.slice(from, to).join('');
}

function codePointIndex(text: string, unitIndex: number): bigint {
  return BigInt(unitIndex < 0 ? -1 : characters(text.slice(0, unitIndex)).length);
}

/** Into at most `limit` parts, the last of which keeps the rest. A negative limit is none. */
function split(text: string, separator: string, limit = -1n): string[] {
  const parts = separator === '' ? characters(text) : text.split(separator);
  if (limit < 0n || limit >= parts.length) return parts;
  const kept = Number(limit) - 1;
  return limit === 0n ? [] : [...parts.slice(0, kept), parts.slice(kept).join(separator)];
}

function replace(text: string, old: string, replacement: string, limit = -1n): string {
  const parts = old === '' ? ['', ...characters(text), ''] : text.split(old);
  const cut = limit < 0n ? parts.length : Number(limit) + 1;
  return [parts.slice(0, cut).join(replacement), ...parts.slice(cut)].join(old);
}

function trim(text: string): string {
  const isSpace = (index: number): boolean => /\p{White_Space}/u.test(text.charAt(index));
  let [start, end] = [0, text.length];
  while (start < end && isSpace(start)) start++;
  while (end > start && isSpace(end - 1)) end--;
  return text.slice(start, end);
}

function ordered(list: unknown[]): Ordered[] {
  const kindOf = (item: unknown): string => (typeof item === 'bigint' ? 'number' : typeof item);
  if (list.some((item) => kindOf(item) === 'object' || kindOf(item) !== kindOf(list[0]))) {
    throw new TypeError('the items cannot be ordered');
  }
  return list as Ordered[];
}

function sum(list: unknown[]): unknown {
  if (list.every((item) => typeof item === 'bigint')) return list.reduce((total, item) => total + item, 0n);
  if (list.every((item) => typeof item === 'number')) return list.reduce((total, item) => total + item, 0);
  throw new TypeError('the items cannot be added');
}

/** Equal CEL values have equal keys: 1 and 1.0, and maps in any order. */
function keyOf(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value);
  if (typeof value !== 'object' || value === null) return String(value);
  if (Array.isArray(value)) return `[${value.map(keyOf).join()}]`;
  if (!(value instanceof Map) && value.constructor !== Object) throw new TypeError('the items cannot be compared');
  const entries = value instanceof Map ? [...value] : Object.entries(value);
  return `{${entries.map(keyOf).sort().join()}}`;
}

function memberOf(list: unknown[]): (item: unknown) => boolean {
  const keys = new Set(list.map(keyOf));
  return (item) => keys.has(keyOf(item));
}

/** Each is called as `sets.NAME(a, b)`. */
export const SET_FUNCTIONS = {
  contains: (a: unknown[], b: unknown[]) => b.every(memberOf(a)),
  intersects: (a: unknown[], b: unknown[]) => b.some(memberOf(a)),
  equivalent: (a: unknown[], b: unknown[]) => b.every(memberOf(a)) && a.every(memberOf(b)),
};

function toInt(value: unknown): bigint {
  const isWhole = typeof value === 'bigint' || (typeof value === 'string' && /^[-+]?\d{1,64}$/.test(value));
  if (!isWhole && typeof value !== 'number') throw new TypeError('not a number');
  const result = BigInt(typeof value === 'number' ? Math.trunc(value) : (value as string));
  if (BigInt.asIntN(64, result) !== result) throw new RangeError('overflow');
  return result;
}

interface Optional {
  orValue(fallback: undefined): unknown;
}

export function optionalsAreEqual(a: Optional, b: Optional): boolean {
  return keyOf(a.orValue(undefined)) === keyOf(b.orValue(undefined));
}

export const FUNCTIONS = {
  'int(dyn): int': toInt,
  'string.lowerAscii(): string': (text: string) => text.replace(/[A-Z]+/g, (run) => run.toLowerCase()),
  'string.upperAscii(): string': (text: string) => text.replace(/[a-z]+/g, (run) => run.toUpperCase()),
  'string.trim(): string': trim,
  'string.charAt(int): string': (text: string, index: bigint) => {
    const all = characters(text);
    return all[position(all, index)] ?? '';
  },
  'string.substring(int): string': substring,
  'string.substring(int, int): string': substring,
  'string.indexOf(string): int': (text: string, part: string) => codePointIndex(text, text.indexOf(part)),
  'string.lastIndexOf(string): int': (text: string, part: string) => codePointIndex(text, text.lastIndexOf(part)),
  'string.split(string): list<string>': split,
  'string.split(string, int): list<string>': split,
  'string.replace(string, string): string': replace,
  'string.replace(string, string, int): string': replace,
  'list.indexOf(dyn): int': (list: unknown[], item: unknown) => BigInt(list.map(keyOf).indexOf(keyOf(item))),
  'list.lastIndexOf(dyn): int': (list: unknown[], item: unknown) => BigInt(list.map(keyOf).lastIndexOf(keyOf(item))),
  'list.isSorted(): bool': (list: unknown[]) => ordered(list).every((item, i, all) => (all[i - 1] ?? item) <= item),
  'list.min(): dyn': (list: unknown[]) => ordered(list).reduce((least, item) => (item < least ? item : least)),
  'list.max(): dyn': (list: unknown[]) => ordered(list).reduce((most, item) => (item > most ? item : most)),
  'list.sum(): dyn': sum,
};

/** `compiled` looks up a pattern that was compiled when the policy was loaded. */
export function regexMethods(compiled: (pattern: string) => RE2JS) {
  const find = (text: string, pattern: string, limit: number): string[] => {
    const matcher = compiled(pattern).matcher(text);
    const found: string[] = [];
    let end = -1;
    while (found.length < limit && matcher.find()) {
      // Go passes over an empty match that touches the one before it.
      if (matcher.end() !== end) found.push(matcher.group() ?? '');
      end = matcher.end();
    }
    return found;
  };
  return {
    'string.matches(string): bool': (text: string, pattern: string) => compiled(pattern).test(text),
    'string.find(string): string': (text: string, pattern: string) => find(text, pattern, 1)[0] ?? '',
    'string.findAll(string): list<string>': (text: string, pattern: string) => find(text, pattern, Infinity),
  };
}
