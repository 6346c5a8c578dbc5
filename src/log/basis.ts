// A write that was made of stored data must not bring back what an erasure has removed since that data was read. Every
// erasure raises the revision of the store's rules, and a commit stores nothing under any revision but the current one. So
// a write is checked against the log only when the revision has changed, and no erasure fits between the check and the commit.

import { DiascopeError } from '../common/errors.js';
import type { Executor } from '../db/database.js';

/** What a write was made of. */
export interface Basis {
  /** If it is set, only this tenant's events count, so that a caller who names sequences learns nothing of other tenants. */
  readonly tenant?: string;
  /** The writer's revision of the rules before the data was read. Without it, the check always runs. */
  readonly revision?: number;
  /** The events that were read. A row does not say which events made it, so it gives `unknown`, and any erasure counts. */
  readonly sequences: readonly number[] | 'unknown';
}

export function erasedBasisError(): DiascopeError {
  return new DiascopeError(
    'CONDITION_FAILED',
    'This write was made of data that has been erased since, so nothing was written.',
  );
}

/** Gives what tells, of each of `bases`, whether one of its events may have been erased. */
export async function findErased(db: Executor, bases: readonly Basis[]): Promise<(basis: Basis) => boolean> {
  const { table, parameter, oneOf } = db.dialect;
  const all = bases.flatMap(({ sequences }) => (sequences === 'unknown' ? [] : sequences));
  const read = oneOf('sequence', parameter(1), all);
  const sql = `select sequence, tenant from ${table('diascope_events')} where ${read.sql} and payload is null`;
  const owners = new Map((all.length > 0 ? await db.rows(sql, [read.parameter]) : []) as [number, string][]);
  return ({ tenant, sequences }) =>
    sequences === 'unknown' ||
    sequences.some((sequence) => (tenant === undefined ? owners.has(sequence) : owners.get(sequence) === tenant));
}
