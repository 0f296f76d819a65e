import { type CelRule, STATE_RULES, type StateRule, TRANSITION_RULES } from '../notebook/cel-rules.ts';
import { NOTEBOOKS } from '../notebook/names.ts';
import { NOTEBOOK_DESCRIPTION, specSchema, statusSchema } from '../notebook/schema.ts';

function validation({ field, rule, message }: CelRule): object {
  return { rule, message, fieldPath: `.${field}` };
}

/**
 * Older API servers run every rule on a status write too, and forgive nothing there. So a rule itself passes a stored
 * notebook whose fault the update does not touch.
 */
function forgiving(state: StateRule): object {
  // Comparing optionals (`self.?auth`) is shorter, but has no bound on its estimated cost.
  const isSame = (now: string, before: string): string =>
    `(has(${now}) ? has(${before}) && ${now} == ${before} : !has(${before}))`;
  const untouched = state.reads.map((field) => isSame(`self.${field}`, `oldSelf.value().${field}`)).join(' && ');
  const rule = `(${state.rule}) || oldSelf.hasValue() && ${untouched}`;
  return { ...validation({ ...state, rule }), optionalOldSelf: true };
}

const column = (name: string, jsonPath: string, type = 'string'): object => ({ name, type, jsonPath });
const READY = '.status.conditions[?(@.type=="Ready")]';

export function crd(): object {
  const { apiVersion, kind, plural } = NOTEBOOKS;
  const [group, version] = apiVersion.split('/');
  const validations = [...STATE_RULES.map(forgiving), ...TRANSITION_RULES.map(validation)];
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      names: { kind, listKind: `${kind}List`, plural, singular: 'marimo', shortNames: ['mo'] },
      scope: 'Namespaced',
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          subresources: { status: {} },
          additionalPrinterColumns: [
            column('Phase', '.status.phase'),
            column('Ready', `${READY}.status`),
            column('Reason', `${READY}.reason`),
            column('Auth', '.status.auth'),
            column('URL', '.status.url'),
            column('Age', '.metadata.creationTimestamp', 'date'),
          ],
          schema: {
            openAPIV3Schema: {
              type: 'object',
              description: NOTEBOOK_DESCRIPTION,
              properties: {
                apiVersion: { type: 'string' },
                kind: { type: 'string' },
                metadata: { type: 'object' },
                spec: { ...specSchema, 'x-kubernetes-validations': validations },
                status: statusSchema,
              },
            },
          },
        },
      ],
    },
  };
}
