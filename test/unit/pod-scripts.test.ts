// The init containers' scripts, in this machine's shell. The end-to-end suite runs them in containers.
import { execFileSync, spawnSync } from 'node:child_process';
import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { beforeEach, describe, expect, test } from 'vitest';
import { sha256 } from '../../notebook/hash.ts';
import { ADOPTED_DIGEST_KEY, CONTENT_KEY } from '../../notebook/names.ts';
import { GIT_SCRIPT } from '../../notebook/pod-git-script.ts';
import { EXIT } from '../../notebook/pod-names.ts';
import * as scripts from '../../notebook/pod-scripts.ts';

let root: string;
let folder: string;
beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), 'marimo-scripts-'));
  folder = join(root, 'notebooks');
  mkdirSync(join(folder, 'lost+found'), { recursive: true });
  return () => rmSync(root, { recursive: true, force: true });
});

const env = () => ({ PATH: process.env.PATH, HOME: root, TMPDIR: root });

function run(script: string, ...args: string[]) {
  const { status, stderr } = spawnSync('sh', ['-c', script, 'test', ...args], { cwd: folder, env: env() });
  return status === 0 ? 0 : `${status}: ${stderr.toString()}`;
}

/** Null removes a path. */
function write(base: string, files: Record<string, string | null>) {
  for (const [path, text] of Object.entries(files)) {
    rmSync(join(base, path), { recursive: true, force: true });
    if (text === null) continue;
    mkdirSync(dirname(join(base, path)), { recursive: true });
    writeFileSync(join(base, path), text);
  }
}

/** What the user sees, with the time left out of the names of kept files. */
function files() {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = entries.map((entry) => relative(folder, join(entry.parentPath, entry.name)));
  return Object.fromEntries(
    paths
      .filter((path) => !/^\.(git\/|notebook\.py\.)/.test(path))
      .map((path) => [path.replace(/\.edited-[\d-]+\+*/, '.edited'), readFileSync(join(folder, path), 'utf8')]),
  );
}

test('no script holds what the kubelet would rewrite', () => {
  for (const script of [...Object.values(scripts), GIT_SCRIPT]) expect(script).not.toMatch(/\$\$|\$\(\w+\)/);
});

describe('content', () => {
  function seed(content: string, inConfigMap = content) {
    write(join(root, 'content'), { [CONTENT_KEY]: inConfigMap });
    return run(scripts.CONTENT_SCRIPT, 'notebook.py', sha256(content), join(root, 'content'));
  }

  test.for([
    { when: 'nothing changed', edit: 'one', next: 'one', expected: { 'notebook.py': 'one' } },
    { when: 'the file was edited', edit: 'mine', next: 'one', expected: { 'notebook.py': 'mine' } },
    { when: 'the file was deleted', edit: null, next: 'one', expected: { 'notebook.py': 'one' } },
    { when: 'the content changed', edit: 'one', next: 'two', expected: { 'notebook.py': 'two' } },
    { when: 'the edit became the content', edit: 'two', next: 'two', expected: { 'notebook.py': 'two' } },
    {
      when: 'both changed',
      edit: 'mine',
      next: 'two',
      expected: { 'notebook.py': 'two', 'notebook.edited.py': 'mine' },
    },
  ])('when $when', ({ edit, next, expected }) => {
    expect(seed('one')).toBe(0);
    write(folder, { 'notebook.py': edit });
    expect(seed(next)).toBe(0);
    expect(files()).toEqual(expected);
  });

  test('keeps every edit, however quickly they follow', () => {
    for (const round of [1, 2, 3]) {
      write(folder, { 'notebook.py': `edit ${round}` });
      expect(seed(`content ${round}`)).toBe(0);
    }
    expect(readdirSync(folder).filter((name) => name.includes('.edited-'))).toHaveLength(3);
  });

  test('never takes content that the Pod was not made for', () => {
    expect(seed('one')).toBe(0);
    expect(seed('three', 'two')).toBe(`${EXIT.staleContent}: `);
    expect(files()).toEqual({ 'notebook.py': 'one' });
  });

  test("takes marimo-operator's last content as seeded, until there is a marker", () => {
    write(root, { [`content/${ADOPTED_DIGEST_KEY}`]: sha256('one'), 'notebooks/notebook.py': 'mine' });
    expect([seed('one'), files()]).toEqual([0, { 'notebook.py': 'mine' }]);
    expect([seed('two'), seed('one'), files()]).toEqual([0, 0, { 'notebook.py': 'one', 'notebook.edited.py': 'mine' }]);
  });
});

