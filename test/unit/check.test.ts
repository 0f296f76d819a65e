import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Ajv } from 'ajv';
import { afterAll, describe, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { cli, notebook, STORAGE } from '../support/admission.ts';
import { CASES, mismatches } from '../support/admission-cases.ts';

const folder = mkdtempSync(join(tmpdir(), 'check-'));
afterAll(() => rmSync(folder, { recursive: true }));

function file(name, contents): string {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof contents === 'string' || Buffer.isBuffer(contents) ? contents : JSON.stringify(contents));
  return path;
}

const HEAD = 'apiVersion: marimo.io/v1alpha1\nkind: MarimoNotebook\n';
const GOOD = `${HEAD}metadata: {name: good}\nspec:\n  storage: {}\n`;
const BAD = `${HEAD}metadata: {name: bad}\nspec:\n  content: é\n  storage:\n    size: 10GB\n`;
const BAD_SIZE = 'spec.storage.size: "10GB" is not a quantity: did you mean 10Gi?';
const list = (items) => ({ apiVersion: 'v1', kind: 'List', items });
const check = (stdin, ...args) => cli(['check', '-', ...args], stdin);

test('check answers the whole table', async () => {
  const old = file('old.json', list(CASES.flatMap(({ oldObject }) => oldObject ?? [])));
  const { code, stdout } = await check(
    JSON.stringify(list(CASES.map(({ object }) => object))),
    '--old',
    old,
    '-o',
    'json',
  );
  const { allowed, notebooks } = JSON.parse(stdout);
  expect([code, allowed, notebooks.length]).toEqual([1, false, CASES.length]);
  for (const [index, { title, allowed, denied, warned }] of CASES.entries()) {
    const lines = (wanted) =>
      notebooks[index].findings.filter(({ severity }) => severity === wanted).map((f) => `${f.field}: ${f.message}`);
    const answer = [notebooks[index].allowed, mismatches(lines('error'), denied), mismatches(lines('warning'), warned)];
    expect(answer, title).toEqual([allowed, [], []]);
  }
});

describe('input', () => {
  const utf16 = Buffer.from(`\ufeff${BAD.replaceAll('\n', '\r\n')}`, 'utf16le');

  test.each([
    ['UTF-8', BAD],
    ['a BOM and CRLF', `\ufeff${BAD.replaceAll('\n', '\r\n')}`],
    ['UTF-16 from PowerShell', utf16],
    ['big-endian UTF-16', Buffer.from(utf16).swap16()],
  ])('%s gives the same finding', async (_title, contents) => {
    const path = file('encoded.yaml', contents);
    expect(await cli(['check', path])).toMatchObject({ code: 1, stdout: `${path}:7:5 ${BAD_SIZE}\n` });
  });

  test('folders are searched, and other kinds, other files and hidden folders are skipped', async () => {
    file('tree/a.yaml', `kind: ConfigMap\n---\n# nothing\n---\n${GOOD}`);
    file('tree/.git/c.yaml', BAD);
    file('tree/notes.md', '{');
    const bad = file('tree/deep/b.yml', `- a list\n---\n${BAD}`);
    const outcome = { code: 1, stdout: `${bad}:9:5 ${BAD_SIZE}\n`, stderr: '1 allowed, 1 denied\n' };
    expect(await cli(['check', join(folder, 'tree')])).toEqual(outcome);
  });

  test('JSON objects may follow one another', async () => {
    const json = (size) => JSON.stringify(notebook({ storage: { size } }), null, '\t');
    expect((await check(`${json('1Gi')}\n${json('10GB')}\n`)).stdout).toBe(`<stdin>:21:4 ${BAD_SIZE}\n`);
  });

  test('nulls are dropped, generateName works, and YAML 1.1 applies', async () => {
    const text = `${HEAD}metadata:\n  generateName: nb-\n  creationTimestamp: null\nspec:\n  storage: {size: }\n  auth:\n  suspend: yes\n`;
    expect(await check(text)).toMatchObject({ code: 0, stdout: '' });
    expect((await check(text.replace('nb-', '1-'))).stdout).toContain('<stdin>:4:3 metadata.generateName: cannot name');
  });

  test.each([
    ['a misspelt spec', GOOD.replace('spec', 'sepc'), '4:1 sepc: unknown field: did you mean "spec"?'],
    ['a wrong kind', GOOD.replace('MarimoNotebook', 'Marimo'), '2:1 kind: must be MarimoNotebook'],
    ['a wrong version', GOOD.replace('v1alpha1', 'v1'), '1:1 apiVersion: must be marimo.io/v1alpha1'],
    ['no name', GOOD.replace('name: good', ''), '3:1 metadata.name: is required'],
    ['a number as a label', GOOD.replace('good', 'a, labels: {v: 1.0}'), '3:30 metadata.labels.v: must be a string'],
    ['a bad label', GOOD.replace('good', 'a, labels: {v: a b}'), "3:30 metadata.labels.v: is not a label's value"],
    ['a fault in an anchor', `${GOOD}  env: [&a {name: "="}, *a]\n`, '6:25 spec.env[1].name'],
  ])('%s is found', async (_title, text, words) => {
    expect(await check(text)).toMatchObject({ code: 1, stdout: expect.stringContaining(`<stdin>:${words}`) });
  });

  const bomb = Array.from({ length: 30 }, (_, i) => `a${i + 1}: &a${i + 1} [*a${i}, *a${i}]`).join('\n');
  test.each([
    ['no notebook', ['-'], 'kind: ConfigMap', 'no MarimoNotebook found'],
    ['no argument', [], '', 'no input'],
    ['a missing file', ['absent.yaml'], '', 'absent.yaml: no such file'],
    ['broken YAML', ['-'], `${GOOD}  image: [a\n  port: 1`, '<stdin>:7:3 not valid YAML'],
    ['a template', ['-'], `${GOOD}  image: {{ .Values.image }}`, '<stdin>:6:'],
    ['a control character', ['-'], `${GOOD}  content: a\x1bb`, '<stdin>:6:13 not valid YAML: a control character'],
    ['aliases that multiply', ['-'], `a0: &a0 a\n${bomb}`, 'aliases expand'],
    ['an unknown format', ['-', '-o', 'xml'], GOOD, 'text or json'],
  ])('%s is unusable', async (_title, args, stdin, words) => {
    const { code, stdout, stderr } = await cli(['check', ...args], stdin);
    expect([code, stdout, stderr.trimEnd().split('\n')]).toEqual([2, '', [expect.stringContaining(words)]]);
  });
});

