import { DiascopeError } from '../errors.js';
import { show } from '../text.js';
import type { Table } from './define/define-table.js';
import { LiveRows, type TableStore } from './read/live-rows.js';
import { TableReader } from './read/table-reader.js';
import { isRollup } from './rollups/define-rollup.js';
import { RollupModel } from './rollups/rollup-model.js';
import { TableModel } from './table-model.js';

export type AnyTable = Table<unknown, unknown, unknown>;

/** The tables of an open app. */
export class Tables {
  readonly models: readonly TableModel[];
  readonly #live: ReadonlyMap<string, LiveRows>;

  constructor(store: TableStore, tables: readonly AnyTable[]) {
    const sources = tables.filter((table) => !isRollup(table)).map((table) => new TableModel(table as Table));
    const sourceOf = (from: AnyTable): TableModel => sources.find(({ name }) => name === from.name) as TableModel;
    // In this order they are created and upgraded.
    this.models = [
      ...sources,
      ...tables.filter(isRollup).map((rollup) => new RollupModel(rollup, sourceOf(rollup.from))),
    ];
    this.#live = new Map(this.models.map((model) => [model.name, new LiveRows(store, model)]));
  }

  /** The definition, for edges that have only a name. */
  named(name: string): Table {
    return this.model(name).plan.table;
  }

  model(name: string): TableModel {
    return this.#liveRows(name).model;
  }

  reader<Row, Key, Declared>(table: Table<Row, Key, Declared>, tenant: string): TableReader<Row, Key, Declared> {
    return new TableReader(this.#liveRows(table?.name), tenant);
  }

  #liveRows(name: string): LiveRows {
    const live = this.#live.get(name);
    if (live) return live;
    const known = [...this.#live.keys()].join(', ') || 'none';
    throw new DiascopeError('UNKNOWN_TABLE', `No table is named ${show(name)}. The config's \`tables\` has: ${known}.`);
  }
}
