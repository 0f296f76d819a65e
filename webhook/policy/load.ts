// Reads a policy file. Any fault in it is an error that names its line.

import { readFile } from 'node:fs/promises';
import { isRecord } from '../../kube/json.ts';
import { isLabel } from '../../kube/names.ts';
import { decodeText, parseDocuments, type SourceDocument } from '../../kube/yaml.ts';
import { fieldOf, type Path, unknownField } from '../../notebook/findings.ts';
import { Compiler, ExpressionError } from './expression.ts';
import { Policy, type Rule } from './policy.ts';

const isText = (value: unknown): value is string => typeof value === 'string' && value.trim() !== '';
const isNamespaces = (value: unknown): boolean =>
  Array.isArray(value) && value.length > 0 && value.every((name) => isText(name) && isLabel(name));

const RULE_FIELDS: Record<string, [isValid: (value: unknown) => boolean, wanted: string]> = {
  name: [(value) => isText(value) && /^[\w.-]+$/.test(value), 'one word, such as require-auth'],
  expression: [isText, 'a CEL expression that is true for the notebooks to allow'],
  message: [isText, 'the text that tells the user what to change'],
  action: [(value) => value === 'deny' || value === 'warn', 'deny or warn'],
  field: [(value) => isText(value) && /^\w+(\.\w+)*$/.test(value), 'a path such as spec.image'],
  namespaces: [isNamespaces, 'a list of namespaces, or left out for all of them'],
};

interface WrittenRule extends Partial<Pick<Rule, 'name' | 'action' | 'namespaces'>> {
  expression: string;
  message: string;
  field?: string;
}

function fault(document: SourceDocument, path: Path, message: string): Error {
  const { file, line, column } = document.locate(path);
  return new Error(`${file}:${line}:${column} ${fieldOf(path)}: ${message}`);
}

function writtenRule(rule: unknown, fail: (message: string, ...path: Path) => Error): WrittenRule {
  if (!isRecord(rule)) throw fail('must be a map with expression and message');
  const known = Object.keys(RULE_FIELDS);
  for (const key of Object.keys(rule)) if (!known.includes(key)) throw fail(unknownField(key, known), key);
  for (const [key, [isValid, wanted]] of Object.entries(RULE_FIELDS)) {
    const isNeeded = key in rule || key === 'expression' || key === 'message';
    if (isNeeded && !isValid(rule[key])) throw fail(`must be ${wanted}`, key);
  }
  return rule as unknown as WrittenRule;
}

function writtenRules(document: SourceDocument): unknown[] {
  const { value } = document;
  const unknown = Object.keys(isRecord(value) ? value : {}).find((key) => key !== 'rules');
  if (unknown !== undefined) throw fault(document, [unknown], unknownField(unknown, ['rules']));
  if (!isRecord(value) || !Array.isArray(value.rules)) throw fault(document, ['rules'], 'must be a list of rules');
  return value.rules;
}

export async function parsePolicy(text: string, file: string): Promise<Policy> {
  const documents = parseDocuments(text, file, { uniqueKeys: true });
  // An editor empties a file before it writes it, and that must not switch the policy off.
  if (documents.length === 0) throw new Error(`${file}:1:1 the file is empty: write "rules: []" for no rules`);
  const compiler = new Compiler();
  const rules: Rule[] = [];
  for (const document of documents) {
    for (const [index, written] of writtenRules(document).entries()) {
      const fail = (message: string, ...path: Path): Error => fault(document, ['rules', index, ...path], message);
      const { name, expression, message, action = 'deny', field = 'spec', namespaces } = writtenRule(written, fail);
      const compiled = await compiler.compile(expression).catch((error: unknown) => {
        throw error instanceof ExpressionError ? fail(error.message, 'expression') : error;
      });
      rules.push({
        name: name ?? `rule ${rules.length + 1}`,
        expression: compiled,
        message: message.trim().replace(/\s+/g, ' '),
        action,
        path: field.split('.'),
        namespaces,
      });
    }
  }
  return new Policy(rules);
}

export async function readPolicyText(file: string): Promise<string> {
  return decodeText(await readFile(file));
}
