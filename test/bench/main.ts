// npm run bench -- [--operator 'COMMAND LINE'] [--webhook 'COMMAND LINE'] [NAME...]
import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { check } from './check.ts';
import { knativeFunction } from './function.ts';
import { backlog, editDuringBacklog, memoryAmongOthers, oneNotebook, tenThousand } from './reconciler.ts';
import { withCluster } from './site.ts';
import { applyLatency, largeReviews, webhook } from './webhook.ts';

const onCluster = (benchmark) => (peers) =>
  withCluster((cluster, settled) => settled.then(() => benchmark(cluster, peers)));

const BENCHMARKS = {
  webhook: onCluster(webhook),
  large: onCluster(largeReviews),
  apply: onCluster(applyLatency),
  check: onCluster(check),
  backlog,
  one: oneNotebook,
  memory: memoryAmongOthers,
  edit: editDuringBacklog,
  function: knativeFunction,
  scale: tenThousand,
};

const options = { operator: { type: 'string' }, webhook: { type: 'string' } };
const { values: peers, positionals } = parseArgs({ options, allowPositionals: true });
const unknown = positionals.find((name) => !Object.hasOwn(BENCHMARKS, name));
if (unknown) throw new Error(`no benchmark "${unknown}": use ${Object.keys(BENCHMARKS).join(', ')}`);

console.log(`Node ${process.version}, ${cpus().length} cores of ${cpus()[0].model}\n`);
console.log('| Work | Ours | Floor | Peer | Target | |\n|---|---|---|---|---|---|');
for (const name of positionals.length > 0 ? positionals : Object.keys(BENCHMARKS)) await BENCHMARKS[name](peers);
process.exit(0);
