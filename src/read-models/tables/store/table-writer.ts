// Applies a fold to one generation, inside a transaction that has locked its checkpoints.
//
//   each lookup: merge its snapshots ─▶ copy what changed into the stored children
//   then the rows: merge ─▶ copy in the parents of those that are new, have moved or were passed over ─▶ write what changed

import type { Transaction } from '../../../db/database.js';
import type { Value } from '../../../db/dialect.js';
import { matchingRows } from '../../../db/matching-rows.js';
import { isSameRow, RowMap } from '../../../db/row-map.js';
import type { Row, RowShape } from '../../../db/row-shape.js';
import { BATCH_BYTES, inPieces } from '../../../db/wide-rows.js';
import type { ChangeReporter } from '../../../runner/consumer.js';
import type { RowChange } from '../../../runner/graph/change-set.js';
import type { Fold } from '../fold/fold.js';
import type { LookupPlan } from '../fold/lookup-plan.js';
import { SetPlan } from '../fold/set-plan.js';
import { mergeStored, type RowWrite, storeChanges } from './row-changes.js';
import type { TableStorage } from './table-storage.js';
import type { WrittenKeys } from './written-keys.js';

/** The most values that are loaded in one step, so that a large fold or a parent with many children takes little memory. */
const VALUES_PER_STEP = 250_000;

export class TableWriter {
  readonly #storage: TableStorage;
  readonly #changes: ChangeReporter | undefined;

  /** Only a writer to a temporary copy goes without `changes`. */
  constructor(storage: TableStorage, changes?: ChangeReporter) {
    this.#storage = storage;
    this.#changes = changes;
  }

  get storage(): TableStorage {
    return this.#storage;
  }

  /** Gives the share of the fold's own rows that were stored already. */
  async write(tx: Transaction, fold: Fold, written?: WrittenKeys): Promise<number> {
    if (fold.conflict) throw fold.conflict.error;
    const { rows, plan } = this.#storage;
    // A child that the fold changes anyway is written once, after all its parents.
    const passedOver = new RowMap<true>(rows.keyLength);
    const passOver = (child: Row): boolean => {
      const isFolded = fold.rows.get(child) !== undefined;
      if (isFolded) passedOver.set(child, true);
      return isFolded;
    };
    for (const [lookup, snapshots] of fold.snapshots)
      if (snapshots.size > 0)
        await inPieces(snapshots.values(), (piece) => this.#writeParents(tx, fold, lookup, piece, passOver));
    let found = 0;
    const writePiece = async (folded: readonly Row[]): Promise<void> => {
      const changes = await mergeStored(written?.over(tx) ?? tx, rows, folded, plan);
      const stored = changes.map(({ before }) => before);
      if (fold.mayTie) await fold.checkTies(undefined, folded, stored, { db: tx });
      await this.#writeRows(tx, changes, passedOver);
      for (const before of stored) if (before) found++;
    };
    const all = fold.rows.values();
    const step = Math.ceil(VALUES_PER_STEP / rows.columns.length);
    for (let start = 0; start < all.length; start += step) await inPieces(all.slice(start, start + step), writePiece);
    return found / Math.max(all.length, 1);
  }

  /** Stores finished rows, which are not merged with anything. */
  async replace(tx: Transaction, edits: readonly RowChange[]): Promise<void> {
    const { rows } = this.#storage;
    const written = await storeChanges(tx, rows, edits);
    if (written.length > 0) await this.#changes?.changed(tx, rows, written);
  }

  /** Stores rows whose groups have been changed in place, with the lookups and derived columns that follow. */
  rewrite(tx: Transaction, changes: readonly RowWrite[]): Promise<void> {
    return this.#writeRows(tx, changes);
  }

  async #writeParents(
    tx: Transaction,
    fold: Fold,
    lookup: LookupPlan,
    folded: readonly Row[],
    passOver: (child: Row) => boolean,
  ): Promise<void> {
    const shape = this.#storage.snapshots.get(lookup) as RowShape;
    const merged = await mergeStored(tx, shape, folded, lookup.part);
    const sets =
      lookup instanceof SetPlan ? (parents: readonly Row[]) => this.#digestSets(tx, lookup, parents) : undefined;
    await fold.checkTies(
      lookup,
      folded,
      merged.map(({ before }) => before),
      { db: tx, sets },
    );
    const changes = await storeChanges(tx, shape, merged);
    const shown = new RowMap<Value[]>(shape.keyLength);
    const parents: Row[] = [];
    for (const { before, after } of changes) {
      const values = lookup.shownOf(after);
      if (isSameRow(values, lookup.shownOf(before))) continue;
      shown.set(after, values);
      parents.push(after);
    }
    const { slot } = lookup.by;
    for await (const children of this.#children(tx, lookup, parents)) {
      const copied = children
        .filter((child) => !passOver(child))
        .map((before) => {
          const after = before.slice();
          lookup.copy(after, shown.get([before[0] as Value, before[slot] as Value]) as Value[]);
          return { before, after };
        });
      await this.#writeRows(tx, copied);
    }
  }

  #children(tx: Transaction, { by }: LookupPlan, parents: readonly Row[]): AsyncIterable<Row[]> {
    const { rows } = this.#storage;
    return matchingRows(tx, rows, [0, by.slot], parents, Math.ceil(VALUES_PER_STEP / rows.columns.length));
  }

  /** The digest of the stored items of each parent. An item's key begins with its parent's. */
  async #digestSets(tx: Transaction, set: SetPlan, stored: readonly Row[]): Promise<RowMap<number>> {
    const [parents, digests] = [new RowMap(2), new RowMap<number>(2)];
    for (const parent of stored) parents.set(parent, parent);
    for await (const items of this.#children(tx, set, parents.values()))
      for (const item of items) digests.set(item, set.digestItems(parents.get(item) as Row, [item], digests.get(item)));
    return digests;
  }

  #writeRows(tx: Transaction, all: readonly RowWrite[], passedOver?: RowMap<true>): Promise<void> {
    const { rows, plan } = this.#storage;
    return inPieces(all, async (changes) => {
      // In order, since a lookup may be by an earlier one's column.
      for (const lookup of plan.lookups) await this.#copyNewParents(tx, lookup, changes, passedOver);
      for (const { after } of changes) plan.derive(after);
      const written = await storeChanges(tx, rows, changes);
      if (written.length > 0) await this.#changes?.changed(tx, rows, written);
    });
  }

  async #copyNewParents(
    tx: Transaction,
    lookup: LookupPlan,
    changes: readonly RowWrite[],
    passedOver: RowMap<true> | undefined,
  ): Promise<void> {
    const { slot } = lookup.by;
    const byParent = new RowMap<{ key: Row; children: Row[] }>(2);
    for (const { before, after } of changes) {
      if (after[slot] === (before?.[slot] ?? null) && !passedOver?.get(after)) continue;
      const key = [after[0] as Value, after[slot] as Value];
      const family = byParent.get(key);
      if (after[slot] === null) lookup.copy(after, lookup.shownOf(undefined));
      else if (family) family.children.push(after);
      else byParent.set(key, { key, children: [after] });
    }
    const families = byParent.values();
    const shape = this.#storage.snapshots.get(lookup) as RowShape;
    const parents = await tx.loadRows(
      shape,
      families.map(({ key }) => key),
      BATCH_BYTES,
    );
    for (const [index, { children }] of families.entries()) {
      const shown = lookup.shownOf(parents[index]);
      for (const child of children) lookup.copy(child, shown);
    }
  }
}
