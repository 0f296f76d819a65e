// Env values, arguments, commands, content and credentials in URLs never reach a log, an Event or a status.
import type { NotebookSpec } from '../notebook/schema.ts';

const SECRET_KEYS = new Set(['value', 'args', 'command', 'content']);
const URL_CREDENTIAL = /(?<=:\/\/)[^/\s]*(?=@)/g;
/** Hiding these would garble a message and protect nothing. */
const isTrivial = (text: string): boolean => text.length < 4 || text === 'true' || text === 'false';

const MAX_INPUT = 16_384;
const MAX_OUTPUT = 1024;
const TELLING_PREFIX = 32;
const HIDDEN = '[hidden]';

function* secretsIn(value: unknown, isSecret = false): Generator<string> {
  if (typeof value === 'string') {
    yield* isSecret ? value.split(/\r?\n/) : (value.match(URL_CREDENTIAL) ?? []).flatMap((user) => user.split(':'));
  } else if (typeof value === 'object' && value !== null) {
    for (const [key, member] of Object.entries(value)) yield* secretsIn(member, isSecret || SECRET_KEYS.has(key));
  }
}

/** Never ends in half a character, which the API server would refuse. */
export function clip(text: string, length: number): string {
  return text.slice(0, length).toWellFormed();
}

/** As it is, in quotes, and as Go's JSON encoder spells it. */
function spellings(secret: string): string[] {
  const quoted = JSON.stringify(secret).slice(1, -1);
  return [secret, quoted, quoted.replace(/[&<>]/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`)];
}

/** For words of the API server, of other webhooks and of the kubelet, any of which may quote what they were given. */
export function withoutSecrets(message: string, spec: NotebookSpec): string {
  let text = message.slice(0, MAX_INPUT);
  const secrets = [...secretsIn(spec)].filter((secret) => !isTrivial(secret)).flatMap(spellings);
  for (const secret of [...new Set(secrets)].sort((a, b) => b.length - a.length)) {
    text = text.replaceAll(secret, HIDDEN);
    // A long one may have been cut short, and then nothing shows where it ends.
    const start = secret.length > TELLING_PREFIX ? text.indexOf(secret.slice(0, TELLING_PREFIX)) : -1;
    if (start >= 0) text = text.slice(0, start) + HIDDEN;
  }
  return clip(text.replace(URL_CREDENTIAL, HIDDEN), MAX_OUTPUT);
}

/** A copy that may be logged. */
export function loggable(object: object): unknown {
  return JSON.parse(JSON.stringify(object, (key, value: unknown) => (SECRET_KEYS.has(key) ? undefined : value)));
}
