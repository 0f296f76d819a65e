import type { Resource } from '../kube/resources.ts';
import type { Notebook } from './schema.ts';

export const NOTEBOOKS: Resource<Notebook> = {
  apiVersion: 'marimo.io/v1alpha1',
  kind: 'MarimoNotebook',
  plural: 'marimos',
};

export const FIELD_MANAGER = 'marimo-serverless';

export const HASH_ANNOTATION = 'marimo.io/pod-spec-hash';
export const FIELD_DIGESTS_ANNOTATION = 'marimo.io/field-digests';
export const TEMPLATE_ANNOTATION = 'marimo.io/template-version';
export const RESTARTED_AT_ANNOTATION = 'marimo.io/restarted-at';
export const ALLOW_OPEN_ANNOTATION = 'marimo.io/allow-unauthenticated';
export const SOURCE_HASH_ANNOTATION = 'marimo.io/source-hash';
export const CREATED_FOR_ANNOTATION = 'marimo.io/created-for';

/** A reason of RestartPending, which the webhook reads too. */
export const VOLUME_NOT_MOUNTED = 'VolumeNotMounted';

export const MARIMO_CONTAINER = 'marimo';
export const DATA_VOLUME = 'notebook-data';
export const NOTEBOOK_DIR = '/home/marimo/notebooks';

export const CONFIG_MAP_SUFFIX = '-content';
/** Markdown content has this key too: Pods adopted from marimo-operator expect it. */
export const CONTENT_KEY = 'notebook.py';
/** SHA-256 (hex) of the content that marimo-operator left in the ConfigMap, and so last copied onto the volume. */
export const ADOPTED_DIGEST_KEY = 'adopted.sha256';

/** `managed-by` keeps marimo-operator's value, so that its children, and users' selectors, carry over. */
export const CHILD_SELECTOR = 'app.kubernetes.io/name=marimo,app.kubernetes.io/managed-by=marimo-operator';

export function childLabels(name: string): Record<string, string> {
  return {
    'app.kubernetes.io/name': 'marimo',
    'app.kubernetes.io/instance': name,
    'app.kubernetes.io/managed-by': 'marimo-operator',
  };
}

export function configMapName(name: string): string {
  return name + CONFIG_MAP_SUFFIX;
}
