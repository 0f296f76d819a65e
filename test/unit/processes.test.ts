import { expect, test } from 'vitest';
import { freePort } from '../../sandbox/processes.ts';

test('no port is given twice', async () => {
  const ports = await Promise.all(Array.from({ length: 500 }, freePort));
  expect(new Set(ports).size).toBe(500);
});
