export interface StatusCause {
  reason?: string;
  message?: string;
  field?: string;
}

/** The body of an API server's error. */
export interface Status {
  code?: number;
  reason?: string;
  message?: string;
  details?: { name?: string; causes?: StatusCause[] };
}

/**
 * The API server answered with an error. It may quote the request, so its words are kept in `status`, which does not
 * enumerate, and stay out of `message`: logging this error leaks nothing.
 */
export class ApiError extends Error {
  readonly code: number;
  readonly #status: Status;

  constructor(request: string, code: number, status: Status) {
    super(`${request}: ${code} ${status.reason ?? ''}`.trimEnd());
    this.code = code;
    this.#status = status;
  }

  get status(): Status {
    return this.#status;
  }
}

export function hasCode(error: unknown, code: number): error is ApiError {
  return error instanceof ApiError && error.code === code;
}

/** Whether the API server judged the request and said no, so that sending it again at once cannot help. */
export function isRefusal(error: unknown): error is ApiError {
  return error instanceof ApiError && error.code < 500 && ![401, 408, 409, 429].includes(error.code);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
