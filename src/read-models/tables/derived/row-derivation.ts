// Keeps one generation of a join or a rollup equal to what its inputs give.
//
//   changed rows ─▶ the source's rows that they affect ─▶ `row` ─▶ old and new outputs ─▶ the join's rows, or the groups
//
// Without relations, a rollup gets the old output by running `row` on the row as it was. With relations that would need
// all the related rows as they were, so each output is stored. Computing a row again is then harmless, and the order in
// which the inputs' changes arrive does not matter.

import { show } from '../../../common/text.js';
import { TimeSlice } from '../../../common/time-slice.js';
import type { IndexDefinition } from '../../../db/database.js';
import type { Dialect } from '../../../db/dialect.js';
import { isSameRow, RowMap } from '../../../db/row-map.js';
import type { Row, RowShape } from '../../../db/row-shape.js';
import { BATCH_BYTES, inPieces } from '../../../db/wide-rows.js';
import {
  type ChangedRows,
  type Derivation,
  type DerivationContext,
  type RowChange,
  rowOf,
} from '../../../runner/graph/change-set.js';
import { CODE_FAILED, hasMissedChanges, OUTDATED } from '../../../runner/graph/edges.js';
import { type InputRows, keyOrder } from '../../../runner/graph/input-rows.js';
import type { TablePlan } from '../fold/table-plan.js';
import { storeChanges } from '../store/row-changes.js';
import type { TableStorage } from '../store/table-storage.js';
import { type Aggregation, type GroupChange, isNoChange } from './aggregation.js';
import { CONTRIBUTIONS, type DerivedPlan } from './derived-plan.js';
import { ParkedRows } from './parked-rows.js';
import { type ChangesOf, type StorageOf, shownChanges } from './related-rows.js';

/** Several relations may lead to one row. Remembering this many spares computing it again, in bounded memory. */
const MAX_REMEMBERED = 200_000;

export class RowDerivation implements Derivation {
  readonly inputs: readonly RowShape[];
  readonly #plan: DerivedPlan;
  readonly #storage: TableStorage;
  readonly #inputs: readonly TableStorage[];
  readonly #source: TableStorage;
  readonly #storageOf: StorageOf;
  /** Where each row's output is kept, under the row's key. A rollup without relations keeps none. */
  readonly #outputs: RowShape | undefined;

  /** The first of `inputs` is the source's. */
  constructor(plan: DerivedPlan, storage: TableStorage, inputs: readonly TableStorage[]) {
    this.inputs = inputs.map(({ rows }) => rows);
    this.#plan = plan;
    this.#storage = storage;
    this.#inputs = inputs;
    this.#source = inputs[0] as TableStorage;
    this.#storageOf = (table: TablePlan) => inputs.find((input) => input.plan === table) as TableStorage;
    this.#outputs = plan.aggregation ? storage.sideTables.get(CONTRIBUTIONS) : storage.rows;
  }