describe('--old', () => {
  test('keeps what kubectl apply would keep, and removes what it would remove', async () => {
    const applied = notebook({ storage: STORAGE, baseUrl: '/a' });
    const annotations = {
      'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify(applied),
      'marimo.io/restarted-at': 'by kubectl annotate',
    };
    const live = file('live.json', notebook({ ...applied.spec, port: 80 }, { namespace: 'team', annotations }));
    const { stdout } = await check(JSON.stringify(notebook({ storage: STORAGE })), '--old', live);
    expect(stdout).toMatch(/^<stdin>:1:\d+ spec: warning: this restarts the notebook \(changed: baseUrl\)\.\n$/);
  });

  test('that matches nothing is an error', async () => {
    expect(await check(GOOD, '--old', file('other.yaml', BAD))).toMatchObject({ code: 2, stdout: '' });
  });
});

test('--policy sees the user and the namespace that are given', async () => {
  const expression = "request.namespace == 'ml' && request.userInfo.username == 'me' && 'a' in request.userInfo.groups";
  const policy = ['--policy', file('policy.json', { rules: [{ expression, message: 'not you' }] })];
  expect(await check(GOOD, ...policy)).toMatchObject({
    code: 1,
    stdout: '<stdin>:4:1 spec: not you (policy rule 1)\n',
  });
  expect((await check(GOOD, ...policy, '-n', 'ml', '--as', 'me', '--as-group', 'a')).code).toBe(0);
});

test('a notebook too large for client-side apply gets a warning', async () => {
  const { code, stdout } = await check(`${GOOD}  content: ${'a'.repeat(300_000)}`);
  expect([code, stdout]).toEqual([0, expect.stringContaining('--server-side')]);
});

test('render prints the children, or only the findings', async () => {
  const kinds = async (text) => parseAllDocuments((await cli(['render', '-'], text)).stdout).map((d) => d.get('kind'));
  expect(await kinds(`${GOOD}  content: a`)).toEqual(['PersistentVolumeClaim', 'ConfigMap', 'Service', 'Pod']);
  expect(await kinds(`${GOOD}  suspend: true`)).toEqual(['PersistentVolumeClaim', 'Service']);
  expect(await cli(['render', '-'], BAD)).toEqual({ code: 1, stdout: '', stderr: `<stdin>:7:5 ${BAD_SIZE}\n` });
});

test("the editors' schema takes every allowed notebook, and none that the CRD's schema refuses", () => {
  const validate = new Ajv({ allowUnionTypes: true }).compile(
    JSON.parse(readFileSync('manifests/notebook.schema.json', 'utf8')),
  );
  for (const { title, object, allowed, alsoBy } of CASES) {
    if (allowed || alsoBy === 'schema') expect(validate(object), title).toBe(allowed);
  }
});
