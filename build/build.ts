import { bundle } from './bundle.ts';
import { buildValidators } from './validators.ts';

await buildValidators();
await bundle();
