import { posix } from 'node:path';
import { NOTEBOOK_DIR } from './names.ts';
import { PASSWORD_DIR, STATE_DIR } from './pod-names.ts';

export class MountError extends Error {}

export interface BucketMount {
  scheme: 'cw';
  bucket: string;
  /** Within the bucket, with no slash at either end. Empty for the whole bucket. */
  path: string;
  /** Undefined means the default: see mountPointOf. */
  mountPoint: string | undefined;
}

/** `sshfs://` and `rsync://` are carried out by the kubectl plugin, and never reach the Pod. */
export type Mount = BucketMount | { scheme: 'sshfs' | 'rsync' };

const BUCKET = /^[A-Za-z0-9][\w.-]{0,254}$/;
const MAX_LENGTH = 2048;
const NEEDED_PATHS = [NOTEBOOK_DIR, STATE_DIR, PASSWORD_DIR, '/dev', '/proc', '/sys', '/bin', '/lib', '/usr'];

function checkedMountPoint(text: string): string {
  if (text.split('/').includes('..')) throw new MountError('the mount point must not contain ".."');
  const mountPoint = posix.resolve(text);
  const hidden = NEEDED_PATHS.find((path) => mountPoint === '/' || `${path}/`.startsWith(`${mountPoint}/`));
  if (hidden) throw new MountError(`the mount point would hide ${hidden}`);
  return mountPoint;
}

/** Errors never quote the URI, which may hold a credential. */
export function parseMount(uri: string): Mount {
  for (const scheme of ['sshfs', 'rsync'] as const) if (uri.startsWith(`${scheme}://`)) return { scheme };
  if (!uri.startsWith('cw://')) throw new MountError('must start with cw://, sshfs:// or rsync://');
  if (uri.length > MAX_LENGTH) throw new MountError(`must be at most ${MAX_LENGTH} characters long`);
  if (/\p{Cc}/u.test(uri)) throw new MountError('must not contain control characters');

  const rest = uri.slice('cw://'.length);
  const split = rest.lastIndexOf(':/');
  const [bucket = '', ...segments] = (split < 0 ? rest : rest.slice(0, split)).split('/');
  if (!BUCKET.test(bucket)) {
    throw new MountError('must be cw://bucket[/path][:/mount], with a bucket of letters, digits, ".", "_" and "-"');
  }
  const path = segments.filter(Boolean).join('/');
  if (path.includes(':') || segments.includes('..')) throw new MountError('the path must not contain ":" or ".."');
  return { scheme: 'cw', bucket, path, mountPoint: split < 0 ? undefined : checkedMountPoint(rest.slice(split + 1)) };
}

/** The sidecar and the volume of the mount at this position in `mounts`. */
export function mountName(index: number): string {
  return `cw-${index}`;
}

export function mountPointOf({ mountPoint }: BucketMount, index: number): string {
  return mountPoint ?? `${NOTEBOOK_DIR}/mounts/${mountName(index)}`;
}
