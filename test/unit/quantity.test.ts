import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseQuantity, QuantityError } from '../../kube/quantity.ts';

test.each([
  ['1Gi', 2n ** 30n * 10n ** 9n],
  ['1.5k', 1500n * 10n ** 9n],
  ['-0.1n', -1n],
  ['9007199254740993', 9007199254740993n * 10n ** 9n],
  [0.5, 500_000_000n],
])('%s is exact', (quantity, nanos) => expect(parseQuantity(quantity)).toBe(nanos));

test('any input gives an amount or a QuantityError', () => {
  const nearly = fc.stringMatching(/^[-+]?[0-9.]{0,70}([eE][-+]?[0-9]{1,12}|[numkKMGTPE]i?)?$/);
  const outcome = (input) => {
    try {
      return typeof parseQuantity(input);
    } catch (error) {
      return error instanceof QuantityError ? 'refused' : error;
    }
  };
  const outcomes = fc.sample(fc.oneof(nearly, fc.anything()), { seed: 1, numRuns: 3000 }).map(outcome);
  expect(new Set(outcomes)).toEqual(new Set(['bigint', 'refused']));
});
