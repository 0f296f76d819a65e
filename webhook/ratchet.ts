import { type Finding, fieldOf, valueAt } from '../notebook/findings.ts';
import { sha256 } from '../notebook/hash.ts';

/**
 * The findings that an update brings. One is old if the stored object has the same message on the same value in the
 * same field. List positions do not count, so removing an entry does not make those after it new.
 */
export function newFindings(findings: Finding[], object: unknown, oldFindings: Finding[], old: unknown): Finding[] {
  if (oldFindings.length === 0) return findings;
  const known = new Map<string, number>();
  const identifyOld = identifier(old);
  for (const finding of oldFindings) {
    const id = identifyOld(finding);
    known.set(id, (known.get(id) ?? 0) + 1);
  }
  const identify = identifier(object);
  return findings.filter((finding) => {
    const id = identify(finding);
    const left = known.get(id) ?? 0;
    known.set(id, left - 1);
    return left <= 0;
  });
}

/** Each field is digested once, however many findings it has. */
function identifier(root: unknown): (finding: Finding) => string {
  const digests = new Map<string, string>();
  return ({ path, message }) => {
    const key = JSON.stringify(path);
    const digest = digests.get(key) ?? sha256(JSON.stringify(valueAt(root, path)) ?? '');
    digests.set(key, digest);
    return `${fieldOf(path.filter((step) => typeof step === 'string'))} ${digest} ${message}`;
  };
}
