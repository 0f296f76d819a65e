import { writeFile } from 'node:fs/promises';
import { Ajv } from 'ajv';
import standaloneCode from 'ajv/dist/standalone/index.js';
import { validatorSchemas } from './json-schema.ts';

/** Each distinct object schema becomes a function of its own, which V8 compiles only if a spec has that object. */
function withSharedParts(schema: object): object {
  const names = new Map<string, string>();
  const definitions: Record<string, unknown> = {};
  const root = JSON.parse(JSON.stringify(schema), (key, node: { properties?: object; default?: unknown } | null) => {
    if (key === '' || key === 'properties' || !node?.properties || node.default) return node;
    const text = JSON.stringify(node);
    const name = names.get(text) ?? `part${names.size}`;
    names.set(text, name);
    definitions[name] = node;
    return { $ref: `#/definitions/${name}` };
  }) as object;
  return { ...root, definitions };
}

/** Compiled here, since ajv's compiler would double the time that a command takes to start. */
export async function buildValidators(): Promise<void> {
  for (const [name, schema] of Object.entries(validatorSchemas())) {
    const ajv = new Ajv({
      code: { source: true, esm: true },
      allErrors: true,
      inlineRefs: false,
      allowUnionTypes: true,
      useDefaults: true,
      verbose: true,
      messages: false,
      // Counting code points would make the validator import ajv. Fields with a length limit hold ASCII.
      unicode: false,
      logger: false,
    });
    // A default at the root has no parent to be written to.
    await writeFile(
      `notebook/generated/${name}.js`,
      standaloneCode(ajv, ajv.compile({ ...withSharedParts(schema), default: undefined })),
    );
  }
}
