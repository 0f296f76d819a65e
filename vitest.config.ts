import { defineConfig } from 'vitest/config';

const suite = (name: string, testTimeout: number, globalSetup: string[] = []) => ({
  test: { name, include: [`test/${name}/**/*.test.ts`], testTimeout, hookTimeout: 2 * testTimeout, globalSetup },
});

export default defineConfig({
  test: {
    // Each integration file starts a control plane of its own, which keeps a core busy.
    maxWorkers: 2,
    projects: [
      suite('unit', 30_000),
      suite('integration', 90_000, ['test/support/fetch-binaries.ts']),
      suite('package', 240_000, ['test/support/fetch-binaries.ts']),
      suite('e2e', 240_000),
      suite('soak', 1_200_000),
    ],
  },
});
