// The one form in which changed rows are reported, and the two kinds of thing that consume it.

import type { IndexDefinition, Transaction } from '../../db/database.js';
import type { Dialect } from '../../db/dialect.js';
import { RowMap } from '../../db/row-map.js';
import type { Row, RowShape } from '../../db/row-shape.js';
import type { Checkpoint } from '../checkpoints.js';
import type { Generation } from '../generations.js';
import type { InputRows } from './input-rows.js';

/** A stored row, before and after. A new row has no `before`, and a row that is removed has no `after`. */
export interface RowChange {
  readonly before?: Row | undefined;
  readonly after?: Row | undefined;
}

/**
 * What one transaction did to the rows of one table: one entry for each key. Deleted rows are included, since a feed
 * sends them. A transaction that changes more rows than fit in memory reports several sets, one after the other.
 */
export interface ChangeSet {
  readonly table: string;
  /** Where the transaction has moved the table's checkpoints. Undefined when it changed rows in place, as a retry does. */
  readonly position: number | undefined;
  /** `reset` says that a swap has replaced all the rows. */
  readonly rows: readonly RowChange[] | 'reset';
}

/** Hears of a table's changes in the transaction that makes them. */
export type Subscriber = (tx: Transaction, changes: ChangeSet) => Promise<void>;

/**
 * Something outside the graph that follows live tables, such as the feeds. It gives undefined for a table that does not
 * concern it. A writer asks once and remembers the answer, so whoever changes the answer calls `fenceWriters`.
 */
export type ChangeConsumer = (tx: Transaction, table: Generation) => Promise<Subscriber | undefined>;

/** How one generation of a derived read model is computed from the generations that it reads. */
export interface Derivation {
  /** The rows of all its inputs. The first is the source, whose rows a backfill walks. */
  readonly inputs: readonly RowShape[];
  /** The indexes that it needs on its inputs. */
  indexes(dialect: Dialect): IndexDefinition[];
  /** Takes in rows of the source that it has not seen. */
  add(context: DerivationContext, rows: readonly Row[]): Promise<void>;
  /**
   * Takes in the changes of its inputs, by generation. When they come from a backlog, the inputs may have changed again
   * since, and `backlog` has the writes that were merged to give them.
   */
  apply(
    context: DerivationContext,
    changes: ReadonlyMap<number, readonly RowChange[]>,
    backlog?: readonly ChangedRows[],
  ): Promise<void>;
}

export interface DerivationContext {
  /** Where its inputs are read. Nobody else can commit a change to them for the tenants at hand. */
  readonly inputs: InputRows;
  /** Where its own rows are. */
  readonly tx: Transaction;
  /** The tenant's checkpoint, which is stored afterwards if the derivation changes it. */
  checkpointOf(tenant: string): Pick<Checkpoint, 'position' | 'has_parked' | 'filled_to'>;
  /** Whether `has_parked` is set for any of the tenants at hand. */
  hasParked(): boolean;
  report(shape: RowShape, rows: readonly RowChange[]): Promise<void>;
}

/** Changes that one write made to one generation. Each key occurs once. */
export interface ChangedRows {
  readonly generation: number;
  readonly shape: RowShape;
  readonly rows: readonly RowChange[];
}

export function rowOf({ before, after }: RowChange): Row {
  return (after ?? before) as Row;
}

/** By generation, one change for each key: from its first `before` to its last `after`. */
export function mergeChanges(writes: readonly ChangedRows[]): Map<number, readonly RowChange[]> {
  const merged = new Map<number, readonly RowChange[]>();
  for (const { generation, rows } of writes) {
    if (merged.has(generation)) continue;
    const own = writes.filter((write) => write.generation === generation);
    merged.set(generation, own.length === 1 ? rows : mergeOnce(own));
  }
  return merged;
}

const mergedByLast = new WeakMap<ChangedRows, { writes: readonly ChangedRows[]; rows: RowChange[] }>();

/** Dependents that take the same writes get the same list, and so share all that is worked out from it. */
function mergeOnce(writes: readonly ChangedRows[]): RowChange[] {
  const last = writes.at(-1) as ChangedRows;
  const known = mergedByLast.get(last);
  if (known?.writes.length === writes.length && known.writes.every((write, at) => write === writes[at]))
    return known.rows;
  // A key can be added twice only if it is removed in between.
  const onlyAdds = writes.every(({ rows }) => rows.every(({ before }) => !before));
  const rows = onlyAdds
    ? ([] as RowChange[]).concat(...writes.map((write) => write.rows))
    : mergeByKey(writes, last.shape.keyLength);
  mergedByLast.set(last, { writes, rows });
  return rows;
}

function mergeByKey(writes: readonly ChangedRows[], keyLength: number): RowChange[] {
  const byKey = new RowMap<RowChange>(keyLength);
  for (const { rows } of writes) {
    for (const change of rows) {
      const earlier = byKey.at(byKey.add(rowOf(change), change));
      if (earlier !== change) byKey.set(rowOf(change), { before: earlier.before, after: change.after });
    }
  }
  return byKey.values().filter(({ before, after }) => before || after);
}
