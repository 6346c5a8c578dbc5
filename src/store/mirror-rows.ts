import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Snapshot, Transaction } from '../db/database.js';
import { keyedPages } from '../db/keyed-pages.js';
import { keyColumns, type RowShape } from '../db/row-shape.js';

interface Options {
  /** Picks the source's rows. */
  readonly where?: string | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** Writes the rows that the target lacks, or has with other values. */
export async function copyChangedRows(
  source: Snapshot,
  target: Transaction,
  shape: RowShape,
  { where, signal }: Options,
): Promise<{ total: number; changed: number }> {
  const counts = { total: 0, changed: 0 };
  for await (const page of keyedPages(source, shape, { where, measured: true })) {
    const held = await target.loadRows(shape, page);
    const changed = page.filter((row, at) => row.some((value, slot) => value !== held[at]?.[slot]));
    await target.upsertRows(shape, changed);
    counts.total += page.length;
    counts.changed += changed.length;
    await nextTurn();
    signal?.throwIfAborted();
  }
  return counts;
}

/** Makes the target's table equal to the source's, writes only what differs, and says how many rows did. */
export async function mirrorRows(
  source: Snapshot,
  target: Transaction,
  shape: RowShape,
  options: Options,
): Promise<number> {
  const { total, changed } = await copyChangedRows(source, target, shape, options);
  const [[held]] = (await target.rows(`select count(*) from ${target.dialect.table(shape.table)}`, [])) as [[number]];
  if (held === total) return changed;
  const keys = { ...shape, columns: keyColumns(shape) };
  for await (const page of keyedPages(target, keys, { measured: true })) {
    const current = await source.loadRows(keys, page);
    await target.deleteRows(
      shape,
      page.filter((_, at) => !current[at]),
    );
    await nextTurn();
  }
  return changed + held - total;
}
