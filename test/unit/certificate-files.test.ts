import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeEach, expect, test, vi } from 'vitest';
import { certificateFromFiles } from '../../webhook/certificates/index.ts';
import { issue } from '../../webhook/certificates/issue.ts';

const DAY = 86_400_000;
const folder = mkdtempSync(join(tmpdir(), 'certificates-'));
const [certFile, keyFile] = [join(folder, 'tls.crt'), join(folder, 'tls.key')];
const [first, second] = await Promise.all([issue('localhost', DAY), issue('localhost', 2 * DAY)]);
const log = { info: vi.fn(), warn: vi.fn() };

function write({ cert, key }) {
  writeFileSync(certFile, cert);
  writeFileSync(keyFile, key);
}

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());
afterAll(() => rmSync(folder, { recursive: true }));

test('new files are served, and half-written ones are not', () => {
  write(first);
  const source = certificateFromFiles(certFile, keyFile, log);
  const changes = [];
  source.onChange(({ cert }) => changes.push(cert));

  write({ cert: second.cert, key: first.key });
  vi.advanceTimersByTime(60_000);
  expect(source.current()).toMatchObject(first);
  expect(log.warn).toHaveBeenCalledOnce();

  write(second);
  vi.advanceTimersByTime(60_000);
  expect(source.current()).toMatchObject(second);
  expect(changes).toEqual([second.cert]);
});

test('an expired certificate is not ready', () => {
  write(first);
  const source = certificateFromFiles(certFile, keyFile, log);
  expect(source.whyNotReady()).toBeUndefined();
  vi.setSystemTime(Date.now() + 2 * DAY);
  expect(source.whyNotReady()).toBe('the certificate has expired');
});

test.each([
  ['the wrong key', { cert: first.cert, key: second.key }],
  ['no key', { cert: first.cert, key: '' }],
  ['no certificate', { cert: '', key: first.key }],
])('%s is one line that names the files', (_name, pair) => {
  write(pair);
  expect(() => certificateFromFiles(certFile, keyFile, log)).toThrow(
    /^cannot serve TLS with .*tls\.crt and .*tls\.key: .+$/,
  );
});
