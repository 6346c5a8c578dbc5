import { DiascopeError, hasCode, messageOf } from '../../common/errors.js';
import type { DocumentOperation } from '../../log/document-changes.js';

/** The server's refusal. `code` is the one that the library would have thrown in its place. */
export class HttpError extends DiascopeError {
  readonly status: number;
  /** For a conflict: which condition or document failed, as in the library's error. */
  declare readonly operation?: DocumentOperation;
  declare readonly index?: number;

  constructor(status: number, code: string, message: string) {
    super(code, message);
    this.status = status;
  }
}

export async function toHttpError(response: Response): Promise<HttpError> {
  const { code, message, operation, index } = ((await response.json().catch(() => undefined)) ?? {}) as Record<
    string,
    unknown
  >;
  return typeof code === 'string' && typeof message === 'string'
    ? Object.assign(new HttpError(response.status, code, message), index !== undefined && { operation, index })
    : new HttpError(
        response.status,
        'UNEXPECTED_RESPONSE',
        `The answer has the status ${response.status}, and is not a Diascope server's. Check the url.`,
      );
}

/** A failure of the network, in which a request or its reply was lost. */
export function connectionFailed(cause: unknown): DiascopeError {
  const reason = cause instanceof Error && cause.cause ? cause.cause : cause;
  return new DiascopeError('CONNECTION_FAILED', `No whole answer came from the server: ${messageOf(reason)}`, {
    cause: reason,
  });
}

export function outcomeUnknown(cause: unknown): DiascopeError {
  const message = `The reply to this write was lost, so it may have been stored. Read before you repeat it. ${messageOf(cause)}`;
  return new DiascopeError('OUTCOME_UNKNOWN', message, { cause });
}

/** Whether the same request may succeed a little later. */
export function isTransient(error: unknown): boolean {
  return error instanceof HttpError ? [429, 502, 503, 504].includes(error.status) : hasCode(error, 'CONNECTION_FAILED');
}

/** Whether a transient failure leaves open that the request was carried out. */
export function leavesDoubt(error: unknown): boolean {
  if (!(error instanceof HttpError)) return !hasCode((error as Error).cause, 'ECONNREFUSED', 'ENOTFOUND');
  return error.status !== 429 && ['DATABASE_UNAVAILABLE', 'UNEXPECTED_RESPONSE'].includes(error.code);
}
