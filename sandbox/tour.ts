// What the sandbox shows once it is up. Every line of output is kubectl's own, and a step that goes wrong throws.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PODS } from '../kube/resources.ts';
import type { ControlPlane } from './control-plane.ts';
import type { Report } from './download.ts';

const DEMO = { namespace: 'default', name: 'demo' };
const NOTEBOOK = `apiVersion: marimo.io/v1alpha1
kind: MarimoNotebook
metadata:
  name: demo
spec:
  storage:
    size: 1Gi
  content: |
    import marimo

    app = marimo.App()


    @app.cell
    def _():
        6 * 7
        return
`;

/** As a shell would need it, so that a printed command can be pasted. */
export const shellWord = (word: string): string =>
  /^[\w./,:=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

export async function tour(plane: ControlPlane, say: Report): Promise<void> {
  const show = async (args: string[], expected: 'succeeds' | 'is refused' = 'succeeds'): Promise<void> => {
    const { code, stdout, stderr } = await plane.kubectl(args);
    say(`\n  $ kubectl ${args.map(shellWord).join(' ')}\n${(stderr + stdout).trimEnd().replace(/^(?=.)/gm, '  ')}`);
    if ((code === 0) !== (expected === 'succeeds')) throw new Error(`the tour expected that this command ${expected}`);
  };
  const patch = (spec: object): string[] => [
    'patch',
    'marimo',
    DEMO.name,
    '--type=merge',
    '-p',
    JSON.stringify({ spec }),
  ];
  const podOtherThan = async (old?: string): Promise<string | undefined> => {
    let uid: string | undefined;
    await plane.waitUntil("showing the notebook's Pod", async () => {
      uid = (await plane.client.get(PODS, DEMO))?.metadata.uid;
      return uid !== undefined && uid !== old;
    });
    return uid;
  };

  say('\n1. A notebook gets a Pod, a Service, a volume claim and a ConfigMap.');
  const file = join(plane.folder, 'demo.yaml');
  writeFileSync(file, NOTEBOOK);
  await show(['apply', '-f', file]);
  const first = await podOtherThan();
  await show(['get', 'pods,services,pvc,configmaps', '-l', `app.kubernetes.io/instance=${DEMO.name}`]);

  say('\n2. An edit says what it will do, and the Pod is replaced.');
  await show(patch({ env: [{ name: 'GREETING', value: 'hello' }] }));
  say(`\n  The Pod's UID was ${first}, and is now ${await podOtherThan(first)}.`);

  say('\n3. A change of storage is refused.');
  await show(patch({ storage: { size: '5Gi' } }), 'is refused');
}
