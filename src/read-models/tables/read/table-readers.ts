import { unknownName } from '../../../common/errors.js';
import type { TimeLimit } from '../../../common/time-limit.js';
import type { Table } from '../define/define-table.js';
import type { Actor } from '../define/query-options.js';
import type { TablePlan } from '../fold/table-plan.js';
import { LiveQueries } from '../live/live-queries.js';
import { type QueryTable, queryTablesOf } from '../query/query-table.js';
import { SearchIndex } from '../search/search-index.js';
import type { LiveRows, TableStore } from './live-rows.js';
import { type ReadTarget, TableReader } from './table-reader.js';

type PlannedRows = ReadTarget['live'] & { readonly model: { readonly name: string; readonly plan: TablePlan } };

/** Opens readers of an app's tables. */
export class TableReaders {
  readonly tables: ReadonlyMap<string, QueryTable>;
  readonly liveQueries: LiveQueries;
  /** One for each table that has searched columns. */
  readonly searchIndexes: readonly SearchIndex[];
  readonly #targets = new Map<string, ReadTarget>();
  readonly #store: TableStore;
  readonly #timeLimit: TimeLimit;

  constructor(all: readonly PlannedRows[], store: TableStore, timeLimit: TimeLimit) {
    this.#store = store;
    this.#timeLimit = timeLimit;
    this.tables = queryTablesOf(all.map(({ model }) => model.plan));
    const relatedRows = ({ name }: QueryTable): LiveRows => this.#targets.get(name)?.live as LiveRows;
    const liveQueries = new LiveQueries(store.db, store.logger, (table) => relatedRows(table).model.plan);
    this.liveQueries = liveQueries;
    const searched = [...this.tables.values()].filter(({ indexed }) => indexed.length > 0);
    const indexes = new Map<QueryTable, SearchIndex>();
    const searchIndex = (table: QueryTable): SearchIndex => indexes.get(table) as SearchIndex;
    for (const live of all) {
      const table = this.tables.get(live.model.name) as QueryTable;
      this.#targets.set(table.name, {
        table,
        live,
        relatedRows,
        searchIndex,
        liveQueries,
        departures: store.log.departures,
      });
    }
    for (const table of searched) indexes.set(table, new SearchIndex(store, relatedRows(table).model, table.indexed));
    this.searchIndexes = [...indexes.values()];
  }

  /** Only the table's name counts: its columns, relations and rule are those of the config. */
  open<Row, Key, Declared, Relations>(
    table: Pick<Table<Row, Key, Declared, Relations>, 'name' | '~types'>,
    tenantId: string,
    actor?: Actor,
  ): TableReader<Row, Key, Declared, Relations> {
    const target = this.#targets.get(table?.name);
    if (!target) {
      const known = [...this.tables.values()].filter(({ access }) => !actor || access).map(({ name }) => name);
      throw unknownName('UNKNOWN_TABLE', 'table', table?.name, known);
    }
    const context = actor && { actor, tenantId, timeLimit: this.#timeLimit, logger: this.#store.logger };
    return new TableReader(target, tenantId, context);
  }
}
