// Decisions that need a clock or a state which is awkward to reach on an API server.
import { expect, test } from 'vitest';
import { outlook, plan } from '../../functions/plan.ts';
import { withoutSecrets } from '../../functions/redact.ts';
import { CHILDREN, notebookKind } from '../../functions/views.ts';
import { desiredClaim, desiredService } from '../../notebook/children.ts';
import { TEMPLATE_ANNOTATION } from '../../notebook/names.ts';
import { desiredPod } from '../../notebook/pod.ts';
import { DEFAULT_SETTINGS } from '../../notebook/settings.ts';

const NOW = Date.parse('2026-01-01T00:00:00Z');
const view = ({ spec = {}, status, generation = 1 } = {}) =>
  notebookKind(DEFAULT_SETTINGS).view({
    metadata: { name: 'nb', namespace: 'ns', uid: 'nb-uid', generation },
    spec: { image: 'marimo', port: 2718, mode: 'edit', ...spec },
    status,
  });
const steps = (notebook, children, now = NOW, settings = DEFAULT_SETTINGS) => plan(notebook, children, settings, now);
const names = (planned) => planned.map(({ action, kind }) => `${action} ${kind ?? ''}`.trim());

function childrenOf(notebook, changePod = (_pod) => {}) {
  const pod = desiredPod(notebook, DEFAULT_SETTINGS);
  pod.metadata.uid = 'pod-uid';
  changePod(pod);
  const claim = desiredClaim(notebook);
  return {
    Pod: CHILDREN.Pod.view(pod),
    Service: CHILDREN.Service.view(desiredService(notebook)),
    PersistentVolumeClaim: claim && CHILDREN.PersistentVolumeClaim.view(claim),
  };
}

test('a create takes three rounds', () => {
  const notebook = view({ spec: { storage: { size: '1Gi' }, content: '# a' } });
  const children = {};
  const rounds = [1, 2, 3].map(() => {
    const round = steps(notebook, children);
    for (const { kind, object } of round) if (object) children[kind] = CHILDREN[kind].view(object);
    return names(round);
  });
  expect(rounds).toEqual([
    ['create PersistentVolumeClaim', 'create ConfigMap', 'create Service'],
    ['create Pod'],
    ['status'],
  ]);
});

test('a failed step is left out until its time, or a new generation', () => {
  const retryAt = new Date(NOW + 1000).toISOString();
  const failed = {
    step: 'create Service',
    reason: 'Refused',
    message: 'no',
    transient: false,
    generation: 1,
    attempts: 1,
    retryAt,
  };
  const [{ status }] = steps(view({ status: { failedSteps: [failed] } }), {});
  expect(steps(view({ status }), {})).toEqual([]);
  expect(outlook(view({ status }), NOW).dueAt).toBe(NOW + 1000);
  expect(names(steps(view({ status }), {}, NOW + 1000))).toEqual(['create Service']);
  expect(names(steps(view({ status, generation: 2 }), {}))).toEqual(['create Service']);
});

test('an upgrade, or new settings, restart nothing and show RestartPending for an older template only', () => {
  const settings = { ...DEFAULT_SETTINGS, notebookUid: 2000, initImage: 'other' };
  const pending = (template) => {
    const children = childrenOf(view(), (pod) => (pod.metadata.annotations[TEMPLATE_ANNOTATION] = template));
    const planned = steps(view(), children, NOW, settings);
    expect(names(planned)).toEqual(['status']);
    return planned[0].status.conditions[1].reason;
  };
  expect([pending('0'), pending('999')]).toEqual(['TemplateOutdated', 'UpToDate']);
});

test('a current Pod that another webhook made look open is not replaced for ever', () => {
  const children = childrenOf(view(), (pod) => (pod.spec.containers[0].command = ['/agent/wrapper']));
  expect(children.Pod.isOpen).toBe(true);
  expect(names(steps(view(), children))).toEqual(['status']);
});

test('the wait for an ended Pod is bounded, and starts afresh after a Pod that lasted', () => {
  const children = childrenOf(view(), (pod) => (pod.status = { phase: 'Failed' }));
  const wait = (sinceLast) => {
    const endedPod = { uid: 'earlier', count: 40, replaceAt: new Date(NOW - sinceLast).toISOString() };
    const [{ status }] = steps(
      view({ status: { conditions: [{ type: 'Ready', observedGeneration: 1 }], endedPod } }),
      children,
    );
    return outlook(view({ status }), NOW).dueAt - NOW;
  };
  expect([wait(5000), wait(3_600_000)]).toEqual([300_000, 1000]);
});

