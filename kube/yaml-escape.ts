/** JSON and the yaml library print these as they are. Kubernetes' YAML reader refuses them, or takes them for line breaks. */
export const NEEDS_ESCAPE = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;

/** For text in which such characters stand only within double quotes. */
export function escapeForYaml(text: string): string {
  return text.replace(NEEDS_ESCAPE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
