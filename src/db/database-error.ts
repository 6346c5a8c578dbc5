import { DiascopeError, hasCode, messageOf } from '../common/errors.js';

/**
 * - `DATA_REFUSED`: the values themselves were refused, so trying them again cannot help.
 * - `DATABASE_UNAVAILABLE`: the database is down, out of reach, full or locked.
 */
export type DatabaseErrorCode = 'DATA_REFUSED' | 'MISSING_TABLE' | 'DATABASE_UNAVAILABLE' | 'DATABASE_ERROR';

const INTRODUCTIONS: Record<DatabaseErrorCode, string> = {
  DATA_REFUSED: 'The database refused the data',
  MISSING_TABLE: 'A table is missing',
  DATABASE_UNAVAILABLE: 'The database is unavailable',
  DATABASE_ERROR: 'The database reported an error',
};

export class DatabaseError extends DiascopeError {
  declare readonly code: DatabaseErrorCode;

  constructor(code: DatabaseErrorCode, cause: unknown, advice?: string) {
    super(code, `${INTRODUCTIONS[code]}: ${messageOf(cause)}${advice ? `. ${advice}` : ''}`, { cause });
  }
}

/** Whether the same work may succeed once the database is back. */
export function isUnavailable(error: unknown): boolean {
  return hasCode(error, 'DATABASE_UNAVAILABLE');
}

/** Whether the server cancelled the statement, which then changed nothing. */
export function isTimeout(error: unknown): boolean {
  return ['57014', '55P03'].includes(stateOf(error));
}

/** Whether the statement met a timeout of the server, or the pool's `query_timeout`. */
export function tookTooLong(error: unknown): boolean {
  return isTimeout(error) || messageOf(error).endsWith('Query read timeout');
}

/** The SQLSTATE behind a translated error, or else the empty string. */
export function stateOf(error: unknown): string {
  return error instanceof DatabaseError ? ((error.cause as { code?: string } | undefined)?.code ?? '') : '';
}
