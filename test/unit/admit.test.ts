import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { specProblems } from '../../notebook/problems.ts';
import { DEFAULT_SETTINGS } from '../../notebook/settings.ts';
import { notebook, STORAGE, verdict } from '../support/admission.ts';
import { CASES, mismatches } from '../support/admission-cases.ts';
import { riskySpec } from '../support/risky-specs.ts';

test.each(CASES)('$title', ({ object, oldObject, denied, warned }) => {
  const { denials, warnings } = verdict(object, oldObject);
  expect(mismatches(denials, denied)).toEqual([]);
  expect(mismatches(warnings, warned)).toEqual([]);
});

describe('an update is judged on what it changes', () => {
  const faulty = CASES.filter(({ allowed, oldObject }) => !allowed && !oldObject);

  test.each(faulty)('a stored notebook with $title can be labelled, and lose its finalizer', ({ object }) => {
    const withMetadata = (more) => ({ ...object, metadata: { ...object.metadata, ...more } });
    const deleting = { deletionTimestamp: '2026-01-01T00:00:00Z' };
    const nothing = { denials: [], warnings: [] };
    expect(verdict(withMetadata({ labels: { a: 'b' } }), object)).toEqual(nothing);
    expect(verdict(withMetadata(deleting), withMetadata({ ...deleting, finalizers: ['a/b'] }))).toEqual(nothing);
  });

  const bad = { name: 'A=' };
  const denials = (spec, old, metadata?) =>
    verdict(notebook({ storage: STORAGE, ...spec }, metadata), notebook({ storage: STORAGE, ...old }, metadata))
      .denials;

  test('a stored fault does not block an edit elsewhere, even one that moves it', () => {
    expect(denials({ env: [bad], image: 'b' }, { env: [{ name: 'B' }, bad] })).toEqual([]);
  });

  test('another fault of the same kind is new', () => {
    expect(denials({ env: [bad, bad] }, { env: [bad] })).toHaveLength(1);
    expect(denials({ env: [{ name: 'B=' }] }, { env: [bad] })).toHaveLength(1);
    expect(denials({ baseUrl: 'y' }, { baseUrl: 'x' })).toHaveLength(1);
  });

  test('deletion is no way round the rules', () => {
    const deleting = { deletionTimestamp: '2026-01-01T00:00:00Z' };
    expect(denials({ auth: {} }, {}, deleting)).toEqual([expect.stringContaining('would open')]);
    expect(denials({ baseUrl: 'x' }, {}, deleting)).toHaveLength(1);
  });

  test('a stored list that is too long is no way round them either', () => {
    const env = Array.from({ length: 1001 }, (_, index) => ({ name: `V${index}` }));
    expect(denials({ env, image: 'b' }, { env })).toEqual([]);
    expect(denials({ env, auth: {}, storage: { size: '2Gi' } }, { env })).toHaveLength(2);
  });

  test.each(['10GB', '0', '-1Gi', ''])('the stored size "%s" can be corrected, but not to another bad one', (size) => {
    expect(denials({ storage: { size: '10Gi' } }, { storage: { size } })).toEqual([]);
    expect(denials({ storage: { size: '11GB' } }, { storage: { size } })).toHaveLength(1);
  });

  test('a stored class that is no name can be corrected', () => {
    const withClass = (storageClassName) => ({ storage: { storageClassName } });
    expect(denials(withClass('fast'), withClass('Fast_SSD'))).toEqual([]);
  });
});

describe('a null that client-side apply dropped', () => {
  const applied = (auth, text) =>
    notebook({ storage: STORAGE, auth }, { annotations: { 'kubectl.kubernetes.io/last-applied-configuration': text } });
  const NULL_PASSWORD = '{"spec":{"auth":{"password":null}}}';

  test('is denied', () => {
    expect(verdict(applied({}, NULL_PASSWORD)).denials).toEqual([expect.stringMatching(/^spec.auth.password: /)]);
  });

  test('is forgotten once a patch has set the password, or if the annotation is not JSON', () => {
    expect(verdict(applied({ password: { secretKeyRef: { name: 'a', key: 'b' } } }, NULL_PASSWORD)).denials).toEqual(
      [],
    );
    expect(verdict(applied({}, '{null')).denials).toEqual([]);
  });
});

describe('limits', () => {
  const problems = (spec) => specProblems(notebook(spec), DEFAULT_SETTINGS);
  const nested = (depth) => (depth === 0 ? 1 : { a: nested(depth - 1) });

  test('content of exactly 1 MiB fits', () => expect(problems({ content: 'é'.repeat(512 * 1024) })).toEqual([]));

  test('32 levels can be judged and hashed, and 33 are refused', () => {
    expect(verdict(notebook({ podOverrides: nested(31) }), notebook({})).denials).toEqual([]);
    expect(problems({ podOverrides: nested(32) })).toEqual([{ field: 'spec', message: expect.stringMatching(/32/) }]);
  });

  test('a huge list gets one finding, not one for each item', () => {
    expect(problems({ mounts: Array(200_000).fill(1) })).toHaveLength(1);
    expect(problems({ podOverrides: { tolerations: Array(1001).fill(1) } })).toHaveLength(1);
  });
});

test('specProblems never throws, and each problem is one line', () => {
  const anything = fc.jsonValue({ maxDepth: 3 });
  /** Puts any JSON, or nothing, in place of one value of the spec. */
  const damage = (value, [step, ...steps], replacement) => {
    const keys = typeof value === 'object' && value !== null ? Object.keys(value) : [];
    if (step === undefined || keys.length === 0) return replacement;
    const key = keys[step % keys.length];
    value[key] = damage(value[key], steps, replacement);
    return value;
  };
  const steps = fc.array(fc.nat(), { minLength: 1, maxLength: 7 });
  const property = fc.property(
    riskySpec,
    steps,
    fc.option(anything, { nil: undefined, freq: 2 }),
    (spec, path, json) => {
      const damaged = JSON.parse(JSON.stringify(damage(JSON.parse(JSON.stringify(spec)), path, json) ?? null));
      for (const { field, message } of specProblems(notebook(damaged), DEFAULT_SETTINGS)) {
        expect(`${field}: ${message}`).toMatch(/^spec.*: .+$/);
      }
    },
  );
  fc.assert(property, { seed: 4, numRuns: Number(process.env.RUNS ?? 2000) });
});
