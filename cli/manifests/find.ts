// Finds the notebooks in files, folders and standard input.

import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { isRecord } from '../../kube/json.ts';
import { decodeText, parseDocuments, type SourceDocument } from '../../kube/yaml.ts';
import { NOTEBOOKS } from '../../notebook/names.ts';

export interface Manifest extends SourceDocument {
  value: Record<string, unknown>;
}

const STDIN = '-';

function filesUnder(folder: string): string[] {
  const entries = readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
  return entries.flatMap((entry) => {
    if (entry.name.startsWith('.') || entry.name === 'node_modules') return [];
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return filesUnder(path);
    return /\.(ya?ml|json)$/i.test(entry.name) ? [path] : [];
  });
}

function filesAt(path: string): string[] {
  if (path === STDIN) return [path];
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw new Error(`${path}: no such file or folder`);
  return stats.isDirectory() ? filesUnder(path) : [path];
}

/** A slip in `kind` or `apiVersion` is reported later. Skipping it as another kind would let it pass. */
function isMeantAsNotebook({ apiVersion, kind }: Record<string, unknown>): boolean {
  return (typeof apiVersion === 'string' && apiVersion.startsWith('marimo.io/')) || kind === NOTEBOOKS.kind;
}

function notebooksIn({ value, locate }: SourceDocument): Manifest[] {
  if (!isRecord(value)) return [];
  if (typeof value.kind === 'string' && value.kind.endsWith('List')) {
    const items: unknown[] = Array.isArray(value.items) ? value.items : [];
    return items.flatMap((item, index) =>
      notebooksIn({ value: item, locate: (path) => locate(['items', index, ...path]) }),
    );
  }
  return isMeantAsNotebook(value) ? [{ value, locate }] : [];
}

/** Throws if there is none: a check that looked at nothing must not pass. */
export async function findNotebooks(paths: string[]): Promise<Manifest[]> {
  if (paths.length === 0) throw new Error('no input: name files or folders, or - for standard input');
  const manifests: Manifest[] = [];
  for (const file of paths.flatMap(filesAt)) {
    const text = decodeText(file === STDIN ? Buffer.concat(await process.stdin.toArray()) : readFileSync(file));
    for (const document of parseDocuments(text, file === STDIN ? '<stdin>' : file)) {
      for (const manifest of notebooksIn(document)) manifests.push(manifest);
    }
  }
  if (manifests.length === 0) throw new Error(`no ${NOTEBOOKS.kind} found in ${paths.join(', ')}`);
  return manifests;
}
