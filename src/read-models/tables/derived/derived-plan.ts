import type { Value } from '../../../columns/column-type.js';
import { DiascopeError, messageOf } from '../../../common/errors.js';
import { show } from '../../../common/text.js';
import type { Row } from '../../../db/row-shape.js';
import { inPieces, TooWideError } from '../../../db/wide-rows.js';
import type { InputRows } from '../../../runner/graph/input-rows.js';
import type { Join, Rollup } from '../define/define-derived.js';
import { indexedTextCheck } from '../fold/indexed-texts.js';
import type { Field, Layout } from '../fold/layout.js';
import { checkOutput, exactFiller } from '../fold/part.js';
import type { TablePlan } from '../fold/table-plan.js';
import { checker } from '../fold/values.js';
import type { PublicRow } from '../read/row-presenter.js';
import type { SideTable } from '../store/table-storage.js';
import { Aggregation } from './aggregation.js';
import {
  loadRelations,
  MAX_RELATED,
  type Presenter,
  presenterOf,
  RelationPlan,
  type StorageOf,
} from './related-rows.js';

/** The related rows of one row, or what kept them from being loaded. */
export type RelatedRows = PublicRow | Error;

/** The name of the side table in which a rollup with relations keeps what each row of its source has added. */
export const CONTRIBUTIONS = 'rows';

const NO_RELATIONS = Object.freeze({});
const NO_VALUES: Row = [];

/** What a join or a rollup makes of one row of its source. */
export class DerivedPlan {
  readonly own: TablePlan;
  readonly source: TablePlan;
  readonly relations: readonly RelationPlan[];
  /** Undefined for a join. */
  readonly aggregation: Aggregation | undefined;
  /** Of what `row` gives: a row of the join, or a contribution to a group of the rollup. */
  readonly output: Layout;
  readonly sideTables = new Map<string, SideTable>();
  readonly present: (row: Row) => PublicRow;
  readonly #presentRelated: Presenter;
  readonly #table: Join | Rollup;
  /** The columns that `row` gives. The others are copied from the source's key. */
  readonly #given: readonly Field[];
  readonly #known: ReadonlySet<string>;
  readonly #fillExactly: (row: Row, output: unknown) => boolean;
  readonly #checkTexts: (row: Row) => void;

  constructor(table: Join | Rollup, own: TablePlan, planOf: (name: string) => TablePlan) {
    const source = planOf(table.from.name);
    this.#table = table;
    this.own = own;
    this.source = source;
    this.relations = RelationPlan.of(table.sourceRelations, source, planOf);
    this.aggregation = table.kind === 'rollup' ? new Aggregation(table, own) : undefined;
    this.output = this.aggregation?.contribution ?? own.layout;
    this.present = presenterOf(source.layout.fields.values());
    this.#presentRelated = presenterOf([], this.relations);
    this.#given = [...this.output.fields.values()].slice(this.aggregation ? 0 : this.output.key.length);
    this.#known = new Set(this.#given.map(({ name }) => name));
    this.#fillExactly = exactFiller(
      this.#given,
      (field) => this.aggregation?.checkers.get(field.name) ?? checker(field),
    );
    const indexes = [[], ...own.indexes, ...(this.aggregation?.indexed ?? [])];
    this.#checkTexts = indexedTextCheck(
      this.output,
      indexes.map((fields) => [...new Set([...fields, ...own.layout.key].map(({ name }) => this.output.field(name)))]),
    );
    for (const [name, side] of this.aggregation?.sideTables ?? []) this.sideTables.set(name, side);
    if (this.aggregation && this.relations.length > 0) {
      const { keyLength, columns } = source.layout;
      const key = columns.slice(0, keyLength).map((each, slot) => (slot > 0 ? { ...each, name: `_key${slot}` } : each));
      this.sideTables.set(CONTRIBUTIONS, { keyLength, columns: [...key, ...this.output.columns.slice(1)] });
    }
  }

  /** Gives `work` the rows in pieces that fit in memory, with the related rows of the row at each index of the piece. */
  withRelated(
    inputs: InputRows,
    storageOf: StorageOf,
    rows: readonly Row[],
    work: (piece: readonly Row[], relatedAt: (index: number) => RelatedRows) => Promise<void>,
  ): Promise<void> {
    return inPieces(rows, async (piece) => {
      const related = await loadRelations(this.relations, inputs, storageOf, piece).catch((error: unknown) => {
        if (!(error instanceof TooWideError) || piece.length > 1) throw error;
        return new Error(`one of its relations gives more than ${MAX_RELATED} rows, or more than fit in memory`);
      });
      await work(piece, (index) =>
        related instanceof Error ? related : this.#presentRelated(NO_VALUES, related, index),
      );
    });
  }

  /** What `row` gives for a visible row, or undefined when it leaves the row out. It throws when `row` fails. */
  outputOf(row: Row, related: RelatedRows = NO_RELATIONS): Row | undefined {
    try {
      if (related instanceof Error) throw related;
      const returned = this.#table.row(this.present(row) as never, related as never);
      if (returned === undefined) return undefined;
      const output = this.output.blank.slice();
      for (let slot = this.aggregation ? 0 : this.output.key.length; slot >= 0; slot--)
        output[slot] = row[slot] as Value;
      if (!this.#fillExactly(output, returned)) {
        const given = checkOutput(returned, this.#known, '`row`');
        for (const { name, slot, accept } of this.#given) output[slot] = accept(given[name]);
      }
      this.#checkTexts(output);
      return output;
    } catch (error) {
      const key = this.source.layout.key.map(({ name, slot }) => `${name} ${show(row[slot])}`).join(', ');
      throw this.failure(`on the row of tenant ${show(row[0])} with ${key}`, error);
    }
  }

  failure(where: string, cause: unknown): DiascopeError {
    const { kind, name } = this.#table;
    const code = kind === 'join' ? 'JOIN_FAILED' : 'ROLLUP_FAILED';
    return new DiascopeError(code, `The ${kind} ${name} fails ${where}: ${messageOf(cause)}`, { cause });
  }
}