describe('source', () => {
  const git = (where: string, ...args: string[]) =>
    execFileSync('git', ['-C', where, '-c', 'user.name=t', '-c', 'user.email=t@example.com', ...args], { env: env() })
      .toString()
      .trim();
  const remote = () => join(root, 'remote');
  const checkOut = (ref = '', url = `file://${remote()}`) => run(GIT_SCRIPT, url, ref);

  beforeEach(() => void git(root, 'init', '-qb', 'trunk', 'remote'));

  function commit(changes: Record<string, string | null>, tag: string) {
    write(remote(), changes);
    git(remote(), 'add', '-Af');
    git(remote(), 'commit', '-qm', tag);
    git(remote(), 'tag', '-am', tag, tag);
    return git(remote(), 'rev-parse', 'HEAD');
  }

  test('is a clean clone of the default branch, which a restart leaves alone', () => {
    commit({ 'a.py': 'a1' }, 'v1');
    expect(checkOut()).toBe(0);
    expect(git(folder, 'status', '-sb')).toBe('## trunk...origin/trunk');
    commit({ 'a.py': 'a2' }, 'v2');
    expect([checkOut(), files()]).toEqual([0, { 'a.py': 'a1' }]);
    git(folder, 'pull', '-q');
    expect(files()).toEqual({ 'a.py': 'a2' });
  });

  test('takes a branch, a tag, a commit or a shortened commit', () => {
    const commits = ['v1', 'v2', 'v3', 'v4'].map((tag) => commit({ a: tag }, tag));
    const refs = [commits[0].slice(0, 8), commits[1], 'v3', 'trunk'];
    expect(refs.map((ref) => [checkOut(ref), files()])).toEqual(['v1', 'v2', 'v3', 'v4'].map((a) => [0, { a }]));
  });

  test('keeps every local change when the ref changes', () => {
    const awkward = '-n é "$(x)*.py';
    commit(
      {
        both: '1',
        theirs: '1',
        mine: '1',
        gone: '1',
        'gone-edited': '1',
        deleted: '1',
        [awkward]: '1',
        '.gitignore': 'ignored',
        'to-file/a': '1',
        'to-folder': '1',
      },
      'v1',
    );
    commit(
      {
        both: '2',
        theirs: '2',
        gone: null,
        'gone-edited': null,
        added: '2',
        ignored: '2',
        [awkward]: '2',
        'to-file': '2',
        'to-folder': null,
        'to-folder/a': '2',
        'blocked/a': '2',
      },
      'v2',
    );
    expect(checkOut('v1')).toBe(0);
    const edited = [
      'both',
      'mine',
      'gone-edited',
      'added',
      'ignored',
      'untracked',
      awkward,
      'to-file/b',
      'to-folder',
      'blocked',
    ];
    write(folder, { ...Object.fromEntries(edited.map((path) => [path, 'mine'])), deleted: null });
    expect(checkOut('v2')).toBe(0);
    expect(files()).toEqual({
      '.gitignore': 'ignored',

      both: '2',
      theirs: '2',
      added: '2',
      ignored: '2',
      [awkward]: '2',
      'to-file': '2',
      'to-folder/a': '2',
      'blocked/a': '2',
      mine: 'mine',
      'gone-edited': 'mine',
      untracked: 'mine',
      'both.edited': 'mine',
      'added.edited': 'mine',
      'ignored.edited': 'mine',
      '-n é "$(x)*.edited.py': 'mine',
      'to-file.edited/a': '1',
      'to-file.edited/b': 'mine',
      'to-folder.edited': 'mine',
      'blocked.edited': 'mine',
    });
  });

  test('moves links, and keeps local commits on a branch', () => {
    symlinkSync('one', join(remote(), 'link'));
    commit({ a: '1' }, 'v1');
    expect(checkOut()).toBe(0);
    write(folder, { committed: 'mine' });
    git(folder, 'add', 'committed');
    git(folder, 'commit', '-qm', 'Mine');
    rmSync(join(remote(), 'link'));
    symlinkSync('two', join(remote(), 'link'));
    commit({ a: '2' }, 'v2');
    expect([checkOut('trunk'), files()]).toEqual([0, { a: '2', committed: 'mine' }]);
    expect(
      readdirSync(folder)
        .filter((name) => name.startsWith('link'))
        .map((name) => readlinkSync(join(folder, name))),
    ).toEqual(['two']);
    expect(git(folder, 'log', '-1', '--format=%s', '--branches=edited-*')).toBe('Mine');
  });

  test('a failed change leaves the clone as it was', () => {
    commit({ a: '1' }, 'v1');
    expect(checkOut()).toBe(0);
    expect(checkOut('nope')).toMatch(new RegExp(`^${EXIT.gitNoRef}:`));
    expect(checkOut('', join(root, 'nowhere'))).toMatch(new RegExp(`^${EXIT.gitUnreachable}:`));
    expect([files(), git(folder, 'remote', 'get-url', 'origin')]).toEqual([{ a: '1' }, `file://${remote()}`]);
  });

  test('a change that fails halfway can be taken back', () => {
    commit({ a: '1', b: '1', same: '1' }, 'v1');
    commit({ a: '2', b: '2', added: '2', z: '2', '.gitattributes': 'z filter=broken' }, 'v2');
    expect(checkOut('v1')).toBe(0);
    write(folder, { b: 'mine' });
    git(folder, 'config', 'filter.broken.smudge', 'false');
    git(folder, 'config', 'filter.broken.required', 'true');
    expect(checkOut('v2')).not.toBe(0);
    expect([checkOut('v1'), files()]).toEqual([0, { a: '1', b: '1', 'b.edited': 'mine', same: '1' }]);
    expect(git(folder, 'for-each-ref', 'refs/seeding')).toBe('');
  });

  test('a filter sees the new remote, and a folder in place of an unchanged file stays', () => {
    commit({ data: '1' }, 'v1');
    expect(checkOut()).toBe(0);
    write(folder, { data: null, 'data/one.csv': 'mine' });
    commit({ large: '', '.gitattributes': 'large filter=origin' }, 'v2');
    git(folder, 'config', 'filter.origin.smudge', 'git config remote.origin.url');
    expect(checkOut('', remote())).toBe(0);
    expect(files()).toMatchObject({ 'data/one.csv': 'mine', large: `${remote()}\n` });
  });

  test("marimo-operator's clone is left as it is, on a branch of the user's own too", () => {
    commit({ a: '1', b: '1' }, 'v1');
    rmSync(folder, { recursive: true });
    git(root, 'clone', '-q', '--depth=1', `file://${remote()}`, folder);
    git(folder, 'switch', '-qc', 'mine');
    write(folder, { a: 'mine' });
    commit({ a: '2', b: '2' }, 'v2');
    expect([checkOut(), files(), git(folder, 'branch', '--show-current')]).toEqual([0, { a: 'mine', b: '1' }, 'mine']);
    expect([checkOut('v2'), files()]).toEqual([0, { a: '2', 'a.edited': 'mine', b: '2' }]);
  });

  test('an empty repository gives an empty clone', () => {
    expect([checkOut(), git(folder, 'remote', 'get-url', 'origin')]).toEqual([0, `file://${remote()}`]);
  });

  test('reads neither the URL nor the ref as an option or a command', () => {
    commit({ a: '1' }, 'v1');
    for (const text of ['--upload-pack=touch ran', '$(touch ran)', '; touch ran']) {
      expect(checkOut('', text)).not.toBe(0);
      expect(checkOut(text)).not.toBe(0);
    }
    expect(files()).toEqual({});
  });

  test('can be killed after any of its git commands', { timeout: 120_000 }, () => {
    commit({ a: '1', 'b/c': '1' }, 'v1');
    // A git that counts its runs, and then leaves a lock behind and kills the script.
    const real = execFileSync('sh', ['-c', 'command -v git']).toString().trim();
    const counting = `#!/bin/sh\n${real} "$@"; code=$?; echo >>"$HOME/runs"
      [ $(wc -l <"$HOME/runs") -lt $LIMIT ] || { touch .git/index.lock; kill -KILL 0; }; exit $code`;
    mkdirSync(join(root, 'bin'));
    writeFileSync(join(root, 'bin/git'), counting, { mode: 0o755 });
    let limit = 0;
    for (let killed = true; killed; ) {
      write(root, { runs: '', notebooks: null, 'notebooks/a': 'mine' });
      const options = {
        cwd: folder,
        detached: true,
        env: { ...env(), PATH: `${root}/bin:${process.env.PATH}`, LIMIT: String(++limit) },
      };
      killed = spawnSync('sh', ['-c', GIT_SCRIPT, 'test', `file://${remote()}`, ''], options).signal === 'SIGKILL';
      expect([limit, checkOut(), files()]).toEqual([limit, 0, { a: '1', 'a.edited': 'mine', 'b/c': '1' }]);
      expect(git(folder, 'status', '-sb', '-uno')).toBe('## trunk...origin/trunk');
    }
    expect(limit).toBeGreaterThan(10);
  });
});
