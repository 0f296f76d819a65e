// Loaded into a server under test with --import. On SIGUSR2 it prints what the process holds after a full collection.
import { readdirSync, readlinkSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

setFlagsFromString('--expose-gc');
const collect = runInNewContext('gc');

function isSocket(descriptor) {
  try {
    return readlinkSync(`/proc/self/fd/${descriptor}`).startsWith('socket:');
  } catch {
    // The listing's own descriptor.
    return false;
  }
}

process.on('SIGUSR2', () => {
  collect();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  const sockets = readdirSync('/proc/self/fd').filter(isSocket).length;
  const timers = process.getActiveResourcesInfo().filter((type) => type === 'Timeout').length;
  console.log(JSON.stringify({ probe: { heapMiB: (heapUsed + arrayBuffers) / 2 ** 20, sockets, timers } }));
});
