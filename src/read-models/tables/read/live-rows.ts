import { hasCode } from '../../../common/errors.js';
import type { Logger } from '../../../common/logger.js';
import type { MaybePromise } from '../../../common/maybe-promise.js';
import { awaitToken, type FreshnessContext, type FreshnessOptions } from '../../../runner/freshness.js';
import type { Generation } from '../../../runner/generations.js';
import { type Graph, withInputs } from '../../../runner/graph/graph.js';
import { requireLiveGeneration } from '../../../runner/own-generation.js';
import { isGenerationOf, refuseSilentChange } from '../../../runner/read-model.js';
import type { DerivedTable } from '../derived/derived-table.js';
import { hasParkedRows } from '../derived/parked-rows.js';
import { explainDerived } from '../explain/explain-derived.js';
import { explainRow } from '../explain/explain-row.js';
import type { ExplainOptions, RowHistory } from '../explain/history-types.js';
import type { TableModel } from '../table-model.js';
import { otherVersion } from './other-version.js';
import { readThrough, type ThroughRequest } from './read-through.js';
import { RowSource } from './row-source.js';

export interface TableStore extends FreshnessContext {
  readonly logger: Logger;
  readonly graph: Graph;
}

/** A table in the database. */
export type TableNode = TableModel | DerivedTable;

/** A failover takes longer. After one, the generation's id may be another table's. */
export const TRUST_MS = 1000;

interface Found {
  readonly source: RowSource;
  readonly generation: number;
  readonly storeId: string | undefined;
  readonly time: number;
}

/** Whether a read may have failed only because the generation that it remembered has been replaced. */
export function maybeSwapped(error: unknown): boolean {
  return hasCode(error, 'MISSING_TABLE', 'TABLE_NOT_READY');
}

/** The live generation of one table, for readers. A swap drops the old one's table, and that is how they learn of it. */
export class LiveRows {
  readonly model: TableNode;
  readonly #store: TableStore;
  #found: Found | undefined;
  /** The last source of this version of the table. It holds statements that are worth keeping. */
  #own: Pick<Found, 'source' | 'generation'> | undefined;

  constructor(store: TableStore, model: TableNode) {
    this.#store = store;
    this.model = model;
  }

  async isStale(tenant: string, options: FreshnessOptions): Promise<boolean> {
    // A join or a rollup lacks the events that its inputs have parked, and the rows that it or they have parked.
    const models = withInputs(this.model);
    const fresh = await Promise.all(models.map((model) => awaitToken(this.#store, model, tenant, options)));
    if (fresh.includes(false)) return true;
    const derived = models.filter(({ inputs }) => inputs);
    return (await Promise.all(derived.map(({ name }) => hasParkedRows(this.#store.db, name, tenant)))).includes(true);
  }

  async read<Result>(work: (source: RowSource) => Promise<Result>): Promise<Result> {
    for (let attempt = 1; ; attempt++) {
      try {
        const known = this.#known;
        if (known && performance.now() - known.time < TRUST_MS) return await work(known.source);
        // The generation is nearly always the same, so the read does not wait to hear that.
        const [early, finding] = [known && work(known.source), this.#find()];
        early?.catch(() => {});
        const found = await finding;
        this.#found = found;
        return await (early && found.generation === known?.generation ? early : work(found.source));
      } catch (error) {
        if (!maybeSwapped(error) || attempt === 3) throw error;
        this.forget();
      }
    }
  }

  /** For a read of another table that reaches this one. If that finds a table missing, it must call `forget`. */
  source(): MaybePromise<RowSource> {
    const known = this.#known;
    if (known && performance.now() - known.time < TRUST_MS) return known.source;
    return this.#find().then((found) => {
      this.#found = found;
      return found.source;
    });
  }

  forget(): void {
    this.#found = undefined;
  }

  get #known(): Found | undefined {
    return this.#found?.storeId === this.#store.db.history.newest?.storeId ? this.#found : undefined;
  }

  /** Undefined when the source cannot help. The stored rows are then served. */
  async readThrough<Result>(request: ThroughRequest<Result>): Promise<{ result: Result; stale: boolean } | undefined> {
    try {
      return this.model.inputs ? undefined : await readThrough(this.#store, this.model, request);
    } catch (error) {
      this.#store.logger.warn({ readModel: this.model.name, err: error }, 'A read through the source failed');
      return undefined;
    }
  }

  explain(tenant: string, key: unknown, options: ExplainOptions): Promise<RowHistory> {
    if (this.model.inputs) return explainDerived(this.#store.db, { model: this.model, tenant, key }, options);
    return explainRow(this.#store.db, { model: this.model, tenant, key }, options);
  }

  async #find(): Promise<Found> {
    const { db } = this.#store;
    const [storeId, time] = [db.history.newest?.storeId, performance.now()];
    const generation = await requireLiveGeneration(db, this.model);
    return { source: this.#sourceOf(generation), generation: generation.id, storeId, time };
  }

  #sourceOf(generation: Generation): RowSource {
    const { model } = this;
    const { db } = this.#store;
    refuseSilentChange(model, generation);
    if (!isGenerationOf(model, generation)) {
      const { sql, checkRuled } = otherVersion(db.dialect, model.plan, generation);
      return new RowSource(db, sql, model.plan.layout, [], [], checkRuled);
    }
    if (this.#own?.generation !== generation.id) {
      const { rows, visible } = model.storage(generation.id);
      const source = new RowSource(db, db.dialect.table(rows.table), model.plan.layout, visible);
      this.#own = { source, generation: generation.id };
    }
    return this.#own.source;
  }
}
