// The init container that puts `content` or `source` in the notebook folder.
import { unescape } from 'node:querystring';
import type { V1Container, V1EnvVar } from '@kubernetes/client-node';
import { sha256 } from './hash.ts';
import { configMapName, NOTEBOOK_DIR } from './names.ts';
import { GIT_SCRIPT } from './pod-git-script.ts';
import { CONTENT_CONTAINER, CONTENT_VOLUME, GIT_CONTAINER } from './pod-names.ts';
import { DATA_MOUNT, initResources, literal, ourSecurityContext, type Part, shell } from './pod-parts.ts';
import { CONTENT_SCRIPT } from './pod-scripts.ts';
import type { Notebook, NotebookSpec } from './schema.ts';
import type { Settings } from './settings.ts';

export const PASSWD_ANNOTATION = 'marimo.io/git-passwd';

const CONTENT_DIR = '/content';
const PASSWD_VOLUME = 'git-passwd';
const MARIMO_FENCE = /```(?:python\s*\{\.marimo\}|\{python\s+marimo\})/;

/** The kubectl plugin's rule, except that a Python notebook may quote a marimo code fence. */
export function contentFile(content: string): string {
  const isMarkdown = /^\s*---/.test(content) || (MARIMO_FENCE.test(content) && !/^app = marimo\.App\(/m.test(content));
  return isMarkdown ? 'notebook.md' : 'notebook.py';
}

/** Git quotes its URL in errors and stores it on the volume, so credentials reach it another way. */
function splitCredentials(source: string): { url: string; env: V1EnvVar[] | undefined } {
  const [whole, scheme, userInfo] = /^(https?:\/\/)([^/]*)@/i.exec(source) ?? [];
  if (whole === undefined || userInfo === undefined) return { url: source, env: undefined };
  const [username = '', ...password] = userInfo.split(':');
  return {
    url: scheme + source.slice(whole.length),
    env: [
      { name: 'URL_USERNAME', value: literal(unescape(username)) },
      { name: 'URL_PASSWORD', value: literal(unescape(password.join(':'))) },
    ],
  };
}

/** ssh refuses to run under a uid that /etc/passwd does not list. The Pod carries the line in an annotation. */
export function passwdForSsh(spec: NotebookSpec, settings: Settings): string | undefined {
  if (spec.content || !spec.source || /^(https?|git):\/\//i.test(spec.source)) return undefined;
  const { runAsUser, runAsGroup = 0 } = ourSecurityContext(spec, settings);
  return runAsUser ? `git:x:${runAsUser}:${runAsGroup}::/tmp:/bin/sh\n` : undefined;
}

export function filesPart({ metadata, spec }: Notebook, settings: Settings): Part | undefined {
  const helper = (name: string, image: string, script: string, args: string[]): V1Container => ({
    name,
    image,
    command: shell(script, name),
    args: args.map(literal),
    workingDir: NOTEBOOK_DIR,
    volumeMounts: [DATA_MOUNT],
    resources: initResources(spec),
    securityContext: ourSecurityContext(spec, settings),
  });

  if (spec.content) {
    const args = [contentFile(spec.content), sha256(spec.content), CONTENT_DIR];
    const container = helper(CONTENT_CONTAINER, settings.initImage, CONTENT_SCRIPT, args);
    container.volumeMounts?.push({ name: CONTENT_VOLUME, mountPath: CONTENT_DIR, readOnly: true });
    return { container, volumes: [{ name: CONTENT_VOLUME, configMap: { name: configMapName(metadata.name) } }] };
  }
  if (!spec.source) return undefined;

  const { url, env } = splitCredentials(spec.source);
  const container = { ...helper(GIT_CONTAINER, settings.gitImage, GIT_SCRIPT, [url, spec.sourceRef ?? '']), env };
  if (!passwdForSsh(spec, settings)) return { container, volumes: [] };
  container.volumeMounts?.push({ name: PASSWD_VOLUME, mountPath: '/etc/passwd', subPath: 'passwd', readOnly: true });
  const items = [{ path: 'passwd', fieldRef: { fieldPath: `metadata.annotations['${PASSWD_ANNOTATION}']` } }];
  return { container, volumes: [{ name: PASSWD_VOLUME, downwardAPI: { items } }] };
}
