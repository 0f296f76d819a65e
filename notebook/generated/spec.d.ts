// `npm run build` compiles spec.js from the schema.
import type { ValidateFunction } from 'ajv';

export const validate: ValidateFunction;
