import { parseArgs } from 'node:util';
import { toYaml } from '../../kube/yaml.ts';
import { desiredClaim, desiredConfigMap, desiredService } from '../../notebook/children.ts';
import { desiredPod } from '../../notebook/pod.ts';
import type { Notebook } from '../../notebook/schema.ts';
import type { Settings } from '../../notebook/settings.ts';
import { findNotebooks } from '../manifests/find.ts';
import { formatFinding, judge } from '../manifests/judge.ts';
import { notebookSettings } from '../settings.ts';

export const usage = `Usage: marimo-serverless render FILE...

Prints the PVC, ConfigMap, Service and Pod of notebooks as YAML. FILE is YAML or JSON, a folder, or - for standard
input. Findings go to standard error. If a notebook is denied, nothing is printed and the exit code is 1.`;

function childrenOf(notebook: Notebook, settings: Settings): object[] {
  const pod = notebook.spec.suspend ? undefined : desiredPod(notebook, settings);
  const children = [desiredClaim(notebook), desiredConfigMap(notebook), desiredService(notebook), pod];
  return children.filter((child) => child !== undefined);
}

export async function run(args: string[]): Promise<number> {
  const { positionals } = parseArgs({ args, allowPositionals: true });
  const settings = notebookSettings();
  const judgements = (await findNotebooks(positionals)).map((manifest) => judge(manifest, { settings }));
  for (const finding of judgements.flatMap(({ findings }) => findings)) console.error(formatFinding(finding));
  if (judgements.some(({ allowed }) => !allowed)) return 1;

  const children = judgements.flatMap(({ notebook }) => (notebook ? childrenOf(notebook, settings) : []));
  const documents = children.map(toYaml).join('---\n');
  console.log(documents.slice(0, -1));
  return 0;
}
