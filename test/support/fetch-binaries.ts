import { findBinaries } from '../../sandbox/binaries.ts';

/** Fills the cache once, before the test files race for it. */
export async function setup(): Promise<void> {
  await findBinaries({ report: console.log });
}
