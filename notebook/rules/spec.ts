// The rules on a notebook's own fields that need neither CEL nor the rendered Pod.
import { isLabel, isSubdomain } from '../../kube/names.ts';
import { sidecarPortName } from '../children.ts';
import { below, forEachRepeat, quote, type Report } from '../findings.ts';
import { MountError, mountName, mountPointOf, parseMount } from '../mounts.ts';
import { RESERVED_CONTAINERS } from '../pod-names.ts';
import type { Notebook, NotebookSpec } from '../schema.ts';
import { checkContainer } from './container.ts';
import { USE_LABEL, USE_SUBDOMAIN } from './names.ts';
import { checkQuantity } from './resources.ts';

/** What a ConfigMap holds. */
export const MAX_CONTENT_BYTES = 1024 * 1024;
const MAX_SOURCE_LENGTH = 2048;

export function checkName({ metadata: { name, generateName } }: Notebook, report: Report): void {
  const isGenerated =
    typeof generateName === 'string' && typeof name === 'string' && name.startsWith(generateName.slice(0, 58));
  if (typeof name !== 'string' || name === '') report('is required: add a name, or generateName', 'metadata', 'name');
  else if (!isLabel(name) || /^\d/.test(name)) {
    report(
      'cannot name a Service: use up to 63 lower-case letters, digits and "-", starting with a letter and ending ' +
        'with a letter or digit',
      'metadata',
      isGenerated ? 'generateName' : 'name',
    );
  }
}

function checkStorage({ size, storageClassName }: NonNullable<NotebookSpec['storage']>, report: Report): void {
  if (checkQuantity(size, below(report, 'size')) === 0n) report('must be above zero, such as 1Gi', 'size');
  if (storageClassName && !isSubdomain(storageClassName)) {
    report(`${quote(storageClassName)} cannot name a storage class: ${USE_SUBDOMAIN}`, 'storageClassName');
  }
}

/** No part may start with "-", which ssh would read as an option. `ext::` and the like run commands. */
function isGitUrl(source: string): boolean {
  if (source.length > MAX_SOURCE_LENGTH || /[\s\p{C}]/u.test(source)) return false;
  if (!source.includes('://')) return /^(\w[\w.-]*@)?\w[\w.-]*:[^:-]/.test(source);
  const url = /^(https?|ssh|git):\/\/[^/]/.test(source) && URL.canParse(source) ? new URL(source) : undefined;
  return url !== undefined && /^[\w[]/.test(url.hostname) && !url.username.startsWith('-');
}

/** The rules of `git check-ref-format`, and nothing that `git fetch` would read as an option or a refspec. */
function isGitRef(ref: string): boolean {
  const malformed = /[\s\p{C}~^:?*[\\]|\.\.|@\{|\/\/|^[-+/]|[./]$|(^|\/)\.|\.lock(\/|$)|^@$/u;
  return ref.length <= 255 && !malformed.test(ref);
}

function checkCode({ source, sourceRef, content }: NotebookSpec, report: Report): void {
  if (source && !isGitUrl(source)) {
    report('must be a git URL, such as https://example.com/team/repo.git or git@example.com:team/repo.git', 'source');
  }
  if (sourceRef && !source) report('needs source: add it, or remove sourceRef', 'sourceRef');
  else if (sourceRef && !isGitRef(sourceRef)) {
    report('must be a branch, a tag or a commit, such as main or v1.2', 'sourceRef');
  }
  const bytes = content ? Buffer.byteLength(content) : 0;
  if (bytes > MAX_CONTENT_BYTES) {
    report(`is ${bytes} bytes, and a ConfigMap holds ${MAX_CONTENT_BYTES}: put it in git and use source`, 'content');
  }
}

function isBaseUrl(baseUrl: string): boolean {
  return baseUrl.length <= 1024 && /^(\/(?!\.\.?(\/|$))[\w.~@-]+)+$/.test(baseUrl);
}

function checkSidecars({ port, sidecars = [], mounts = [] }: NotebookSpec, report: Report): void {
  const ours = [...RESERVED_CONTAINERS, ...mounts.flatMap((uri, i) => (uri.startsWith('cw://') ? mountName(i) : []))];
  sidecars.forEach((sidecar, index) => {
    const { name, exposePort } = sidecar;
    const here = below(report, index);
    if (!isLabel(name)) here(`${quote(name)} cannot name a container: ${USE_LABEL}`, 'name');
    else if (ours.includes(name)) here(`${quote(name)} names one of our containers: choose another`, 'name');
    if (exposePort === port) here(`marimo listens on port ${port}: choose another, or change spec.port`, 'exposePort');
    checkContainer(sidecar, here);
  });
  forEachRepeat(
    sidecars,
    ({ name }) => sidecarPortName(name),
    (index) => report('another sidecar has this name: choose another', index, 'name'),
  );
  forEachRepeat(
    sidecars,
    ({ exposePort }) => exposePort,
    (index) => report('another sidecar exposes this port: choose another', index, 'exposePort'),
  );
}

function checkMounts(mounts: string[], report: Report): void {
  const mountPoints = mounts.map((uri, index) => {
    try {
      const mount = parseMount(uri);
      return mount.scheme === 'cw' ? mountPointOf(mount, index) : undefined;
    } catch (error) {
      if (!(error instanceof MountError)) throw error;
      report(error.message, index);
      return undefined;
    }
  });
  forEachRepeat(
    mountPoints,
    (path) => path,
    (index) => report('another bucket is mounted there: choose another path', index),
  );
}

export function checkSpec(spec: NotebookSpec, report: Report): void {
  const { image, env, resources, storage, baseUrl, sidecars, mounts } = spec;
  checkContainer({ image, env, resources }, report);
  checkCode(spec, report);
  if (storage) checkStorage(storage, below(report, 'storage'));
  if (baseUrl && !isBaseUrl(baseUrl)) {
    report('must be a path such as /team/nb: letters, digits and "-_.~@" after each "/", and no "/" last', 'baseUrl');
  }
  if (sidecars) checkSidecars(spec, below(report, 'sidecars'));
  if (mounts) checkMounts(mounts, below(report, 'mounts'));
}
