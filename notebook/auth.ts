import type { NotebookSpec } from './schema.ts';

export type AuthMode = 'Token' | 'Password' | 'Open';

/** Fails closed: a misspelt or null key under `auth` means a token, never an open notebook. */
export function authMode({ auth }: Pick<NotebookSpec, 'auth'>): AuthMode {
  if (auth?.password) return 'Password';
  return JSON.stringify(auth) === '{}' ? 'Open' : 'Token';
}
