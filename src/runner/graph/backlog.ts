// A derived generation's backlog: the changes of its inputs that were committed by a process that could not run it,
// because it is paused, or is being built elsewhere, or belongs to another release. Whoever can run it applies them later.

import type { Executor, Transaction } from '../../db/database.js';
import { keyedPages } from '../../db/keyed-pages.js';
import type { Row, RowShape } from '../../db/row-shape.js';
import { storeShape } from '../../db/store-tables.js';
import { bytesOfRow } from '../../db/wide-rows.js';
import type { Checkpoint } from '../checkpoints.js';
import { type ChangedRows, type RowChange, rowOf } from './change-set.js';
import { OUTDATED } from './edges.js';

const BACKLOG = storeShape('diascope_backlog');
/** The changed rows that one partition may have waiting. Past that a rebuild is cheaper, and the backlog is dropped. */
const MAX_BACKLOG = 250_000;
const BYTES_PER_ENTRY = 2 ** 19;

type Entry = [generation: number, partition: number, revision: number, tenant: string, changes: string];

export async function addToBacklog(
  tx: Transaction,
  checkpoint: Checkpoint,
  tenant: string,
  write: ChangedRows,
): Promise<void> {
  const { generation, partition } = checkpoint;
  checkpoint.backlog = (checkpoint.backlog ?? 0) + write.rows.length;
  if (checkpoint.backlog > MAX_BACKLOG) {
    Object.assign(checkpoint, { position: OUTDATED, backlog: null });
    await tx.run(tx.sql.deleteFrom('diascope_backlog').where(({ and }) => and({ generation, partition })));
    return;
  }
  const entries: Entry[] = [];
  for (let next = 0; next < write.rows.length; ) {
    const start = next;
    for (let bytes = 0; next < write.rows.length && bytes < BYTES_PER_ENTRY; next++)
      bytes += bytesOfRow(rowOf(write.rows[next] as RowChange));
    const changes = JSON.stringify({ ...write, rows: write.rows.slice(start, next) });
    entries.push([generation, partition, ++checkpoint.revision, tenant, changes]);
  }
  await tx.insertRows(BACKLOG, entries);
}

/** Removes a partition's backlog, or one tenant's part of it, and gives it in order, a page at a time. */
export async function* takeBacklog(
  tx: Transaction,
  checkpoint: Checkpoint,
  inputs: readonly RowShape[],
  tenant?: string,
): AsyncGenerator<ChangedRows[]> {
  const prefix = [checkpoint.generation, checkpoint.partition];
  for await (const page of checkpoint.backlog ? keyedPages(tx, BACKLOG, { prefix, measured: true }) : []) {
    const entries = (page as Entry[]).filter((entry) => entry[3] === (tenant ?? entry[3]));
    const writes = entries.map((entry) => {
      const write: ChangedRows = JSON.parse(entry[4]);
      return inShape(write, inputs.find(({ table }) => table === write.shape.table) as RowShape);
    });
    await tx.deleteRows(BACKLOG, entries as Row[]);
    checkpoint.backlog = writes.reduce((left, { rows }) => left - rows.length, checkpoint.backlog ?? 0) || null;
    yield writes;
  }
}

/** These tenants' part of a generation's backlog, a page at a time. */
export async function* readBacklog(
  db: Executor,
  generation: number,
  tenants: readonly string[],
): AsyncGenerator<ChangedRows[]> {
  for await (const page of keyedPages(db, BACKLOG, {
    prefix: [generation],
    among: ['tenant', tenants],
    measured: true,
  }))
    yield (page as Entry[]).map((entry) => JSON.parse(entry[4]));
}

/** Two releases may declare the columns of one version in different orders. */
export function inShape(write: ChangedRows, shape: RowShape): ChangedRows {
  const slots = shape.columns.map(({ name }) => write.shape.columns.findIndex((each) => each.name === name));
  const reorder = (row: Row | undefined): Row | undefined => row && slots.map((slot) => row[slot] ?? null);
  const rows = write.rows.map(({ before, after }) => ({ before: reorder(before), after: reorder(after) }));
  return { ...write, shape, rows };
}

export async function hasBacklog(db: Executor, generation: number, tenant: string): Promise<boolean> {
  const entries = db.sql.selectFrom('diascope_backlog').select('revision');
  return (await db.all(entries.where(({ and }) => and({ generation, tenant })).limit(1))).length > 0;
}

export async function tenantsWithBacklog(db: Executor, generations: readonly { id: number }[]): Promise<Set<string>> {
  const ids = [0, ...generations.map(({ id }) => id)];
  const tenants = db.sql.selectFrom('diascope_backlog').select('tenant').distinct().where('generation', 'in', ids);
  return new Set((await db.all(tenants)).map(({ tenant }) => tenant));
}
