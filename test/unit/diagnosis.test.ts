// The end-to-end suite shows each cause on a real node. These are the states that it cannot hold still.
import { expect, test } from 'vitest';
import { diagnosePod } from '../../functions/diagnosis.ts';
import { EXIT } from '../../notebook/pod-names.ts';

const spec = {
  initContainers: [{ name: 'git-clone' }, { name: 'copy-content' }],
  containers: [{ name: 'marimo', image: 'm:1' }],
};
const pod = (status) => ({ metadata: { name: 'nb' }, spec, status });
const diagnose = (name, state, lastState = {}) =>
  diagnosePod(pod({ containerStatuses: [{ name, ready: false, state, lastState }] }));

test.for([
  ['marimo', { exitCode: 1, reason: 'Error' }, 'CrashLoop'],
  ['marimo', { exitCode: 0, reason: 'Completed' }, 'CrashLoop'],
  ['marimo', { exitCode: 137, reason: 'OOMKilled' }, 'OutOfMemory'],
  ['marimo', { exitCode: 128, reason: 'StartError' }, 'ContainerCannotStart'],
  ['marimo', { exitCode: 255, reason: 'Unknown' }, 'Starting'],
  ['git-clone', { exitCode: EXIT.gitDenied }, 'CloneFailed'],
  ['git-clone', { exitCode: 0 }, 'Starting'],
  ['copy-content', { exitCode: EXIT.staleContent }, 'Starting'],
])('%s ending with %j is %s at every stage of a retry, and quotes nothing', ([name, ended, reason]) => {
  const last = { terminated: { ...ended, message: 'exec: "s3cret"' } };
  const first = diagnose(name, last);
  expect(first).toMatchObject({
    reason,
    failed: reason !== 'Starting',
    message: expect.not.stringContaining('s3cret'),
  });
  for (const state of [{ waiting: { reason: 'CrashLoopBackOff' } }, { running: {} }]) {
    expect(diagnose(name, state, last)).toEqual(first);
  }
});

test('a failed pull reads the same during its back-off', () => {
  const [first, second] = ['ErrImagePull', 'ImagePullBackOff'].map((reason) =>
    diagnose('marimo', { waiting: { reason, message: reason } }),
  );
  expect(first).toMatchObject({ reason: 'ImagePullFailed', message: expect.stringContaining('m:1') });
  expect(second).toEqual(first);
});

test.for([
  [undefined, 'Starting'],
  [{ conditions: [{ type: 'PodScheduled', status: 'False', reason: 'SchedulingGated' }] }, 'Starting'],
  [{ phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] }, undefined],
  [{ phase: 'Succeeded' }, 'PodCompleted'],
  [{ phase: 'Failed', reason: 'DeadlineExceeded' }, 'PodFailed'],
  [{ phase: 'Failed', conditions: [{ type: 'DisruptionTarget', status: 'True' }] }, 'Evicted'],
  [{ phase: 'Failed', reason: 'Evicted', conditions: [{ type: 'Ready', status: 'True' }] }, 'Evicted'],
])('status %j is %s', ([status, reason]) => expect(diagnosePod(pod(status))?.reason).toBe(reason));
