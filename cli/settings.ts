// Everything that is read from the environment. An empty variable counts as unset.
import { isLabel, isSubdomain } from '../kube/names.ts';
import { DEFAULT_SETTINGS, type Settings } from '../notebook/settings.ts';

export function setting(name: string, fallback: string, isValid: (value: string) => boolean, wanted: string): string {
  const value = process.env[name]?.trim();
  if (!value) return fallback;
  if (!isValid(value)) throw new Error(`${name} must be ${wanted}, not ${JSON.stringify(value)}`);
  return value;
}

export const isPort = (value: string): boolean => /^\d{1,5}$/.test(value) && Number(value) <= 65535;
const isWord = (value: string): boolean => !/\s/.test(value);
const isHttpUrl = (value: string): boolean => /^https?:\/\/[^\s,]+$/.test(value) && URL.canParse(value);
const isUid = (value: string): boolean => value === 'none' || (/^[1-9]\d*$/.test(value) && Number(value) < 2 ** 31);

export function notebookSettings(): Settings {
  const { initImage, gitImage, s3fsImage, s3Endpoint, notebookUid, clusterDomain } = DEFAULT_SETTINGS;
  const uid = setting('NOTEBOOK_UID', String(notebookUid), isUid, 'a uid above 0, or "none"');
  return {
    initImage: setting('DEFAULT_INIT_IMAGE', initImage, isWord, 'an image'),
    gitImage: setting('GIT_IMAGE', gitImage, isWord, 'an image'),
    s3fsImage: setting('S3FS_IMAGE', s3fsImage, isWord, 'an image'),
    s3Endpoint: setting('S3_ENDPOINT', s3Endpoint, isHttpUrl, 'an http:// or https:// URL'),
    notebookUid: uid === 'none' ? undefined : Number(uid),
    clusterDomain: setting('CLUSTER_DOMAIN', clusterDomain, isSubdomain, 'a DNS name'),
  };
}

/** Empty means every namespace. */
export function watchedNamespaces(): string[] {
  const split = (list: string): string[] => list.split(/[\s,]+/).filter(Boolean);
  const list = setting('WATCH_NAMESPACES', '', (value) => split(value).every(isLabel), 'namespaces, comma-separated');
  return [...new Set(split(list))];
}

export function listenAddress(): { host: string; port: number } {
  return {
    host: setting('HOST', '127.0.0.1', isWord, 'an address'),
    port: Number(setting('PORT', '8080', isPort, 'a port number')),
  };
}
