// The events that a read model has not applied. A dead letter belongs to one generation, and can be retried.
// A discard belongs to the read model's name, so that every later generation skips the same events.

import type { Executor, Transaction } from '../db/database.js';
import type { Row } from '../db/row-shape.js';
import { storeShape } from '../db/store-tables.js';
import { describeFault } from '../log/fault.js';
import type { Park } from './consumer.js';

const DEAD_LETTERS = storeShape('diascope_dead_letters');

/** Where a generation's dead letters are: the events that it has parked, or for a join or a rollup the rows. */
export const DEAD_LETTER_TABLES = ['diascope_dead_letters', 'diascope_parked_rows'] as const;

/** How many dead letters each generation has. One that has none is absent. */
export async function countDeadLetters(db: Executor, tenant?: string): Promise<Map<number, number>> {
  const counts = new Map<number, number>();
  for (const table of DEAD_LETTER_TABLES) {
    const all = db.sql.selectFrom(table).select(({ fn }) => ['generation', fn.countAll<number>().as('count')]);
    const deadLetters = tenant === undefined ? all : all.where('tenant', '=', tenant);
    for (const { generation, count } of await db.all(deadLetters.groupBy('generation'))) counts.set(generation, count);
  }
  return counts;
}

/** The dead letters of one batch, until they are written with it. */
export class Parking {
  readonly #generation: number;
  readonly #rows = new Map<number, Row>();

  constructor(generation: number) {
    this.#generation = generation;
  }

  get count(): number {
    return this.#rows.size;
  }

  /** As rows of `diascope_dead_letters`. */
  get rows(): Row[] {
    return [...this.#rows.values()];
  }

  get sequences(): number[] {
    return [...this.#rows.keys()];
  }

  has(sequence: number): boolean {
    return this.#rows.has(sequence);
  }

  readonly park: Park = ({ sequence, tenantId, type }, error) => {
    const { code, message } = describeFault(error, 'HANDLER_FAILED');
    this.#rows.set(sequence, [this.#generation, sequence, tenantId, type, code, message, Date.now()]);
  };

  async write(tx: Transaction): Promise<void> {
    if (this.#rows.size > 0) await tx.upsertRows(DEAD_LETTERS, [...this.#rows.values()]);
  }
}

const DISCARDS = storeShape('diascope_discards');

export function recordDiscards(tx: Transaction, name: string, sequences: readonly number[]): Promise<void> {
  return tx.upsertRows(
    DISCARDS,
    sequences.map((sequence) => [name, sequence, Date.now()]),
  );
}

/** Every event that was discarded for the read model. */
export async function discardedSequences(db: Executor, name: string): Promise<Set<number>> {
  const discards = await db.all(db.sql.selectFrom('diascope_discards').select('sequence').where('name', '=', name));
  return new Set(discards.map(({ sequence }) => sequence));
}

/** For each generation, the discarded events that it has yet to reach. After a restore, that is all of them. */
export async function discardsAhead(db: Executor): Promise<Map<number, Set<number>>> {
  const { table } = db.dialect;
  const rows = await db.rows(
    `select g.id, d.sequence from ${table('diascope_generations')} g cross join ${table('diascope_discards')} d
     where g.state <> 'retired' and d.name = g.name
       and d.sequence > (select min(position) from ${table('diascope_checkpoints')} where generation = g.id)`,
    [],
  );
  const ahead = new Map<number, Set<number>>();
  for (const [id, sequence] of rows as [number, number][])
    ahead.set(id, (ahead.get(id) ?? new Set<number>()).add(sequence));
  return ahead;
}