test('an unbound volume is named, and is no failure', () => {
  const notebook = view({ spec: { storage: { size: '1Gi' } } });
  const message = '0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims.';
  const conditions = [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message }];
  const [{ status, notices }] = steps(
    notebook,
    childrenOf(notebook, (pod) => (pod.status = { conditions })),
  );
  expect([status.phase, status.conditions[0].reason, notices]).toEqual(['Pending', 'VolumeUnbound', []]);
});

test.each([
  [{ env: [{ name: 'A', value: 'one\ntwo "lines"' }] }, 'bad: "one\\ntwo \\"lines\\""', 'bad: "one\\n[hidden]"'],
  [
    { source: 'https://user:p4ss@host/repo' },
    'at https://user:p4ss@host, or p4ss',
    'at https://[hidden]@host, or [hidden]',
  ],
  [{ podOverrides: { containers: [{ args: ['--key=abc'] }] } }, 'no --key=abc', 'no [hidden]'],
  [{ env: [{ name: 'A', value: 'p&ss<word>' }] }, 'bad "p\\u0026ss\\u003cword\\u003e"', 'bad "[hidden]"'],
  [{ env: [{ name: 'A', value: 'k'.repeat(40) }] }, `bad: ${'k'.repeat(35)}...`, 'bad: [hidden]'],
  [{ env: [{ name: 'A', value: 'true' }] }, 'runAsNonRoot != true', 'runAsNonRoot != true'],
])('what others quote of %j is hidden', (spec, message, expected) => {
  expect(withoutSecrets(message, spec)).toBe(expected);
});

test.each([{ password: null }, { pasword: {} }])('an open Pod goes when auth becomes %j, which is not open', (auth) => {
  expect(names(steps(view({ spec: { auth } }), childrenOf(view({ spec: { auth: {} } }))))).toEqual(['delete Pod']);
});

test('an open Pod goes even while its notebook is being deleted', () => {
  const notebook = view();
  notebook.metadata.deletionTimestamp = 'now';
  expect(names(steps(notebook, childrenOf(view({ spec: { auth: {} } }))))).toEqual(['delete Pod']);
  expect(steps(notebook, childrenOf(view()))).toEqual([]);
});

test('a Pod gets its labels back before it is deleted, so that a watch sees it go', () => {
  const children = childrenOf(view(), (pod) => (pod.metadata.labels = {}));
  expect(names(steps(view({ spec: { suspend: true } }), children))).toEqual(['patch Pod']);
});

const waitingOn = (step) => {
  const retryAt = new Date(NOW + 60_000).toISOString();
  return {
    failedSteps: [{ step, reason: 'Refused', message: 'no', transient: false, generation: 1, attempts: 1, retryAt }],
  };
};

test('no dry run is due while the step after it has to wait', () => {
  const [spec, children] = [{ mode: 'run' }, childrenOf(view())];
  const [{ status }] = steps(view({ spec, status: waitingOn('delete Pod') }), children);
  expect(steps(view({ spec, status }), children)).toEqual([]);
  expect(names(steps(view({ spec, status }), children, NOW + 60_000))).toEqual(['dry-run Pod']);
});

test('an ended Pod is replaced on time while the volume cannot be released', () => {
  const spec = { storage: { size: '1Gi' } };
  const children = childrenOf(
    view({ spec: { ...spec, volumeRetention: 'Delete' } }),
    (pod) => (pod.status = { phase: 'Failed' }),
  );
  const [{ status }] = steps(view({ spec, status: waitingOn('patch PersistentVolumeClaim') }), children);
  expect(steps(view({ spec, status }), children, NOW + 500)).toEqual([]);
  expect(names(steps(view({ spec, status }), children, NOW + 1000))).toEqual(['delete Pod']);
});

test('a failure that clears within the run that recorded it leaves nothing behind', () => {
  const status = waitingOn('create Service');
  const leftAfter = (writtenStatus) =>
    plan(view({ status }), childrenOf(view()), DEFAULT_SETTINGS, NOW, { failed: [], writtenStatus })[0].status
      .failedSteps;
  expect([leftAfter(status), leftAfter({})]).toEqual([undefined, []]);
});
