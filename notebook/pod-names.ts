// Names, paths and exit codes that the Pod's containers, their scripts and the diagnosis share.
import { MARIMO_CONTAINER } from './names.ts';

export const CONTENT_CONTAINER = 'copy-content';
export const GIT_CONTAINER = 'git-clone';
export const SECRETS_CONTAINER = 'wait-for-secrets';

/** No sidecar may take these names, nor the `mountName` of a `cw://` mount. */
export const RESERVED_CONTAINERS = [MARIMO_CONTAINER, CONTENT_CONTAINER, GIT_CONTAINER, SECRETS_CONTAINER];

/** The marimo container's own scratch space: the token, installed packages, and a home if the image has none. */
export const STATE_DIR = '/run/marimo';
export const TOKEN_FILE = `${STATE_DIR}/token`;
export const PASSWORD_DIR = '/etc/marimo';
export const PASSWORD_FILE = `${PASSWORD_DIR}/password`;
export const CONTENT_VOLUME = 'notebook-content';

/** The first line of the start script in every template version: it marks a command that passes its arguments on. */
export const START_MARK = '#start-marimo\n';

/** How a helper tells the diagnosis what went wrong, with no text that could hold a credential. */
export const EXIT = { staleContent: 75, missingFile: 76, gitDenied: 77, gitNoRef: 78, gitUnreachable: 79 } as const;
