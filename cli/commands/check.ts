import { parseArgs } from 'node:util';
import type { Policy } from '../../webhook/policy/policy.ts';
import { findNotebooks } from '../manifests/find.ts';
import { type Context, formatFinding, type Judgement, judge, storedNotebooks } from '../manifests/judge.ts';
import { notebookSettings } from '../settings.ts';

export const usage = `Usage: marimo-serverless check [OPTIONS] FILE...

Gives the webhook's verdict on notebooks, with no cluster. FILE is YAML or JSON, a folder, or - for standard input.
Exits with 0 if all are allowed, 1 if one is denied, and 2 if the input is unusable.

  --old FILE            Check an update of the notebooks in this file, matched by name
  --policy FILE         Apply these CEL rules too
  -n, --namespace NAME  The namespace of notebooks that name none (default: default)
  --as USER             The user that policies see
  --as-group GROUP      One of that user's groups. May be repeated.
  -o, --output FORMAT   text (default) or json`;

const OPTIONS = {
  old: { type: 'string' },
  policy: { type: 'string' },
  namespace: { type: 'string', short: 'n' },
  as: { type: 'string', default: '' },
  'as-group': { type: 'string', multiple: true },
  output: { type: 'string', short: 'o', default: 'text' },
} as const;

async function loadPolicy(file: string): Promise<Policy> {
  const { parsePolicy, readPolicyText } = await import('../../webhook/policy/load.ts');
  return parsePolicy(await readPolicyText(file), file);
}

function printText(judgements: Judgement[], denied: number): void {
  const lines = judgements.flatMap(({ findings }) => findings.map(formatFinding));
  if (lines.length > 0) console.log(lines.join('\n'));
  console.error(`${judgements.length - denied} allowed, ${denied} denied`);
}

function printJson(judgements: Judgement[], denied: number): void {
  const notebooks = judgements.map(({ file, notebook, allowed, findings }) => {
    const { name, namespace } = notebook?.metadata ?? {};
    return { file, name, namespace, allowed, findings };
  });
  console.log(JSON.stringify({ allowed: denied === 0, notebooks }, null, 2));
}

export async function run(args: string[]): Promise<number> {
  const { values, positionals } = parseArgs({ args, options: OPTIONS, allowPositionals: true });
  const { old, policy, namespace, output } = values;
  if (output !== 'text' && output !== 'json') throw new Error(`-o must be text or json, not ${JSON.stringify(output)}`);
  const context: Context = {
    settings: notebookSettings(),
    policy: policy === undefined ? undefined : await loadPolicy(policy),
    stored: old === undefined ? undefined : storedNotebooks(await findNotebooks([old])),
    namespace,
    userInfo: { username: values.as, groups: [...(values['as-group'] ?? []), 'system:authenticated'] },
  };

  const judgements = (await findNotebooks(positionals)).map((manifest) => judge(manifest, context));
  const denied = judgements.filter(({ allowed }) => !allowed).length;
  if (old !== undefined && denied === 0 && !judgements.some(({ isUpdate }) => isUpdate)) {
    throw new Error(`--old: no notebook in ${old} has the name and namespace of one that is checked`);
  }
  (output === 'json' ? printJson : printText)(judgements, denied);
  return denied === 0 ? 0 : 1;
}
