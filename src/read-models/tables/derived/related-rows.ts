// Follows relations in both directions: from rows to the rows that they relate to, and from changed rows back to the
// rows that relate to them. Each step is one set-based read, whatever the number of rows.

import { comparator } from '../../../columns/column-types.js';
import { allEnded } from '../../../common/all-ended.js';
import type { Row } from '../../../db/row-shape.js';
import type { RowChange } from '../../../runner/graph/change-set.js';
import type { Families, InputRows, Lookup } from '../../../runner/graph/input-rows.js';
import { byColumns, type Relations, targetOf } from '../define/relations.js';
import type { Field } from '../fold/layout.js';
import type { TablePlan } from '../fold/table-plan.js';
import { compiledPresenter, type PublicRow } from '../read/row-presenter.js';
import type { TableStorage } from '../store/table-storage.js';

/** The most rows that one relation may give for one row. */
export const MAX_RELATED = 100_000;

/** Says which generation of a table is to be read. */
export type StorageOf = (table: TablePlan) => TableStorage;

/** The changes to a table that its readers can see. */
export type ChangesOf = (table: TablePlan) => readonly RowChange[];

/**
 * What a relation gives for the holder at an index. Each call makes new objects, so a `row` that changes what it is
 * given, as by sorting a list, cannot affect another row of the batch.
 */
export type Related = (holder: number, made?: Made) => unknown;

/** By relation and family, the values that have been made for one row of the source. */
type Made = Map<Related, Map<number, unknown>>;

/** It throws `TooWideError` when the related rows of all the holders are too many to hold. */
export function loadRelations(
  relations: readonly RelationPlan[],
  inputs: InputRows,
  storageOf: StorageOf,
  holders: readonly Row[],
): Promise<Related[]> {
  return allEnded(relations.map((relation) => relation.load(inputs, storageOf, holders)));
}

/** Makes the object that `row` is given: the fields of a row, and then what each of the relations gives for it. */
export type Presenter = (row: Row, related?: readonly Related[], index?: number, made?: Made) => PublicRow;

export function presenterOf(fields: Iterable<Field>, relations: readonly RelationPlan[] = []): Presenter {
  const names = relations.map(({ name }) => name);
  return compiledPresenter([...fields], names) as Presenter;
}

/** A relation, worked out into the slots of its two tables. */
export class RelationPlan {
  readonly name: string;
  readonly isMany: boolean;
  readonly holder: TablePlan;
  readonly target: TablePlan;
  /** The table that has the columns `by`: the target of a `hasMany`, and the holder of a `belongsTo`. */
  readonly child: TablePlan;
  readonly by: readonly Field[];
  readonly nested: readonly RelationPlan[];
  /** The slots that are equal in related rows, with the tenant first. */
  readonly #holderSlots: readonly number[];
  readonly #targetSlots: readonly number[];
  readonly #orderBy: Field | undefined;
  readonly #present: Presenter;

  static of(relations: Relations, holder: TablePlan, planOf: (name: string) => TablePlan): RelationPlan[] {
    return Object.entries(relations).map((entry) => new RelationPlan(...entry, holder, planOf));
  }

