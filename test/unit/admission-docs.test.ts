import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { usage } from '../../cli/commands/check.ts';
import { MAX_DEPTH, MAX_ITEMS, MAX_VALUES } from '../../notebook/rules/shape.ts';
import { execute } from '../../sandbox/processes.ts';
import { SUPPORTED } from '../../webhook/policy/expression.ts';
import { parsePolicy } from '../../webhook/policy/load.ts';
import { MAX_DENIALS } from '../../webhook/review.ts';
import { MAX_REVIEW_BYTES } from '../../webhook/server.ts';
import { cli, notebook, verdict } from '../support/admission.ts';
import { CASES } from '../support/admission-cases.ts';
import { CEL_CASES } from '../support/cel-cases.ts';

const page = readFileSync('docs/admission.md', 'utf8');
const between = (start, end) => page.slice(page.indexOf(start), page.indexOf(end, page.indexOf(start)));
const block = (firstLine) => between(firstLine, '```');

test('no generated file is stale', async () => {
  const outcome = await execute(process.execPath, ['--import', 'tsx', 'build/generate.ts', '--check']);
  expect(outcome).toMatchObject({ code: 0, stderr: '' });
});

test('the first example prints what the page shows', async () => {
  const { stdout } = await cli(['check', '-'], block('# notebook.yaml'));
  expect(stdout.replaceAll('<stdin>', 'notebook.yaml')).toBe(block('notebook.yaml:8'));
});

test("the page's policy works, also joined with the examples that it lists", async () => {
  const files = readdirSync('manifests/policies');
  for (const file of files) expect(page).toContain(`\`${file.replace('.yaml', '')}\``);
  const texts = [block('# policy.yaml'), ...files.map((file) => readFileSync(`manifests/policies/${file}`, 'utf8'))];
  const policy = await parsePolicy(texts.join('---\n'), 'policy.yaml');
  expect(policy.rules).toHaveLength(texts.length);
  expect(verdict(notebook({ storage: {} }), undefined, policy, { userInfo: {} })).toEqual({
    denials: [],
    warnings: ['spec.image: pin each image to a version (policy pinned-images)'],
  });
});

test('every supported CEL function is listed, and compared with the API server', () => {
  const compared = CEL_CASES.map(({ expression }) => expression).join();
  for (const name of [...SUPPORTED.functions, ...SUPPORTED.methods]) {
    expect(between('### Supported CEL', '## `check`')).toMatch(new RegExp(`[\`.]${name}\``));
    expect(compared).toMatch(new RegExp(`\\b${name}\\(`));
  }
});

test('every field that is denied or warned of has a row', () => {
  const sections = { denied: between('## What is denied', '###'), warned: between('## What gets a warning', '## Pol') };
  for (const [kind, section] of Object.entries(sections)) {
    const fields = CASES.filter(({ alsoBy }) => alsoBy !== 'schema').flatMap((row) => Object.keys(row[kind]));
    const firstColumn = section.match(/^\|[^|]*/gm).join();
    for (const field of fields) expect(firstColumn).toContain(`\`${field.replace(/^spec\.(\w+).*/, '$1')}\``);
  }
});

test("the options and the limits are the program's", () => {
  for (const option of usage.match(/--[a-z-]+/g)) expect(page).toContain(`\`${option} `);
  const limits = between('## Limits', 'A body that');
  for (const limit of [
    `${MAX_REVIEW_BYTES / 2 ** 20} MiB`,
    `${MAX_DEPTH} levels, ${MAX_VALUES.toLocaleString('en')} values`,
    `${MAX_ITEMS.toLocaleString('en')} entries`,
    `${MAX_DENIALS} findings`,
  ]) {
    expect(limits).toContain(limit);
  }
});
