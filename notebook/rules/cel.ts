// Evaluates the rules that the CRD carries too.
import { celEnvironment, toCel } from '../../kube/cel.ts';
import { type CelRule, STATE_RULES, TRANSITION_RULES } from '../cel-rules.ts';
import type { Report } from '../findings.ts';
import type { NotebookSpec } from '../schema.ts';

const environment = celEnvironment('self', 'oldSelf');

function compile(rules: CelRule[]): (variables: object, report: Report) => void {
  const compiled = rules.map((rule) => ({ ...rule, holds: environment.parse(rule.rule) }));
  return (variables, report) => {
    for (const { holds, message, field } of compiled) if (!holds(variables)) report(message, ...field.split('.'));
  };
}

const checkState = compile(STATE_RULES);
const checkTransition = compile(TRANSITION_RULES);
const READ_FIELDS = [...new Set(STATE_RULES.flatMap(({ reads }) => reads))];

function celSpec(spec: NotebookSpec): Map<string, unknown> {
  const map = new Map<string, unknown>();
  for (const field of READ_FIELDS) if (spec[field] != null) map.set(field, toCel(spec[field]));
  return map;
}

export function checkStateRules(spec: NotebookSpec, report: Report): void {
  checkState({ self: celSpec(spec) }, report);
}

export function checkTransitionRules(spec: NotebookSpec, oldSpec: NotebookSpec, report: Report): void {
  checkTransition({ self: celSpec(spec), oldSelf: celSpec(oldSpec) }, report);
}
