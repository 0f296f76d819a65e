import { mkdirSync, writeFileSync } from 'node:fs';
import { stringify } from 'yaml';
import { command, launch, medians, report, timed } from './measure.ts';
import { notebook } from './notebooks.ts';

const timeOf = (commandLine) => () =>
  timed(async () => {
    const [code] = await launch(commandLine).exited;
    if (code !== 0) throw new Error(`${commandLine.join(' ')} exited with ${code}`);
  });

export async function check(cluster) {
  const folder = `${cluster.folder}/manifests`;
  mkdirSync(folder);
  for (let index = 0; index < 1000; index++)
    writeFileSync(`${folder}/${index}.yaml`, stringify(notebook(`nb-${index}`, 'bench')));
  const [ours, floor] = await medians(
    15,
    timeOf(command('check', `${folder}/0.yaml`)),
    timeOf([process.execPath, '-e', '0']),
  );
  report('`check` on one file (floor: `node -e 0`)', 'ms', { ours, floor }, [
    'at most 3× the floor',
    ours <= 3 * floor,
  ]);
  const [many] = await medians(5, timeOf(command('check', folder)));
  report('`check` on 1,000 files', 'ms', { ours: many }, ['under 2 s', many < 2000]);
}
