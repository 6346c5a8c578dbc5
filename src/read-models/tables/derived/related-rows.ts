// Follows relations in both directions: from rows to the rows that they relate to, and from changed rows back to the
// rows that relate to them. Each step is one set-based read, whatever the number of rows.

import { comparator } from '../../../columns/column-types.js';
import { RowMap } from '../../../db/row-map.js';
import type { Row } from '../../../db/row-shape.js';
import type { RowChange } from '../../../runner/graph/change-set.js';
import { hasLink, type InputRows, type Lookup, linkOf } from '../../../runner/graph/input-rows.js';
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
export type Related = (holder: number, made?: Map<Family, unknown>) => unknown;

/** The rows that have one link, as a stretch of all the rows that a relation has loaded. */
interface Family {
  readonly link: Row;
  start: number;
  end: number;
}

/** It throws `TooWideError` when the related rows of all the holders are too many to hold. */
export async function loadRelations(
  relations: readonly RelationPlan[],
  inputs: InputRows,
  storageOf: StorageOf,
  holders: readonly Row[],
): Promise<Related[]> {
  const loaded: Related[] = [];
  for (const relation of relations) loaded.push(await relation.load(inputs, storageOf, holders));
  return loaded;
}

/** Makes the object that `row` is given: the fields of a row, and then what each of the relations gives for it. */
export type Presenter = (
  row: Row,
  related?: readonly Related[],
  index?: number,
  made?: Map<Family, unknown>,
) => PublicRow;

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
    const { rows, families } = await this.rowsOf(inputs, storageOf, holders);
    const nested = await loadRelations(this.nested, inputs, storageOf, rows);
    const [present, isMany] = [this.#present, this.isMany];
    return (holder, made) => {
      const family = families[holder];
      if (!family || family.start === family.end) return isMany ? [] : null;
      let value = made?.get(family);
      if (value !== undefined) return value;
      const { start, end } = family;
      if (isMany) {
        // Below a list, many paths can lead to the same rows. They are made once, or their number would multiply.
        const below = made ?? (nested.length > 0 ? new Map() : undefined);
        const list: PublicRow[] = [];
        for (let index = start; index < end; index++) list.push(present(rows[index] as Row, nested, index, below));
        value = list;
      } else value = present(rows[start] as Row, nested, start, made);
      made?.set(family, value);
      return value;
    };
  }

  /** The rows that it gives for any of `holders`, each once, and for each holder where its own stand, in their order. */
  async rowsOf(
    inputs: InputRows,
    storageOf: StorageOf,
    holders: readonly Row[],
  ): Promise<{ rows: Row[]; families: (Family | undefined)[] }> {
    const slots = this.#holderSlots;
    const byLink = new RowMap<Family>(slots.length);
    let last: Family | undefined;
    const families = holders.map((holder) => {
      if (last && hasLink(holder, slots, last.link)) return last;
      const link = linkOf(holder, slots);
      // Null links to nothing.
      last = link.includes(null) ? undefined : byLink.at(byLink.add(link, { link, start: 0, end: 0 }));
      return last;
    });
    const links = Array.from({ length: byLink.size }, (_, index) => byLink.at(index).link);
    const found = await inputs.rowsWith(this.#lookup(storageOf, 'target'), links, MAX_RELATED);
    const orderBy = this.#orderBy && { slot: this.#orderBy.slot, compare: comparator(this.#orderBy) };
    const rows: Row[] = [];
    found.forEach((own, index) => {
      const family = byLink.at(index);
      const sorted = orderBy ? own.toSorted((a, b) => orderBy.compare(a[orderBy.slot], b[orderBy.slot])) : own;
      family.start = rows.length;
      for (let at = 0; at < sorted.length; at++) rows.push(sorted[at] as Row);
      family.end = rows.length;
    });
    return { rows, families };
  }

  /**
   * The holder's rows that have not changed themselves, but for which this relation, or one nested in it, may now give
   * something else. A row may come more than once. It follows the links as they are now: a link that has changed is
   * itself one of the changes.
   */
  async *affected(inputs: InputRows, storageOf: StorageOf, changesOf: ChangesOf): AsyncGenerator<Row[]> {
    const [lookup, slots, own] = [this.#lookup(storageOf, 'holder'), this.#targetSlots, changesOf(this.holder)];
    if (await inputs.areWholeTable(lookup.shape, own)) return;
    const links: Row[] = [];
    changesOf(this.target).forEach(({ before, after }) => {
      if (before && this.target.isVisible(before)) links.push(linkOf(before, slots));
      if (after && this.target.isVisible(after)) links.push(linkOf(after, slots));
    });
    yield* inputs.rowsBesides(lookup, links, own);
    for (const relation of this.nested) {
      for await (const page of relation.affected(inputs, storageOf, changesOf)) {
        const links = page.map((row) => linkOf(row, slots));
        yield* inputs.rowsBesides(lookup, links, own);
      }
    }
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
