// `npm run build` compiles envelope.js from the schema.
import type { ValidateFunction } from 'ajv';

export const validate: ValidateFunction;
