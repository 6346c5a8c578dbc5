import type { Transaction } from '../db/database.js';
import { DiascopeError } from '../errors.js';
import type { EventType } from '../events/define-event.js';
import type { Consumer } from '../runner/consumer.js';
import type { Generation } from '../runner/generations.js';
import type { ReadModel } from '../runner/read-model.js';
import type { Table } from './define/define-table.js';
import { type Mapping, mappingsOf } from './fold/event-mapping.js';
import { Fold } from './fold/fold.js';
import { TablePlan } from './fold/table-plan.js';
import { describeTable } from './store/table-shape.js';
import { TableStorage } from './store/table-storage.js';
import { type ChangeObserver, TableWriter } from './store/table-writer.js';

/** A table, as the runner sees it. */
export class TableModel implements ReadModel {
  readonly kind = 'table';
  readonly partitioned = true;
  readonly name: string;
  readonly version: number;
  readonly shape: string;
  readonly plan: TablePlan;
  readonly mappings: ReadonlyMap<string, readonly Mapping[]>;
  /** Each is asked once for each generation that this process writes. */
  readonly observers: ((storage: TableStorage) => ChangeObserver)[] = [];
  readonly #storages = new Map<number, TableStorage>();

  constructor(table: Table) {
    this.name = table.name;
    this.version = table.version;
    this.shape = describeTable(table);
    this.plan = new TablePlan(table);
    this.mappings = mappingsOf(this.plan);
  }

  get events(): EventType[] {
    return [...new Set([...this.mappings.values()].flat().map(({ event }) => event))];
  }

  storage(generation: number): TableStorage {
    const storage = this.#storages.get(generation) ?? new TableStorage(this.plan, generation);
    this.#storages.set(generation, storage);
    return storage;
  }

  writer(generation: number): TableWriter {
    const storage = this.storage(generation);
    return new TableWriter(
      storage,
      this.observers.map((observe) => observe(storage)),
    );
  }

  async create(tx: Transaction, generation: Generation): Promise<void> {
    const { dialect } = tx;
    const { sqlName } = this.plan.table;
    if (await tx.hasTable(sqlName)) {
      const advice = 'Give the table another `sqlName`.';
      throw new DiascopeError(
        'NAME_TAKEN',
        `${this.name} needs the SQL name ${sqlName}, which the database already has. ${advice}`,
      );
    }
    const storage = this.storage(generation.id);
    const view = `create view ${dialect.table(sqlName)} as ${storage.viewQuery(dialect)}`;
    await tx.script([...storage.createTables(dialect), ...storage.createIndexes(dialect), view]);
  }

  consumer(generation: Generation): Consumer {
    const writer = this.writer(generation.id);
    return {
      types: [...this.mappings.keys()],
      begin: () => {
        const fold = new Fold(this.plan, this.mappings);
        return {
          add: (entry, shared) => fold.add(entry, shared),
          get weight(): number {
            return fold.weight;
          },
          write: (tx) => writer.write(tx, fold),
        };
      },
    };
  }
}
