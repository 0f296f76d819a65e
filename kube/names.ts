const LABEL = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;

/** RFC 1123: the name of a namespace, a container or a volume. */
export function isLabel(name: string): boolean {
  return name.length <= 63 && LABEL.test(name);
}

/** RFC 1123: the name of most objects. */
export function isSubdomain(name: string): boolean {
  return name.length <= 253 && name.split('.').every((part) => LABEL.test(part));
}
