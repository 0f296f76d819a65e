import { writeFile } from 'node:fs/promises';
import { Ajv } from 'ajv';
import standaloneCode from 'ajv/dist/standalone/index.js';
import { validatorSchemas } from './json-schema.ts';

/** Compiled here, since ajv's compiler would double the time that a command takes to start. */
export async function buildValidators(): Promise<void> {
  for (const [name, schema] of Object.entries(validatorSchemas())) {
    const ajv = new Ajv({
      code: { source: true, esm: true },
      allErrors: true,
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
      standaloneCode(ajv, ajv.compile({ ...schema, default: undefined })),
    );
  }
}