  private constructor(
    name: string,
    relation: Relations[string],
    holder: TablePlan,
    planOf: (name: string) => TablePlan,
  ) {
    const target = planOf(targetOf(relation, holder.table).name);
    this.name = name;
    this.isMany = relation.kind === 'hasMany';
    this.holder = holder;
    this.target = target;
    this.child = this.isMany ? target : holder;
    this.by = byColumns(relation).map((column) => this.child.layout.field(column));
    this.nested = RelationPlan.of(relation.relations, target, planOf);
    const bySlots = [0, ...this.by.map(({ slot }) => slot)];
    const keySlots = [...bySlots.keys()];
    [this.#holderSlots, this.#targetSlots] = this.isMany ? [keySlots, bySlots] : [bySlots, keySlots];
    this.#orderBy = relation.orderBy === undefined ? undefined : target.layout.field(relation.orderBy);
    this.#present = presenterOf(target.layout.fields.values(), this.nested);
  }

  /** It and all that is nested in it. */
  get all(): RelationPlan[] {
    return [this, ...this.nested.flatMap((each) => each.all)];
  }

  async load(inputs: InputRows, storageOf: StorageOf, holders: readonly Row[]): Promise<Related> {
    const { rows, starts, familyOf } = await this.rowsOf(inputs, storageOf, holders);
    const nested = await loadRelations(this.nested, inputs, storageOf, rows);
    const [present, isMany] = [this.#present, this.isMany];
    const make = (start: number, end: number, made: Made | undefined): unknown => {
      if (!isMany) return present(rows[start] as Row, nested, start, made);
      // Below a list, many paths can lead to the same rows. They are made once, or their number would multiply.
      const below = made ?? (nested.length > 0 ? new Map() : undefined);
      const list: PublicRow[] = [];
      for (let index = start; index < end; index++) list.push(present(rows[index] as Row, nested, index, below));
      return list;
    };
    const related: Related = (holder, made) => {
      const family = familyOf[holder] as number;
      if (family < 0 || starts[family] === starts[family + 1]) return isMany ? [] : null;
      const value =
        made?.get(related)?.get(family) ?? make(starts[family] as number, starts[family + 1] as number, made);
      made?.set(related, (made.get(related) ?? new Map()).set(family, value));
      return value;
    };
    return related;
  }

  /** The rows that it gives for any of `holders`, each once and in the relation's order. */
  async rowsOf(inputs: InputRows, storageOf: StorageOf, holders: readonly Row[]): Promise<Families> {
    const linking = { rows: holders, slots: this.#holderSlots };
    const families = await inputs.familiesOf(this.#lookup(storageOf, 'target'), linking, MAX_RELATED);
    if (!this.#orderBy) return families;
    const [{ rows, starts }, { slot }, compare] = [families, this.#orderBy, comparator(this.#orderBy)];
    const sorted = Array.from(starts.subarray(1), (end, family) =>
      rows.slice(starts[family], end).sort((a, b) => compare(a[slot], b[slot])),
    );
    return { ...families, rows: sorted.flat() };
  }

  /**
   * The holder's rows that have not changed themselves, but for which this relation, or one nested in it, may now give
   * something else. A row may come more than once. It follows the links as they are now: a link that has changed is
   * itself one of the changes.
   */
  async *affected(inputs: InputRows, storageOf: StorageOf, changesOf: ChangesOf): AsyncGenerator<Row[]> {
    const [lookup, slots, own] = [this.#lookup(storageOf, 'holder'), this.#targetSlots, changesOf(this.holder)];
    if (await inputs.areWholeTable(lookup.shape, own)) return;
    const rows: Row[] = [];
    changesOf(this.target).forEach(({ before, after }) => {
      if (before && this.target.isVisible(before)) rows.push(before);
      if (after && this.target.isVisible(after)) rows.push(after);
    });
    yield* inputs.rowsBesides(lookup, { rows, slots }, own);
    for (const relation of this.nested)
      for await (const page of relation.affected(inputs, storageOf, changesOf))
        yield* inputs.rowsBesides(lookup, { rows: page, slots }, own);
  }

  #lookup(storageOf: StorageOf, side: 'holder' | 'target'): Lookup {
    const [plan, slots] = [this[side], side === 'holder' ? this.#holderSlots : this.#targetSlots];
    return { shape: storageOf(plan).rows, slots, isVisible: (row) => plan.isVisible(row) };
  }
}

const shownOfChanges = new WeakMap<readonly RowChange[], readonly RowChange[]>();

/** The changes that make a difference to the table's readers. Every derivation that is given the same list gets the same result. */
export function shownChanges(plan: TablePlan, changes: readonly RowChange[]): readonly RowChange[] {
  const slots = [...plan.layout.fields.values()].map(({ slot }) => slot);
  const isShown = ({ before, after }: RowChange): boolean => {
    const wasVisible = !!before && plan.isVisible(before);
    const isVisible = !!after && plan.isVisible(after);
    return wasVisible && isVisible ? slots.some((slot) => before?.[slot] !== after?.[slot]) : wasVisible || isVisible;
  };
  const shown = shownOfChanges.get(changes) ?? changes.filter(isShown);
  shownOfChanges.set(changes, shown);
  return shown;
}
