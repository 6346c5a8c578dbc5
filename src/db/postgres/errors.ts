import { DiascopeError, messageOf } from '../../common/errors.js';
import { DatabaseError, stateOf } from '../database-error.js';

/** These report as a limit on the data that the server has run out of transaction IDs, or of room for notifications. */
const EXHAUSTED = ['GetNewTransactionId', 'GetNewMultiXactId', 'PreCommit_Notify'];

/** Proxies report a server that they cannot reach as XX000, and so does the server some races with a change of schema. */
const PASSING = /^(08|40|53|55P03|57|58|25006|25P0[34]|XX000)/;

/** A wrong role, password or database, or no right to connect. */
const WRONG_URL = /^(28|3D|42501)/;

/** Node.js does not know the authority behind the server's certificate. */
const UNKNOWN_AUTHORITY = /SELF_SIGNED_CERT|^UNABLE_TO_(GET_ISSUER_CERT|VERIFY_LEAF_SIGNATURE)/;
const NEEDS_TLS = /no encryption|SSL (connection is )?required/;
const TLS_ADVICE =
  "Download your provider's CA certificate, and add sslmode=verify-full&sslrootcert=FILE to the URL's query, or give your own pool ssl: { ca }.";

/** At the first connection, such an error is a mistake to report. Later it is an outage, as when a password is rotated. */
export function translateOpenError(error: unknown): DiascopeError {
  const translated = translateError(error);
  if (UNKNOWN_AUTHORITY.test(stateOf(translated)) || NEEDS_TLS.test(messageOf(translated)))
    return new DatabaseError('DATABASE_ERROR', translated.cause, TLS_ADVICE);
  return WRONG_URL.test(stateOf(translated)) ? new DatabaseError('DATABASE_ERROR', translated.cause) : translated;
}

export function translateError(error: unknown): DiascopeError {
  if (error instanceof DiascopeError) return error;
  const { severity, code = '', routine = '' } = error as { severity?: string; code?: string; routine?: string };
  // What the server itself did not say comes from the connection, and a fatal error ends that.
  if (!severity || /^(FATAL|PANIC)$/.test(severity) || PASSING.test(code) || EXHAUSTED.includes(routine))
    return new DatabaseError('DATABASE_UNAVAILABLE', error);
  // Data exceptions, constraints, size limits, and what a trigger raises.
  if (/^(22|23|54|P0001)/.test(code)) return new DatabaseError('DATA_REFUSED', error);
  return new DatabaseError(code === '42P01' ? 'MISSING_TABLE' : 'DATABASE_ERROR', error);
}

export function isReadOnly(error: unknown): boolean {
  return stateOf(error) === '25006';
}
