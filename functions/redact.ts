// Env values, arguments, commands, content and credentials in URLs never reach a log, an Event or a status.
import type { NotebookSpec } from '../notebook/schema.ts';

const SECRET_KEYS = new Set(['value', 'args', 'command', 'content']);
const URL_CREDENTIAL = /(?<=:\/\/)[^/\s]*(?=@)/g;
/** Hiding these would garble a message and protect nothing. */
const isTrivial = (text: string): boolean => text.length < 4 || text === 'true' || text === 'false';

const MAX_INPUT = 16_384;
const MAX_OUTPUT = 1024;
const HIDDEN = '[hidden]';

function* secretsIn(value: unknown, isSecret = false): Generator<string> {
  if (typeof value === 'string') {
    yield* isSecret ? value.split(/\r?\n/) : (value.match(URL_CREDENTIAL) ?? []).flatMap((user) => user.split(':'));
  } else if (typeof value === 'object' && value !== null) {
    for (const [key, member] of Object.entries(value)) yield* secretsIn(member, isSecret || SECRET_KEYS.has(key));
  }
}

/** For words of the API server, of other webhooks and of the kubelet, any of which may quote what they were given. */
export function withoutSecrets(message: string, spec: NotebookSpec): string {
  let text = message.slice(0, MAX_INPUT);
  const secrets = [...secretsIn(spec)].filter((secret) => !isTrivial(secret) && secret.length <= MAX_INPUT);
  for (const secret of secrets.sort((a, b) => b.length - a.length)) {
    text = text.replaceAll(secret, HIDDEN).replaceAll(JSON.stringify(secret).slice(1, -1), HIDDEN);
  }
  return text.replace(URL_CREDENTIAL, HIDDEN).slice(0, MAX_OUTPUT);
}

/** A copy that may be logged. */
export function loggable(object: object): unknown {
  return JSON.parse(JSON.stringify(object, (key, value: unknown) => (SECRET_KEYS.has(key) ? undefined : value)));
}
