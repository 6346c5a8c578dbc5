import { z } from 'zod';
import { DiascopeError } from '../../common/errors.js';
import type { Logger } from '../../common/logger.js';
import { type DocumentConflictError, OPERATIONS } from '../../log/document-changes.js';
import { json } from './respond.js';

/** The `error` of an envelope, and its status. */
const STATUSES = {
  InvalidRequest: 400,
  Unauthorized: 401,
  Forbidden: 403,
  NotFound: 404,
  ProjectionNotFound: 404,
  ConcurrencyException: 409,
  Conflict: 409,
  PayloadTooLarge: 413,
  TooManyWatches: 429,
  InternalError: 500,
  WriteQueueFull: 503,
  TooManyStreams: 503,
  TooManyReads: 503,
  ShuttingDown: 503,
  Unavailable: 503,
} as const;

export type FailureName = keyof typeof STATUSES;

const NAMES: Readonly<Record<string, FailureName>> = {
  INVALID_REQUEST: 'InvalidRequest',
  INVALID_ARGUMENT: 'InvalidRequest',
  INVALID_EVENT: 'InvalidRequest',
  INVALID_QUERY: 'InvalidRequest',
  INVALID_DOCUMENT: 'InvalidRequest',
  DOCUMENT_OWNED: 'InvalidRequest',
  PROJECTOR_FAILED: 'InvalidRequest',
  UNAUTHORIZED: 'Unauthorized',
  FORBIDDEN: 'Forbidden',
  TENANT_MISMATCH: 'Forbidden',
  NOT_FOUND: 'NotFound',
  CONDITION_FAILED: 'ConcurrencyException',
  DOCUMENT_CONFLICT: 'ConcurrencyException',
  DOCUMENT_TOO_LARGE: 'PayloadTooLarge',
  ID_CONFLICT: 'Conflict',
  TENANT_MOVED: 'Conflict',
  STORE_CHANGED: 'Conflict',
  REQUEST_TOO_LARGE: 'PayloadTooLarge',
  EVENT_TOO_LARGE: 'PayloadTooLarge',
  APPEND_TOO_LARGE: 'PayloadTooLarge',
  WRITE_QUEUE_FULL: 'WriteQueueFull',
  TOO_MANY_STREAMS: 'TooManyStreams',
  TOO_MANY_WATCHES: 'TooManyWatches',
  TOO_MANY_READS: 'TooManyReads',
  HANDLER_TIMEOUT: 'Unavailable',
  SHUTTING_DOWN: 'ShuttingDown',
  CLOSED: 'ShuttingDown',
  DATABASE_UNAVAILABLE: 'Unavailable',
  STORE_UNAVAILABLE: 'Unavailable',
  PROJECTOR_MISSING: 'Unavailable',
  PROJECTOR_NOT_BUILT: 'Unavailable',
  DEFINITION_CHANGED: 'Unavailable',
  DEFINITION_OUTDATED: 'Unavailable',
  KEYS_UNAVAILABLE: 'Unavailable',
};

/** For the routes that read tables. */
export const TABLE_FAILURES = {
  UNKNOWN_TABLE: 'NotFound',
  TABLE_NOT_READY: 'Unavailable',
  DEFINITION_OUTDATED: 'Unavailable',
  STALE_READ: 'Conflict',
  UNSUPPORTED: 'InvalidRequest',
} as const;

/** The protocol sends these with no message. */
const BARE: readonly FailureName[] = ['WriteQueueFull', 'ShuttingDown'];
/** The causes of these name hosts, files and SQL, so they go to the log only. */
const GENERIC: Partial<Record<FailureName, string>> = {
  InternalError: 'The request failed. The log of the server has the cause.',
  Unavailable: 'The server cannot do this now, and its log has the cause. Try again later.',
};
const MAX_MESSAGE = 1000;

export const Failure = z.object({
  error: z.enum(Object.keys(STATUSES)),
  message: z.string().optional(),
  code: z.string().optional().describe('Under /v1: the `code` of the error that the library would throw.'),
  operation: z.enum(OPERATIONS).optional().describe('Under /v1: the list of documents in which a version failed.'),
  index: z.int().optional().describe('Under /v1: the place in its list of the condition or document that failed.'),
});

interface FailureContext {
  readonly method: string;
  readonly path: string;
  readonly errors?: Readonly<Record<string, FailureName>> | undefined;
}

export function toFailure(cause: unknown, context: FailureContext, logger: Logger): Response {
  const { status, body } = describeFailure(cause, context, logger);
  return json(body, body.error === 'Unauthorized' ? { 'www-authenticate': 'Bearer' } : undefined, status);
}

/** The one place where errors become statuses. */
export function describeFailure(
  cause: unknown,
  { method, path, errors }: FailureContext,
  logger: Logger,
): { status: number; body: z.output<typeof Failure> } {
  const known = cause instanceof DiascopeError ? cause : undefined;
  const error = (known && (errors?.[known.code] ?? NAMES[known.code])) ?? 'InternalError';
  if (GENERIC[error]) logger.error({ err: cause, method, path }, `${method} ${path} failed`);
  const message = GENERIC[error] ?? known?.message.slice(0, MAX_MESSAGE);
  const { operation, index }: Partial<DocumentConflictError> =
    error === 'ConcurrencyException' ? (known as DiascopeError) : {};
  const body = path.startsWith('/v1/')
    ? { error, message, code: error === 'InternalError' ? 'INTERNAL_ERROR' : known?.code, operation, index }
    : { error, message: BARE.includes(error) ? undefined : message };
  return { status: STATUSES[error], body };
}
