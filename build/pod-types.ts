// Rewrites kube/pod-types.json: kubectl get --raw /openapi/v3/api/v1 | npx tsx build/pod-types.ts
import { writeFileSync } from 'node:fs';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';

interface Schema {
  $ref?: string;
  allOf?: Schema[];
  type?: string;
  items?: Schema;
  additionalProperties?: Schema;
  properties?: Record<string, Schema>;
  'x-kubernetes-patch-merge-key'?: string;
  'x-kubernetes-patch-strategy'?: string;
}

interface OpenApi {
  components: { schemas: Record<string, Schema> };
}

const SCALARS: Record<string, string> = { Quantity: 'quantity', IntOrString: 'int-or-string', Time: 'string' };

/** PodSpec and every type that it reaches, in the notation that kube/pod-types.ts reads. */
export function podTypeTable({ components: { schemas } }: OpenApi): Record<string, Record<string, string>> {
  const table: Record<string, Record<string, string>> = {};
  const named = (id: string): string => {
    const name = id.slice(id.lastIndexOf('.') + 1);
    if (SCALARS[name] || table[name]) return SCALARS[name] ?? name;
    const fields: Record<string, string> = {};
    table[name] = fields;
    for (const [field, schema] of Object.entries(schemas[id]?.properties ?? {})) fields[field] = notation(schema);
    return name;
  };
  const notation = (schema: Schema): string => {
    const reference = (schema.allOf?.[0] ?? schema).$ref;
    if (reference) return named(reference.slice(reference.lastIndexOf('/') + 1));
    if (schema.additionalProperties) return `{}${notation(schema.additionalProperties)}`;
    if (!schema.items) return String(schema.type);
    const merges = schema['x-kubernetes-patch-strategy']?.includes('merge');
    return `[${(merges && schema['x-kubernetes-patch-merge-key']) || ''}]${notation(schema.items)}`;
  };
  named('io.k8s.api.core.v1.PodSpec');
  return table;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const table = podTypeTable((await json(process.stdin)) as OpenApi);
  const lines = Object.entries(table).map(([name, fields]) => `"${name}":${JSON.stringify(fields)}`);
  writeFileSync(new URL('../kube/pod-types.json', import.meta.url), `{\n${lines.join(',\n')}\n}\n`);
}
