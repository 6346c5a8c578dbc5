// A timer's schedule is a node of the graph, so rebuilds, erasures and restores keep it right as they do a join. It has
// one row for each row of the source that has a time: the key, that time, and the time again until it is known to have fired.
// Only the log says what has fired. A schedule that is filled afresh finds that out again from the events' ids.

import { refusePromise } from '../../common/callbacks.js';
import { DiascopeError } from '../../common/errors.js';
import { show } from '../../common/text.js';
import { TimeSlice } from '../../common/time-slice.js';
import type { Transaction } from '../../db/database.js';
import { createTableSql, type Row, type RowShape } from '../../db/row-shape.js';
import { BATCH_BYTES, inPieces } from '../../db/wide-rows.js';
import { describeFault } from '../../log/fault.js';
import { TENANT_COLUMN } from '../../read-models/tables/define/sql-names.js';
import { PARKED_ROWS } from '../../read-models/tables/derived/parked-rows.js';
import { type PublicRow, rowPresenter } from '../../read-models/tables/read/row-presenter.js';
import { dropStorage } from '../../read-models/tables/store/generation-storage.js';
import { storeChanges } from '../../read-models/tables/store/row-changes.js';
import type { StoredTable } from '../../read-models/tables/store/stored-table.js';
import { physicalName } from '../../read-models/tables/store/table-storage.js';
import { type CodeCheck, rowCodeCheck } from '../../runner/fingerprint/stored-fingerprint.js';
import { type Generation, liveGeneration } from '../../runner/generations.js';
import { type Derivation, type DerivationContext, type RowChange, rowOf } from '../../runner/graph/change-set.js';
import { type DerivedModel, isGenerationOf, type Lifecycle, type ReadModel } from '../../runner/read-model.js';
import { digestOf } from '../effects/perform.js';
import type { Timer } from './define-timer.js';

export const DUE_COLUMN = '_due_at';

type Source = StoredTable & ReadModel;

export class TimerModel implements DerivedModel {
  readonly kind = 'timer';
  readonly partitioned = true;
  readonly name: string;
  readonly version: number;
  readonly shape: string;
  readonly inputs: readonly [Source];
  readonly codeCheck: CodeCheck;
  readonly lifecycle: Lifecycle;
  readonly timer: Timer;
  readonly present: (row: Row) => PublicRow;
  /** Of the source's rows and of the schedule's, with the tenant. The time is in the slot that follows. */
  readonly keyLength: number;
  readonly #keySlots: readonly number[];
  readonly #schedules = new Map<number, RowShape>();

  constructor(timer: Timer, source: Source) {
    const { layout, createdSlot } = source.plan;
    this.timer = timer;
    this.name = timer.name;
    this.version = timer.version;
    this.shape = JSON.stringify({ from: source.name });
    this.inputs = [source];
    this.present = rowPresenter([...layout.fields.values()]);
    this.keyLength = layout.keyLength;
    this.#keySlots = [0, ...layout.key.toSorted((a, b) => (a.name < b.name ? -1 : 1)).map(({ slot }) => slot)];
    this.lifecycle = { create: (tx, { id }) => this.#create(tx, id), drop: dropStorage };
    // Salted with the row's time, so that its values cannot be guessed once it is erased.
    const key = (row: Row): string => String([row[createdSlot], this.keyOf(row)]);
    this.codeCheck = rowCodeCheck<Row>({
      key,
      identity: (row) =>
        JSON.stringify([key(row), [...layout.fields].map(([name, { slot }]) => [name, row[slot]]).sort()]),
      data: this.present,
      outcome: (row) => this.#timeOf(row) ?? null,
      async series(db) {
        const live = await liveGeneration(db, source.name);
        return live && isGenerationOf(source, live) ? source.sampleSeries(db, live.id) : [];
      },
    });
  }

  schedule(generation: number): RowShape {
    const times = ['_at', DUE_COLUMN].map((name) => ({ name, type: 'integer' }) as const);
    const schedule = this.#schedules.get(generation) ?? {
      table: physicalName(generation),
      columns: [...this.inputs[0].plan.layout.columns.slice(0, this.keyLength), ...times],
      keyLength: this.keyLength,
    };
    this.#schedules.set(generation, schedule);
    return schedule;
  }

