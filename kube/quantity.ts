/** An exact amount in units of 10^-9, the finest that Kubernetes keeps. */
export type Nanos = bigint;

export class QuantityError extends Error {}

export const NANOS_PER_UNIT = 10n ** 9n;

const GRAMMAR = /^([+-]?)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d+))?$/;
const DECIMAL_EXPONENTS: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
/** Kubernetes caps an amount with a binary suffix here. */
const MAX_BINARY = (2n ** 63n - 1n) * NANOS_PER_UNIT;
/** Far beyond any real amount. They keep the arithmetic cheap. */
const MAX_LENGTH = 64;
const MAX_EXPONENT = 100;

/** The amount, rounded away from zero as Kubernetes does, or undefined if this is not a quantity. */
export function tryQuantity(quantity: unknown): Nanos | undefined {
  if (typeof quantity !== 'string' && typeof quantity !== 'number') return undefined;
  const text = String(quantity);
  const match = text.length <= MAX_LENGTH ? GRAMMAR.exec(text) : null;
  if (!match) return undefined;

  const [, sign, whole = '', fraction = '', binary, decimal, written] = match;
  const exponent = DECIMAL_EXPONENTS[decimal ?? ''] ?? Number(written ?? 0);
  if (Math.abs(exponent) > MAX_EXPONENT) return undefined;
  // Kubernetes reads a suffix with no digits as zero, but only on the path that it has for small amounts.
  if (whole + fraction === '') return text === '' || exponent < -9 || binary === 'P' || binary === 'E' ? undefined : 0n;

  const digits = BigInt(whole + fraction) << BigInt(binary ? 10 * ('KMGTPE'.indexOf(binary) + 1) : 0);
  const shift = exponent + 9 - fraction.length;
  const scale = 10n ** BigInt(Math.abs(shift));
  const rounded = shift >= 0 ? digits * scale : (digits + scale - 1n) / scale;
  const nanos = binary && rounded > MAX_BINARY ? MAX_BINARY : rounded;
  return sign === '-' ? -nanos : nanos;
}

export function parseQuantity(quantity: unknown): Nanos {
  const nanos = tryQuantity(quantity);
  if (nanos === undefined) throw new QuantityError('not a quantity such as 500m, 2 or 10Gi');
  return nanos;
}
