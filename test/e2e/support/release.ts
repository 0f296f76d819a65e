// The project's own image and chart, on the one-node cluster.
import { expect } from 'vitest';
import { KubeClient } from '../../../kube/client.ts';
import { RELEASE } from '../../../sandbox/installation.ts';
import { Subject } from '../../support/subject.ts';
import { succeed } from '../../support/tools.ts';
import { eventually, IMAGE, kubectl } from './cluster.ts';

export const OWN_IMAGE = 'localhost/marimo-serverless:test';

export const inRelease = (...args: string[]) => kubectl(['--namespace', RELEASE, ...args]);

export class Release {
  readonly client = KubeClient.connect(process.env, 'e2e');
  readonly team = 'e2e-install';

  async prepare(): Promise<void> {
    await succeed('test/e2e/support/build-image', [OWN_IMAGE]);
    for (const name of [RELEASE, this.team]) {
      await kubectl(['create', 'namespace', name]);
      await kubectl(['label', 'namespace', name, 'pod-security.kubernetes.io/enforce=restricted']);
    }
  }

  /** As docs/install.md has it. */
  async upgrade(values: object = {}, chart = 'manifests/chart', more: string[] = []): Promise<void> {
    const flags = [
      '--install',
      '--namespace',
      RELEASE,
      '--take-ownership',
      '--force-conflicts',
      '--values',
      '-',
      ...more,
    ];
    await succeed('helm', ['upgrade', RELEASE, chart, ...flags], JSON.stringify({ image: OWN_IMAGE, ...values }));
    await this.rolledOut();
  }

  /** Until every Deployment is ready, and its old Pods are gone. */
  async rolledOut(): Promise<void> {
    await inRelease('rollout', 'status', 'deployment', '--timeout=150s');
    await eventually(async () => expect(await inRelease('get', 'pods')).not.toMatch(/Terminating|Completed|Error/));
  }

  notebook(name: string): Subject {
    return new Subject(this.client, this.team, name);
  }

  /** A Service's route comes a moment after its Pods are ready, so this tries until the webhook answers. */
  async create(name: string, spec: object = {}): Promise<Subject> {
    await eventually(() => this.notebook(name).create({ image: IMAGE, content: '', ...spec }));
    return this.notebook(name);
  }

  async remove(): Promise<void> {
    await succeed('helm', ['uninstall', RELEASE, '--namespace', RELEASE, '--ignore-not-found']);
    await kubectl(['delete', '-f', 'manifests/install.yaml', '--ignore-not-found', '--timeout=150s']);
    await kubectl(['delete', 'namespace', this.team, '--ignore-not-found', '--timeout=150s']);
    this.client.close();
  }
}