  derivation({ id }: Generation, [source]: readonly Generation[]): Derivation {
    const sourceId = (source as Generation).id;
    const apply = (context: DerivationContext, changes: readonly RowChange[] = []): Promise<void> =>
      inPieces(changes, (piece) => this.#reschedule(context, id, piece));
    return {
      inputs: [this.inputs[0].storage(sourceId).rows],
      indexes: () => [],
      add: (context, rows) =>
        apply(
          context,
          rows.map((after) => ({ after })),
        ),
      apply: (context, changes) => apply(context, changes.get(sourceId)),
    };
  }

  /** The tenant and the key of a row of the source or of the schedule. The order of declarations does not count. */
  keyOf(row: Row): Row {
    return this.#keySlots.map((slot) => row[slot] ?? null);
  }

  /** A row of `diascope_parked_rows`. It stays until the source's row changes, or it is retried. */
  deadLetter(context: DerivationContext, generation: number, row: Row, error: unknown): Row {
    const tenant = row[0] as string;
    context.checkpointOf(tenant).has_parked = 1;
    const { message } = describeFault(error, 'TIMER_FAILED');
    const key = JSON.stringify(row.slice(0, this.keyLength));
    return [generation, this.#deadLetterId(row), tenant, key, null, message, Date.now()];
  }

  async #reschedule(context: DerivationContext, generation: number, changes: readonly RowChange[]): Promise<void> {
    const { tx, checkpointOf } = context;
    const rows = changes.map(rowOf);
    const stored = await tx.loadRows(this.schedule(generation), rows, BATCH_BYTES);
    const suspects = rows.filter((row) => checkpointOf(row[0] as string).has_parked);
    const deadLetters = await tx.loadRows(
      PARKED_ROWS,
      suspects.map((row) => [generation, this.#deadLetterId(row)]),
    );
    const released = new Set(suspects.filter((_, index) => deadLetters[index]));
    const [edits, parked]: [RowChange[], Row[]] = [[], []];
    const slice = new TimeSlice();
    for (const [index, { after }] of changes.entries()) {
      if (slice.isOver()) await slice.next();
      const [row, before] = [rows[index] as Row, stored[index]];
      let time: number | undefined;
      try {
        if (after && this.inputs[0].plan.isVisible(after)) time = this.#timeOf(after);
      } catch (error) {
        parked.push(this.deadLetter(context, generation, row, error));
      }
      if (time === before?.[this.keyLength] && !released.has(row)) continue;
      edits.push({ before, after: time === undefined ? undefined : [...row.slice(0, this.keyLength), time, time] });
    }
    await storeChanges(tx, this.schedule(generation), edits);
    await tx.deleteRows(
      PARKED_ROWS,
      deadLetters.filter((deadLetter) => deadLetter !== undefined),
    );
    await tx.upsertRows(PARKED_ROWS, parked);
  }

  #timeOf(row: Row): number | undefined {
    const time: unknown = refusePromise(this.timer.at(this.present(row) as never), '`at`');
    if (time === undefined || time === null) return undefined;
    if (time instanceof Date && !Number.isNaN(time.getTime())) return time.getTime();
    throw new DiascopeError('TIMER_FAILED', `\`at\` must give a valid Date or undefined, but gave ${show(time)}.`);
  }

  #deadLetterId(row: Row): string {
    return `row-${digestOf(this.keyOf(row))}`;
  }

  async #create(tx: Transaction, generation: number): Promise<void> {
    const { dialect } = tx;
    const schedule = this.schedule(generation);
    const table = dialect.table(schedule.table);
    await tx.script([
      createTableSql(dialect, schedule),
      `create index ${schedule.table}_due on ${table} (${DUE_COLUMN}, ${TENANT_COLUMN}) where ${DUE_COLUMN} is not null`,
      ...(dialect.rowSecurity?.seal(table) ?? []),
    ]);
  }
}
