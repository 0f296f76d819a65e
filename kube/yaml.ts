// Reads YAML and JSON to the values that kubectl would send, and finds a field's place in the text.
import {
  Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  parseAllDocuments,
  type Scalar,
  visit,
} from 'yaml';
import { escapeForYaml, NEEDS_ESCAPE } from './yaml-escape.ts';

export interface Place {
  file: string;
  line: number;
  column: number;
}

export interface SourceDocument {
  value: unknown;
  /** The field's place, or that of its nearest ancestor in the text. */
  locate: (path: (string | number)[]) => Place;
}

/** Windows PowerShell redirects output as UTF-16, with a byte order mark. */
export function decodeText(bytes: Uint8Array): string {
  return new TextDecoder(bytes[0] === 0xff ? 'utf-16le' : bytes[0] === 0xfe ? 'utf-16be' : 'utf-8').decode(bytes);
}

const NULL = /^(|~|null|Null|NULL)$/;
const TRUE = /^(y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const FALSE = /^(n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/;
const INTEGER = /^([-+]?)(0x[\da-f]+|0b[01]+|0o?[0-7]+)$/i;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;
const NOT_FINITE = /^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/;
const TAG = 'tag:yaml.org,2002:';

/** kubectl's parser is YAML 1.1 without base 60 and dates, plus `0o`. No schema of the library is quite that. */
function plainValue(text: string): unknown {
  if (NULL.test(text)) return null;
  if (TRUE.test(text) || FALSE.test(text)) return TRUE.test(text);
  if (NOT_FINITE.test(text)) throw new Error('JSON has no such number: put it in quotes');
  if (!/^[-+.\d]/.test(text)) return text;
  const bare = text.replaceAll('_', '');
  const [, sign, digits] = INTEGER.exec(bare) ?? [];
  if (digits) return Number(digits.replace(/^0(?=\d)/, '0o')) * (sign === '-' ? -1 : 1);
  return FLOAT.test(bare) && Number.isFinite(Number(bare)) ? Number(bare) : text;
}

function scalarValue({ source = '', tag, type }: Scalar): unknown {
  if (tag === `${TAG}binary`) return Buffer.from(source, 'base64').toString();
  const isResolved = tag ? /:(int|float|bool|null)$/.test(tag) : type === 'PLAIN';
  return isResolved ? plainValue(source) : source;
}

/** Aliases can multiply a small file into billions of values. */
const MAX_ALIASED_VALUES = 1_000_000;

class Reader {
  /** The node being read, for an error's place. */
  node: Node | undefined;
  readonly #anchors = new Map<string, { value: unknown; size: number }>();
  #values = 0;
  #aliased = 0;

  read(node: unknown): unknown {
    if (!isNode(node)) return null;
    this.node = node;
    if (isAlias(node)) return this.#copy(node.source);
    const before = this.#values++;
    let value: unknown;
    if (isScalar(node)) value = scalarValue(node);
    else if (isSeq(node)) value = node.items.map((item) => this.read(item));
    else value = Object.fromEntries(node.items.flatMap((pair) => this.#entries(pair.key, pair.value)));
    if (node.anchor) this.#anchors.set(node.anchor, { value, size: this.#values - before });
    return value;
  }

  /** The last entry for a key wins, so a merge overrides the keys above it, as it does in kubectl. */
  #entries(key: unknown, node: unknown): [string, unknown][] {
    const name = this.read(key);
    if (typeof name === 'object') throw new Error('a key must be text: is this a template that is not filled in?');
    const value = this.read(node);
    if (name !== '<<' || !isScalar(key) || key.type !== 'PLAIN') return [[`${name as string}`, value]];
    return [value]
      .flat()
      .reverse()
      .flatMap((map) => {
        if (typeof map !== 'object' || map === null || Array.isArray(map)) throw new Error('<< merges only maps');
        return Object.entries(map);
      });
  }

  #copy(anchor: string): unknown {
    const target = this.#anchors.get(anchor);
    if (!target) throw new Error('this alias has no anchor above it');
    this.#values += target.size;
    this.#aliased += target.size;
    if (this.#aliased > MAX_ALIASED_VALUES) throw new Error(`aliases expand to over ${MAX_ALIASED_VALUES} values`);
    return typeof target.value === 'object' ? structuredClone(target.value) : target.value;
  }
}

function offsetOf(root: Node, path: (string | number)[]): number {
  let [node, anchor]: unknown[] = [root, root];
  for (const step of path) {
    const pair = isMap(node) ? node.items.findLast(({ key }) => isScalar(key) && key.source === step) : undefined;
    const item = isSeq(node) && typeof step === 'number' ? node.items[step] : undefined;
    if (!pair && !item) break;
    [node, anchor] = pair ? [pair.value, pair.key] : [item, item];
  }
  return (anchor as Node).range?.[0] ?? 0;
}

/** kubectl also takes JSON objects one after another, as jq prints them. */
function partsOf(text: string): string[] {
  return text.startsWith('{') ? text.split(/(?=\{)(?<=\}\n+)/) : [text];
}

const CONTROL = /(?![\t\n\x85])\p{Cc}/u;

/** Leaves out empty documents. Throws an error that starts with `file:line:column` and quotes none of the text. */
export function parseDocuments(text: string, file: string, { uniqueKeys = false } = {}): SourceDocument[] {
  const documents: SourceDocument[] = [];
  let linesBefore = 0;
  for (const part of partsOf(text.replace(/\r\n?/g, '\n'))) {
    const [lineCounter, firstLine] = [new LineCounter(), linesBefore];
    const placeOf = (offset: number): Place => {
      const { line, col } = lineCounter.linePos(offset);
      return { file, line: firstLine + line, column: col };
    };
    const fail = (offset: number, message: string): Error => {
      const { line, column } = placeOf(offset);
      return new Error(`${file}:${line}:${column} not valid YAML: ${message}`);
    };
    const control = part.startsWith('{') ? -1 : part.search(CONTROL);
    const options = { schema: 'failsafe', lineCounter, uniqueKeys, prettyErrors: false, resolveKnownTags: false };
    for (const { contents, errors } of parseAllDocuments(part, options)) {
      if (errors[0]) throw fail(errors[0].pos[0], errors[0].message.replace(/: .*/s, ''));
      const reader = new Reader();
      try {
        const value = reader.read(contents);
        if (contents && value !== null) documents.push({ value, locate: (path) => placeOf(offsetOf(contents, path)) });
      } catch (error) {
        throw fail(reader.node?.range?.[0] ?? 0, (error as Error).message);
      }
    }
    if (control >= 0) throw fail(control, 'a control character: remove it, or escape it in double quotes');
    linesBefore += lineCounter.lineStarts.length - 1;
  }
  return documents;
}

/** One document, which kubectl reads back to the same value. */
export function toYaml(value: object): string {
  const document = new Document(value, { version: '1.1', aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_key, node) {
      const text = node.value;
      if (typeof text !== 'string') return;
      if (text.search(NEEDS_ESCAPE) >= 0 || NOT_FINITE.test(text) || plainValue(text) !== text)
        node.type = 'QUOTE_DOUBLE';
    },
  });
  return escapeForYaml(document.toString({ lineWidth: 0 }));
}
