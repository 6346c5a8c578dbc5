import type { Database } from '../../db/database.js';
import { DiascopeError } from '../../errors.js';
import type { Log } from '../../log/log.js';
import { awaitToken, type FreshnessOptions } from '../../runner/freshness.js';
import { liveGeneration } from '../../runner/generations.js';
import { isGenerationOf, refuseSilentChange } from '../../runner/read-model.js';
import type { TableModel } from '../table-model.js';
import { RowSource } from './row-source.js';

/** The live generation of one table, for readers. A swap drops the old one's table, and that is how they learn of it. */
export class LiveRows {
  readonly model: TableModel;
  readonly #store: { readonly db: Database; readonly log: Log };
  #source: RowSource | undefined;

  constructor(store: { readonly db: Database; readonly log: Log }, model: TableModel) {
    this.#store = store;
    this.model = model;
  }

  async isStale(tenant: string, options: FreshnessOptions): Promise<boolean> {
    return !(await awaitToken(this.#store, this.model, tenant, options));
  }

  async read<Result>(work: (source: RowSource) => Promise<Result>): Promise<Result> {
    for (let attempt = 1; ; attempt++) {
      try {
        this.#source ??= await this.#find();
        return await work(this.#source);
      } catch (error) {
        if (!(error instanceof DiascopeError) || error.code !== 'MISSING_TABLE' || attempt === 3) throw error;
        this.#source = undefined;
      }
    }
  }

  async #find(): Promise<RowSource> {
    const { model } = this;
    const { db } = this.#store;
    const generation = await liveGeneration(db, model.name);
    if (generation) refuseSilentChange(model, generation);
    if (!generation || !isGenerationOf(model, generation)) {
      throw new DiascopeError('TABLE_NOT_READY', `The store has no version ${model.version} of ${model.name}.`);
    }
    const storage = model.storage(generation.id);
    return new RowSource(db, db.dialect.table(storage.rows.table), model.plan.layout, storage.visible);
  }
}
