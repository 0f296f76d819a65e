// Kubernetes' grammars for names, beyond those of objects, each with the words that say how to meet it.
import { isSubdomain } from '../../kube/names.ts';

export const USE_LABEL = 'use up to 63 lower-case letters, digits and "-", with a letter or digit at each end';
export const USE_SUBDOMAIN =
  'use up to 253 lower-case letters, digits, "-" and ".", with a letter or digit at each end';
export const USE_LABEL_VALUE = 'use up to 63 letters, digits, "-", "_" and ".", with a letter or digit at each end';
export const USE_QUALIFIED_NAME = `${USE_LABEL_VALUE}, after an optional prefix such as example.com/`;

export function isLabelValue(value: string): boolean {
  return value.length <= 63 && /^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$/.test(value);
}

/** The key of a label or an annotation, or the name of a resource. */
export function isQualifiedName(key: string): boolean {
  const slash = key.indexOf('/');
  const name = key.slice(slash + 1);
  return name !== '' && isLabelValue(name) && (slash < 0 || isSubdomain(key.slice(0, slash)));
}

/** A key of a Secret or a ConfigMap. */
export function isDataKey(key: string): boolean {
  return /^[-\w.]{1,253}$/.test(key) && key !== '.' && !key.startsWith('..');
}

export function isRelativePath(path: string): boolean {
  return !path.startsWith('/') && !path.split('/').includes('..');
}
