import { show } from './text.js';

/**
 * The base of every error that Diascope throws. `code` is stable, so match on it; the message is for people.
 *
 * @example
 * if (error instanceof DiascopeError && error.code === 'CONDITION_FAILED') retry();
 */
export class DiascopeError extends Error {
  readonly code: string;

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.name = new.target.name;
    this.code = code;
  }
}

export interface DefinitionFault {
  readonly code: string;
  readonly message: string;
}

/** A definition that cannot work. It lists every fault at once. */
export class DefinitionError extends DiascopeError {
  readonly faults: readonly DefinitionFault[];

  constructor(subject: string, faults: readonly DefinitionFault[]) {
    const lines = faults.map((fault) => `\n  - ${fault.message} [${fault.code}]`);
    super('INVALID_DEFINITION', `${subject} cannot be defined:${lines.join('')}`);
    this.faults = faults;
  }
}

/** Throws a {@link DefinitionError} unless `faults` is empty. */
export function refuseFaults(subject: string, faults: readonly DefinitionFault[]): void {
  if (faults.length > 0) throw new DefinitionError(subject, faults);
}

/** Something names one tenant, and was handed to another. Nothing was written. */
export class TenantMismatchError extends DiascopeError {
  constructor(subject: string, named: string, bound: string) {
    super(
      'TENANT_MISMATCH',
      `${subject} belongs to tenant ${JSON.stringify(named)}, but the bound tenant is ${JSON.stringify(bound)}.`,
    );
  }
}

/** It goes by the code alone, since a config may load its own copy of this package. */
export function hasCode(error: unknown, ...codes: readonly string[]): boolean {
  return codes.includes((error as Partial<DiascopeError> | null | undefined)?.code as string);
}

/** The error for a name that is not among `known`, which its message lists. */
export function unknownName(code: string, noun: string, name: unknown, known: Iterable<string>): DiascopeError {
  const choice = [...new Set(known)].join(', ');
  return new DiascopeError(code, `No ${noun} is named ${show(name)}. There are${choice ? `: ${choice}` : ' none'}.`);
}

/** For a read whose result has no `stale` flag. `advice` says how to get the result all the same. */
export function staleRead(subject: string, advice: string): DiascopeError {
  return new DiascopeError(
    'STALE_READ',
    `${subject} may lack the token's write: it is behind or paused, the write was parked, or the token proves nothing. ${advice}`,
  );
}

export function invalidEvent(message: string, options?: ErrorOptions): DiascopeError {
  return new DiascopeError('INVALID_EVENT', message, options);
}

export function closedError(): DiascopeError {
  return new DiascopeError('CLOSED', 'This app is closed. Open another one.');
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}

/** The same failure, with the place in the caller's input where it happened in front of its message. */
export function locate(error: unknown, place: string): unknown {
  if (error instanceof DiascopeError) error.message = `${place}: ${error.message}`;
  return error;
}