  indexes(dialect: Dialect): IndexDefinition[] {
    const relations = this.#plan.relations.flatMap(({ all }) => all);
    return relations.flatMap(({ child, by }) => this.#storageOf(child).indexOn(dialect, by) ?? []);
  }

  add(context: DerivationContext, rows: readonly Row[]): Promise<void> {
    const changes = rows.map((after) => ({ after }));
    return this.#outputs ? this.#refresh(context, changes, false) : this.#applyDifferences(context, changes);
  }

  async apply(
    context: DerivationContext,
    changes: ReadonlyMap<number, readonly RowChange[]>,
    backlog?: readonly ChangedRows[],
  ): Promise<void> {
    const source = this.#source;
    if (!this.#outputs)
      return this.#applyDifferences(context, this.#backfilled(context, changes.get(source.generation)));
    // An earlier part of a backlog may have read a row as it stood between two of these writes, so each of them counts.
    const changesOf = this.#shown((generation) => (backlog ? rowsIn(backlog, generation) : changes.get(generation)));
    for (const { plan, rows } of backlog ? [] : this.#inputs)
      if (changesOf(plan).length > 0) context.inputs.hold(context.tx, rows, changesOf(plan));
    const own = changesOf(source.plan);
    await this.#refresh(context, backlog ? lastOfEach(own, source.rows) : own, !backlog);
    const done = new RowMap<true>(source.rows.keyLength);
    for (const relation of this.#plan.relations) {
      for await (const page of relation.affected(context.inputs, this.#storageOf, changesOf)) {
        const rows = page.filter((row) => !done.get(row));
        if (done.size < MAX_REMEMBERED) for (const row of rows) done.set(row, true);
        await this.add(context, rows);
      }
    }
  }

  /** The rows of the source whose outputs these writes may change, in pages. A row may come more than once. */
  async *reachedBy(inputs: InputRows, writes: readonly ChangedRows[]): AsyncGenerator<Row[]> {
    const changesOf = this.#shown((generation) => rowsIn(writes, generation));
    yield changesOf(this.#source.plan).map(rowOf);
    for (const relation of this.#plan.relations) yield* relation.affected(inputs, this.#storageOf, changesOf);
  }

  #shown(changesOf: (generation: number) => readonly RowChange[] | undefined): ChangesOf {
    const shown = new Map(
      this.#inputs.map(({ plan, generation }) => [plan, shownChanges(plan, changesOf(generation) ?? [])]),
    );
    return (table) => shown.get(table) as RowChange[];
  }

  /** The changes to rows that a backfill has passed. It will find the others as they are by then. */
  #backfilled({ checkpointOf }: DerivationContext, changes: readonly RowChange[] = []): readonly RowChange[] {
    const filledTo = changes[0] && checkpointOf(rowOf(changes[0])[0] as string).filled_to;
    if (!filledTo) return changes;
    const last: Row = JSON.parse(filledTo);
    const order = keyOrder(this.#source.rows);
    return changes.filter((change) => order(rowOf(change), last) <= 0);
  }

  async #applyDifferences(context: DerivationContext, changes: readonly RowChange[]): Promise<void> {
    const plan = this.#plan;
    const aggregation = plan.aggregation as Aggregation;
    const parked = new ParkedRows(context, plan, this.#storage.generation);
    const leftOut = await parked.release('row', context.hasParked() ? changes.map(rowOf) : []);
    const groups = new RowMap<GroupChange>(plan.output.keyLength);
    await forEachInSlices(changes, (change) => {
      const { before, after } = change;
      let old: Row | undefined;
      let output: Row | undefined;
      try {
        if (before && plan.source.isVisible(before) && !leftOut.has(after ?? before)) old = plan.outputOf(before);
      } catch {
        // `row` no longer gives what it gave, so its old contribution cannot be taken out.
        context.checkpointOf(rowOf(change)[0] as string).position = CODE_FAILED;
      }
      try {
        if (after && plan.source.isVisible(after)) output = plan.outputOf(after);
      } catch (error) {
        parked.park(rowOf(change), error);
      }
      if (old && output && isSameRow(old, output)) return;
      if (old) aggregation.add(groups, old, -1);
      if (output) aggregation.add(groups, output, 1);
    });
    await this.#writeGroups(context, parked, groups);
  }

  /**
   * Computes the outputs of these rows of the source again, as they are after the changes. With `isInStep`, the
   * generation has seen each row as it was before, and as nothing later.
   */
  async #refresh(context: DerivationContext, changes: readonly RowChange[], isInStep: boolean): Promise<void> {
    const plan = this.#plan;
    const { added, changed, gone } = sourceRows(plan.source, changes, isInStep);
    if (gone.length > 0) await inPieces(gone, (rows) => this.#replaceOutputs(context, rows, false, () => undefined));
    for (const all of [added, changed].filter(({ length }) => length > 0)) {
      await plan.withRelated(context.inputs, this.#storageOf, all, (rows, relatedAt) =>
        this.#replaceOutputs(context, rows, all === added, (row, index) => plan.outputOf(row, relatedAt(index))),
      );
    }
  }

  async #replaceOutputs(
    context: DerivationContext,
    rows: readonly Row[],
    areNew: boolean,
    outputOf: (row: Row, index: number) => Row | undefined,
  ): Promise<void> {
    const { aggregation, output } = this.#plan;
    const shape = this.#outputs as RowShape;
    const parked = new ParkedRows(context, this.#plan, this.#storage.generation);
    await parked.release('row', rows);
    const [keys, outputs]: [Row[], (Row | undefined)[]] = [[], []];
    await forEachInSlices(rows, (row, index) => {
      let after: Row | undefined;
      try {
        after = outputOf(row, index);
      } catch (error) {
        parked.park(row, error);
      }
      // A new row that is left out changes nothing. One that is not may have an output, if a repair has put the row back.
      if (!after && areNew) return;
      keys.push(row);
      outputs.push(after && aggregation ? row.slice(0, shape.keyLength).concat(after.slice(1)) : after);
    });
    const stored = await context.tx.loadRows(shape, keys, BATCH_BYTES);
    const changes = outputs.map((after, index) => ({ before: stored[index], after }));
    const written = await storeChanges(context.tx, shape, changes);
    if (!aggregation) {
      await parked.write();
      return context.report(shape, written);
    }
    const groups = new RowMap<GroupChange>(output.keyLength);
    const contributionOf = (row: Row): Row => [row[0] ?? null, ...row.slice(shape.keyLength)];
    for (const { before, after } of written) {
      if (before) aggregation.add(groups, contributionOf(before), -1);
      if (after) aggregation.add(groups, contributionOf(after), 1);
    }
    await this.#writeGroups(context, parked, groups);
  }

  /** It reads only the groups that change. */
  async #writeGroups(context: DerivationContext, parked: ParkedRows, all: RowMap<GroupChange>): Promise<void> {
    const { tx, checkpointOf } = context;
    const { rows: shape, sideTables } = this.#storage;
    const aggregation = this.#plan.aggregation as Aggregation;
    const changes = all.values().filter((change) => !isNoChange(change));
    const keys = changes.map(({ key }) => key);
    const stored = await tx.loadRows(shape, keys);
    const outOfRange = await parked.release('group', keys);
    const groups = changes.map((change, index) => aggregation.sum(change, stored[index], outOfRange.get(change.key)));
    await aggregation.countValues(tx, sideTables, changes, groups);
    for (const { row } of groups.filter(({ isPossible }) => !isPossible)) {
      const checkpoint = checkpointOf(row[0] as string);
      checkpoint.position = Math.min(checkpoint.position, OUTDATED);
    }
    const edits = groups.map((group, index): RowChange => {
      const before = stored[index];
      if (hasMissedChanges(checkpointOf(group.row[0] as string).position)) return {};
      try {
        return { before, after: aggregation.toRow(group) };
      } catch (error) {
        const name = show(group.row.slice(0, shape.keyLength).join(', '));
        parked.park(group.row, this.#plan.failure(`on the group ${name}`, error), aggregation.toText(group));
        return { before };
      }
    });
    await parked.write();
    await context.report(shape, await storeChanges(tx, shape, edits));
  }
}

type SourceRows = Record<'added' | 'changed' | 'gone', Row[]>;

const sourceRowsOfChanges = new WeakMap<readonly RowChange[], SourceRows>();

/** Derivations that are in step get the same lists from the same changes, and so share their related rows. */
function sourceRows(source: TablePlan, changes: readonly RowChange[], isInStep: boolean): SourceRows {
  const known = isInStep && sourceRowsOfChanges.get(changes);
  if (known) return known;
  const rows: SourceRows = { added: [], changed: [], gone: [] };
  changes.forEach(({ before, after }) => {
    if (!after || !source.isVisible(after)) rows.gone.push((after ?? before) as Row);
    else (isInStep && !before ? rows.added : rows.changed).push(after);
  });
  if (isInStep) sourceRowsOfChanges.set(changes, rows);
  return rows;
}

/** For a loop over users' code. The loop itself is kept out of the async function, where it would be compiled late. */
async function forEachInSlices<Item>(
  items: readonly Item[],
  visit: (item: Item, index: number) => void,
): Promise<void> {
  const slice = new TimeSlice();
  for (
    let next = visitForASlice(items, 0, slice, visit);
    next < items.length;
    next = visitForASlice(items, next, slice, visit)
  )
    await slice.next();
}

function visitForASlice<Item>(
  items: readonly Item[],
  start: number,
  slice: TimeSlice,
  visit: (item: Item, index: number) => void,
): number {
  let next = start;
  while (next < items.length) {
    visit(items[next] as Item, next++);
    if (slice.isOver()) break;
  }
  return next;
}

function rowsIn(writes: readonly ChangedRows[], generation: number): RowChange[] {
  return writes.flatMap((write) => (write.generation === generation ? write.rows : []));
}

function lastOfEach(changes: readonly RowChange[], { keyLength }: RowShape): RowChange[] {
  const last = new RowMap<RowChange>(keyLength);
  for (const change of changes) last.set(rowOf(change), change);
  return last.values();
}
