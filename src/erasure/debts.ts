// What erasures have yet to reach. A debt is written in the transaction that erases the events, so no kill can lose it.
//
//   owed: a generation holds what was made of them ─▶ folded again ─▶ lingering: it is only in free space ─▶ gone
import type { Executor } from '../db/database.js';

export interface Debt {
  erasure: string;
  /** {@link THE_LOG} for the events themselves, which is lingering from the start. */
  generation: number;
  tenant: string;
  state: 'owed' | 'lingering';
  /** When a process last said that it is working on it. This only saves work: paying a debt twice does no harm. */
  active_at: number;
}

export const THE_LOG = 0;

const tables = ({ sql }: Executor) => sql.withTables<{ diascope_erasure_debts: Debt }>();

/** A rollup's generation may be older than its table's, so this is no order to pay them in. */
export function loadDebts(db: Executor): Promise<Debt[]> {
  return db.all(tables(db).selectFrom('diascope_erasure_debts').selectAll().orderBy('erasure').orderBy('generation'));
}

export async function addDebts(db: Executor, debts: readonly Debt[]): Promise<void> {
  await db.run(tables(db).insertInto('diascope_erasure_debts').values(debts));
}

export async function updateDebts(db: Executor, debts: readonly Debt[], changes: Partial<Debt>): Promise<void> {
  for (const { erasure, generation } of debts) {
    await db.run(
      tables(db)
        .updateTable('diascope_erasure_debts')
        .set(changes)
        .where(({ and }) => and({ erasure, generation })),
    );
  }
}

export async function deleteDebts(db: Executor, debts: readonly Debt[]): Promise<void> {
  for (const { erasure, generation } of debts) {
    await db.run(
      tables(db)
        .deleteFrom('diascope_erasure_debts')
        .where(({ and }) => and({ erasure, generation })),
    );
  }
}
