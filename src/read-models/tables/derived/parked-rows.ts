// The dead letters of a join or a rollup, which are rows and not events. A generation holds the outputs of exactly those
// rows that have no dead letter, so a row that has one has nothing to take out, even after `row` has been fixed.
// A group whose sum is out of range is a dead letter too. Its totals are kept there until they fit again.

import { hash } from 'node:crypto';
import type { Executor } from '../../../db/database.js';
import type { Row } from '../../../db/row-shape.js';
import { type StoreTables, storeShape } from '../../../db/store-tables.js';
import { describeFault } from '../../../log/fault.js';
import type { DerivationContext } from '../../../runner/graph/change-set.js';
import type { DerivedPlan } from './derived-plan.js';

export const PARKED_ROWS = storeShape('diascope_parked_rows');

export type ParkedRow = StoreTables['diascope_parked_rows'];
export type StoredParkedRow = [
  generation: number,
  id: string,
  tenant: string,
  key: string,
  totals: string | null,
  message: string,
];

/** A row of the source, or a group of the rollup itself. */
type Subject = 'row' | 'group';

/** Changes to the dead letters of one generation, until they are written. */
export class ParkedRows {
  readonly #context: DerivationContext;
  readonly #plan: DerivedPlan;
  readonly #generation: number;
  readonly #parked: Row[] = [];
  readonly #released: Row[] = [];

  constructor(context: DerivationContext, plan: DerivedPlan, generation: number) {
    this.#context = context;
    this.#plan = plan;
    this.#generation = generation;
  }

  /** Removes the dead letters of these rows or groups. Gives those that had one, with a group's totals. */
  async release(subject: Subject, all: readonly Row[]): Promise<Map<Row, string | null>> {
    const { tx, checkpointOf, hasParked } = this.#context;
    const found = new Map<Row, string | null>();
    const rows = hasParked() ? all.filter((row) => checkpointOf(row[0] as string).has_parked) : [];
    if (rows.length === 0) return found;
    const keys = rows.map((row) => [this.#generation, idOf(subject, this.#keyOf(subject, row))]);
    for (const [index, deadLetter] of (await tx.loadRows(PARKED_ROWS, keys)).entries()) {
      if (!deadLetter) continue;
      found.set(rows[index] as Row, (deadLetter as StoredParkedRow)[4]);
      this.#released.push(deadLetter);
    }
    return found;
  }

  /** Only a group has `totals`. */
  park(row: Row, error: unknown, totals?: string): void {
    const subject = totals === undefined ? 'row' : 'group';
    const [tenant, key] = [row[0] as string, this.#keyOf(subject, row)];
    const { message } = describeFault(error, 'ROLLUP_FAILED');
    this.#parked.push([this.#generation, idOf(subject, key), tenant, key, totals ?? null, message, Date.now()]);
    this.#context.checkpointOf(tenant).has_parked = 1;
  }

  async write(): Promise<void> {
    await this.#context.tx.deleteRows(PARKED_ROWS, this.#released);
    await this.#context.tx.upsertRows(PARKED_ROWS, this.#parked);
  }

  #keyOf(subject: Subject, row: Row): string {
    const { layout } = subject === 'row' ? this.#plan.source : this.#plan.own;
    return JSON.stringify(row.slice(0, layout.keyLength));
  }
}

/** It is the same in every generation, and starts with a letter so that no command line takes it for an option. */
function idOf(subject: Subject, key: string): string {
  return `${subject}-${hash('sha256', key, 'hex').slice(0, 32)}`;
}

export function parkedRowsOf({ sql }: Executor, generation: number, tenant?: string) {
  return sql
    .selectFrom('diascope_parked_rows')
    .where('generation', '=', generation)
    .$if(tenant !== undefined, (rows) => rows.where('tenant', '=', tenant as string));
}

/** Whether the live generation of a join or a rollup has left out any of the tenant's rows or groups. */
export async function hasParkedRows(db: Executor, name: string, tenant: string): Promise<boolean> {
  const { table, parameter } = db.dialect;
  const found = await db.rows(
    `select 1 from ${table('diascope_generations')} g join ${table('diascope_parked_rows')} r on r.generation = g.id
     where g.name = ${parameter(1)} and g.state = 'live' and g.state <> 'retired' and r.tenant = ${parameter(2)} limit 1`,
    [name, tenant],
  );
  return found.length > 0;
}
