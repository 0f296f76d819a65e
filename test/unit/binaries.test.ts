import { execFileSync } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { envtestArchive, findBinaries } from '../../sandbox/binaries.ts';

const root = mkdtempSync(join(tmpdir(), 'binaries-'));
const unpacked = join(root, 'controller-tools/envtest');
let archive;
let requests = 0;

const server = createServer((request, response) => {
  requests++;
  if (request.url === '/missing') return response.writeHead(404).end();
  response.writeHead(200, { 'content-length': archive.length });
  if (request.url === '/whole') return response.end(archive);
  response.write(archive.subarray(0, 6e6), () => request.url === '/cut' && response.destroy());
});

beforeAll(async () => {
  mkdirSync(unpacked, { recursive: true });
  for (const name of ['etcd', 'kube-apiserver', 'kubectl']) writeFileSync(join(unpacked, name), randomBytes(4e6));
  archive = execFileSync('tar', ['-czf', '-', '-C', root, 'controller-tools'], { maxBuffer: 2e7 });
  await once(server.listen(0, '127.0.0.1'), 'listening');
});

afterAll(() => {
  server.closeAllConnections();
  server.close();
  rmSync(root, { recursive: true });
});

/** A machine with an empty cache and no micromamba. */
function machine() {
  const env = { XDG_CACHE_HOME: mkdtempSync(join(root, 'cache-')), PATH: '' };
  const lines = [];
  const find = (path, { sha512 = createHash('sha512').update(archive).digest('hex'), ...rest } = {}) => {
    const url = `http://127.0.0.1:${server.address().port}${path}`;
    return findBinaries({ env, report: (line) => lines.push(line), archive: { url, sha512 }, ...rest });
  };
  return { find, lines, cached: () => readdirSync(join(env.XDG_CACHE_HOME, 'marimo-serverless')) };
}

test('a download shows progress, and happens once', async () => {
  const { find, lines } = machine();
  const folder = await find('/whole');
  expect(readFileSync(join(folder, 'etcd')).equals(readFileSync(join(unpacked, 'etcd')))).toBe(true);
  expect(lines.slice(1)).toEqual(['  5 of 12 MB', '  10 of 12 MB', '  12 of 12 MB']);
  const before = requests;
  expect(await find('/whole')).toBe(folder);
  expect(requests).toBe(before);
});

test('two downloads at once agree on one folder', async () => {
  const { find, cached } = machine();
  const [first, second] = await Promise.all([find('/whole'), find('/whole')]);
  expect(first).toBe(second);
  expect(cached()).toHaveLength(1);
});

test.each([
  ['a wrong checksum', '/whole', { sha512: '00' }, /does not match its pinned SHA-512/],
  ['a cut connection', '/cut', {}, /cannot download .*KUBEBUILDER_ASSETS/],
  ['an error page', '/missing', {}, /answered 404/],
])('%s leaves nothing in the cache, and the next try works', async (_name, path, options, message) => {
  const { find, cached } = machine();
  await expect(find(path, options)).rejects.toThrow(message);
  expect(cached()).toEqual([]);
  expect(readdirSync(await find('/whole'))).toHaveLength(3);
});

test('Ctrl-C during a download leaves nothing in the cache', async () => {
  const { find, cached } = machine();
  const interrupt = new AbortController();
  const report = (line) => line.endsWith('MB') && interrupt.abort();
  await expect(find('/stalled', { report, signal: interrupt.signal })).rejects.toThrow(/aborted/);
  expect(cached()).toEqual([]);
});

test('KUBEBUILDER_ASSETS comes first, and must be complete', async () => {
  const { find } = machine();
  expect(await find('/missing', { env: { KUBEBUILDER_ASSETS: unpacked } })).toBe(unpacked);
  await expect(find('/whole', { env: { KUBEBUILDER_ASSETS: root } })).rejects.toThrow(
    'has no etcd, kube-apiserver, kubectl',
  );
});

test('each platform has its release, or is told what to do', () => {
  expect(envtestArchive('linux', 'x64').url).toMatch(/-linux-amd64\.tar\.gz$/);
  expect(envtestArchive('darwin', 'arm64').sha512).toMatch(/^[\da-f]{128}$/);
  expect(() => envtestArchive('win32', 'x64')).toThrow('set KUBEBUILDER_ASSETS');
});
