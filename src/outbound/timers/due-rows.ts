// Finds the rows of a schedule that fire next.
//
// The earliest come first. When those fill a page, the tenants that have the most of them could keep all others waiting
// for as long as their backlog lasts. So the other tenants get a second page, which goes on from where their last one began.

import { groupBy } from '../../common/group-by.js';
import type { Executor } from '../../db/database.js';
import { RowMap } from '../../db/row-map.js';
import { type Row, rowReader, selectList } from '../../db/row-shape.js';
import { TENANT_COLUMN } from '../../read-models/tables/define/sql-names.js';
import { DUE_COLUMN, type TimerModel } from './timer-model.js';

export const ROWS_PER_PAGE = 250;
/** A tenant with this many rows in a full page has a backlog. */
const BACKLOG_ROWS = 50;

const PLACE = `t.${DUE_COLUMN}, t.${TENANT_COLUMN}`;

/**
 * The rows that have yet to fire, for a statement whose first parameter is the timer's name. A tenant waits while a move
 * has closed it, and while an erasure has yet to reach the schedule. `start` says where to enter the index of times.
 */
export function waitingSql({ dialect }: Executor, model: TimerModel, generation: number, start?: string): string {
  const { table, parameter } = dialect;
  const since = `(select min(${model.timer.since === 'start' ? Number.MIN_SAFE_INTEGER : 'learned_at'})
    from ${table('diascope_timers')} where name = ${parameter(1)})`;
  // Given two lower bounds that the index can use, either database may take the earlier.
  const from = start ? `t.${DUE_COLUMN} + 0 >= ${since} and ${start}` : `t.${DUE_COLUMN} >= ${since}`;
  return `from ${table(model.schedule(generation).table)} t where t.${DUE_COLUMN} is not null and ${from}
    and t.${TENANT_COLUMN} not in (select tenant from ${table('diascope_moves')} where state in ('frozen', 'moved', 'removed', 'arriving'))
    and t.${TENANT_COLUMN} not in (
      select tenant from ${table('diascope_erasure_debts')} where generation = ${generation} and state <> 'lingering')`;
}

export class DueRows {
  readonly #model: TimerModel;
  readonly #withBacklog = new Set<string>();
  /** The time and the tenant at which the other tenants' next page begins. A row that it passes fires in its turn. */
  #othersFrom: readonly [time: unknown, tenant: unknown] | undefined;

  constructor(model: TimerModel) {
    this.#model = model;
  }

  /** At least a page, unless fewer rows are due. Each tenant's are in the order of their times. */
  async read(db: Executor, generation: number, now: number): Promise<Row[]> {
    const { parameter, oneOf } = db.dialect;
    const { keyLength } = this.#model;
    const earliest = await this.#page(db, generation, now, undefined, []);
    if (earliest.length < ROWS_PER_PAGE) {
      this.#withBacklog.clear();
      this.#othersFrom = undefined;
      return earliest;
    }
    this.#noteBacklogs(earliest);
    if (this.#withBacklog.size === 0) return earliest;
    const last = earliest.at(-1) as Row;
    const excluded = oneOf(`t.${TENANT_COLUMN}`, parameter(4), [...this.#withBacklog]);
    const start = `(${PLACE}) >= (${parameter(2)}, ${parameter(3)}) and not (${excluded.sql})`;
    this.#othersFrom ??= [last[keyLength], last[0]];
    const others = await this.#page(db, generation, now, start, [...this.#othersFrom, excluded.parameter]);
    // The rows of this page may yet fail to fire. Those that do fire leave the index.
    const [first] = others;
    this.#othersFrom = first ? [first[keyLength], first[0]] : [now, ''];
    if (others.length === ROWS_PER_PAGE) this.#noteBacklogs(others);
    const taken = new RowMap(keyLength);
    for (const row of earliest) taken.set(row, row);
    return earliest.concat(others.filter((row) => !taken.get(row)));
  }

  #noteBacklogs(page: readonly Row[]): void {
    for (const [tenant, rows] of groupBy(page, (row) => row[0] as string))
      if (rows.length >= BACKLOG_ROWS) this.#withBacklog.add(tenant);
  }

  async #page(
    db: Executor,
    generation: number,
    now: number,
    start: string | undefined,
    values: unknown[],
  ): Promise<Row[]> {
    const { columns } = this.#model.schedule(generation);
    const sql = `select ${selectList(db.dialect, columns)} ${waitingSql(db, this.#model, generation, start)}
      and t.${DUE_COLUMN} <= ${db.dialect.parameter(values.length + 2)} order by ${PLACE} limit ${ROWS_PER_PAGE}`;
    return (await db.rows(sql, [this.#model.name, ...values, now])).map(rowReader(db.dialect, columns));
  }
}
