// CEL as Kubernetes extends it with quantities, and JSON as CEL values.
import { Environment } from '@marcbachmann/cel-js';
import { NANOS_PER_UNIT, type Nanos, parseQuantity, tryQuantity } from './quantity.ts';

class Quantity {
  readonly #nanos: Nanos;

  constructor(nanos: Nanos) {
    this.#nanos = nanos;
  }

  static nanos(amount: Quantity | bigint): Nanos {
    return typeof amount === 'bigint' ? amount * NANOS_PER_UNIT : amount.#nanos;
  }
}

const nanos = (amount: Quantity | bigint): Nanos => Quantity.nanos(amount);
const sign = (value: bigint): bigint => (value > 0n ? 1n : value < 0n ? -1n : 0n);

const FUNCTIONS: Record<string, (...args: never[]) => unknown> = {
  'quantity(string): Quantity': (text: string) => new Quantity(parseQuantity(text)),
  'isQuantity(string): bool': (text: string) => tryQuantity(text) !== undefined,
  'Quantity.compareTo(Quantity): int': (a: Quantity, b: Quantity) => sign(nanos(a) - nanos(b)),
  'Quantity.isGreaterThan(Quantity): bool': (a: Quantity, b: Quantity) => nanos(a) > nanos(b),
  'Quantity.isLessThan(Quantity): bool': (a: Quantity, b: Quantity) => nanos(a) < nanos(b),
  'Quantity.asApproximateFloat(): double': (a: Quantity) => Number(nanos(a)) / Number(NANOS_PER_UNIT),
};
for (const type of ['Quantity', 'int']) {
  FUNCTIONS[`Quantity.add(${type}): Quantity`] = (a: Quantity, b: Quantity) => new Quantity(nanos(a) + nanos(b));
  FUNCTIONS[`Quantity.sub(${type}): Quantity`] = (a: Quantity, b: Quantity) => new Quantity(nanos(a) - nanos(b));
}

export function registerFunctions(environment: Environment, functions: typeof FUNCTIONS): Environment {
  for (const [signature, handler] of Object.entries(functions)) {
    environment.registerFunction({ signature, handler, async: false });
  }
  return environment;
}

/** Every variable is dynamically typed, as in an admission policy. */
export function celEnvironment(...variables: string[]): Environment {
  const environment = new Environment({ enableOptionalTypes: true })
    .registerType('Quantity', Quantity)
    .registerOperator('Quantity == Quantity', (a: Quantity, b: Quantity) => nanos(a) === nanos(b));
  for (const name of variables) environment.registerVariable(name, 'dyn');
  return registerFunctions(environment, FUNCTIONS);
}

const MAX_DEPTH = 64;

/** Objects become Maps, so that a key such as `constructor` is only a key. A null member counts as absent. */
export function toCel(json: unknown, depth = 0): unknown {
  if (typeof json === 'number') return Number.isInteger(json) ? BigInt(json) : json;
  if (typeof json !== 'object' || json === null) return json ?? null;
  if (depth > MAX_DEPTH) return null;
  if (Array.isArray(json)) return json.map((item) => toCel(item, depth + 1));
  const map = new Map<string, unknown>();
  for (const key in json) {
    const member = (json as Record<string, unknown>)[key];
    if (member != null) map.set(key, toCel(member, depth + 1));
  }
  return map;
}
