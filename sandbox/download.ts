import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { messageOf } from '../kube/errors.ts';

export interface Archive {
  url: string;
  sha512: string;
}

/** Shows one line of progress. */
export type Report = (line: string) => void;

const REPORT_EVERY_BYTES = 5e6;

const megabytes = (bytes: number): string => (bytes / 1e6).toFixed(0);

/** Throws unless `file` ends up with exactly the expected bytes. */
export async function download(
  { url, sha512 }: Archive,
  file: string,
  report: Report,
  signal?: AbortSignal,
): Promise<void> {
  report(`Downloading ${url}`);
  const hash = createHash('sha512');
  try {
    const response = await fetch(url, { signal });
    if (!response.ok || !response.body) throw new Error(`the server answered ${response.status}`);
    const size = Number(response.headers.get('content-length'));
    async function* counted(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
      let [received, reported] = [0, 0];
      for await (const chunk of chunks) {
        hash.update(chunk);
        received += chunk.length;
        if (received - reported >= REPORT_EVERY_BYTES || received === size) {
          reported = received;
          report(`  ${megabytes(received)}${size ? ` of ${megabytes(size)}` : ''} MB`);
        }
        yield chunk;
      }
    }
    await pipeline(counted(response.body), createWriteStream(file));
  } catch (error) {
    // fetch says only "fetch failed", and keeps the reason in `cause`.
    const reason = messageOf((error as Error).cause ?? error);
    throw new Error(`cannot download ${url}: ${reason}. Try again, install micromamba, or set KUBEBUILDER_ASSETS`);
  }
  if (hash.digest('hex') !== sha512) throw new Error(`${url} does not match its pinned SHA-512 checksum`);
}
