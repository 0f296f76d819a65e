// What a rule reports, and the helpers that keep a user's text short and on one line.
import { closest, distance } from 'fastest-levenshtein';

export type Path = (string | number)[];

export interface Finding {
  path: Path;
  message: string;
}

/** Takes the message, then the path below the value that is being checked. */
export type Report = (message: string, ...path: Path) => void;

export function collectInto(findings: Finding[]): Report {
  return (message, ...path) => void findings.push({ path, message });
}

export function below(report: Report, ...prefix: Path): Report {
  return (message, ...path) => report(message, ...prefix, ...path);
}

const MAX_QUOTED = 80;

export function quote(value: string | number): string {
  const text = String(value);
  return JSON.stringify(text.length > MAX_QUOTED ? `${text.slice(0, MAX_QUOTED)}...` : text);
}

/** As Kubernetes writes it: `spec.env[0].name`. */
export function fieldOf(path: Path): string {
  const step = (key: string | number): string => {
    if (typeof key === 'number') return `[${key}]`;
    return /^[\w$-]{1,80}$/.test(key) ? `.${key}` : `[${quote(key)}]`;
  };
  return path.map(step).join('').replace(/^\./, '');
}

export function valueAt(root: unknown, path: Path): unknown {
  let value = root;
  for (const key of path) {
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, key)) return undefined;
    value = (value as Record<string | number, unknown>)[key];
  }
  return value;
}

/** The known name that `name` is probably a slip for: another case, or up to three edits in a long name. */
export function nearest(name: string, known: string[]): string | undefined {
  const edits = name.length < 4 ? 1 : name.length < 12 ? 2 : 3;
  const candidates = known.filter(({ length }) => Math.abs(length - name.length) <= edits);
  if (name.length > MAX_QUOTED || candidates.length === 0) return undefined;
  const wanted = name.toLowerCase();
  const lowered = candidates.map((candidate) => candidate.toLowerCase());
  const best = closest(wanted, lowered);
  return distance(wanted, best) <= edits ? candidates[lowered.indexOf(best)] : undefined;
}

export function unknownField(name: string, known: string[]): string {
  const meant = nearest(name, known);
  return `unknown field: ${meant ? `did you mean "${meant}"?` : `remove it, or use one of ${known.join(', ')}`}`;
}

/** Calls `onRepeat` for each item whose key an earlier item has. Items without a key are passed over. */
export function forEachRepeat<T>(
  items: T[],
  keyOf: (item: T) => unknown,
  onRepeat: (index: number, item: T) => void,
): void {
  const seen = new Set<unknown>();
  items.forEach((item, index) => {
    const key = keyOf(item);
    if (key !== undefined && seen.has(key)) onRepeat(index, item);
    seen.add(key);
  });
}
