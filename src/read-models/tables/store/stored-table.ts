import type { Snapshot } from '../../../db/database.js';
import { keyedPages, pagesAt } from '../../../db/keyed-pages.js';
import type { Row } from '../../../db/row-shape.js';
import type { EventType } from '../../../events/define-event.js';
import type { Batch, ChangeReporter } from '../../../runner/consumer.js';
import type { CodeCheck } from '../../../runner/fingerprint/stored-fingerprint.js';
import type { Generation } from '../../../runner/generations.js';
import type { Definition } from '../../../runner/read-model.js';
import type { Table } from '../define/define-table.js';
import type { Mapping } from '../fold/event-mapping.js';
import { TablePlan } from '../fold/table-plan.js';
import type { FreshCopy } from './fresh-copy.js';
import { type RelatedBy, type SideTable, TableStorage } from './table-storage.js';
import type { TableWriter } from './table-writer.js';

export type Pages = AsyncIterable<readonly Row[]>;

export interface VerifyScope {
  /** All tenants by default. */
  readonly tenant?: string | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly onProgress?: ((progress: { position: number; head: number }) => void) | undefined;
}

/** A table whose rows are in the database. This is what readers, feeds and `verify` need, however the rows get there. */
export abstract class StoredTable {
  readonly kind: Table['kind'];
  readonly name: string;
  readonly version: number;
  readonly partitioned = true;
  readonly plan: TablePlan;
  /** The lists of columns by which the relations of queries and feeds find its rows. */
  readonly relatedBy: RelatedBy[] = [];
  protected abstract readonly sideTables: ReadonlyMap<string, SideTable>;
  readonly #storages = new Map<number, TableStorage>();

  constructor(table: Table) {
    this.kind = table.kind;
    this.name = table.name;
    this.version = table.version;
    this.plan = new TablePlan(table);
  }

  storage(generation: number): TableStorage {
    const storage =
      this.#storages.get(generation) ?? new TableStorage(this.plan, generation, this.sideTables, this.relatedBy);
    this.#storages.set(generation, storage);
    return storage;
  }

  /** The visible rows on which the code that reads this table is fingerprinted: some from all over it, and its first ones. */
  sampleSeries(db: Snapshot, generation: number): [scattered: Pages, first: Pages] {
    const { rows } = this.storage(generation);
    const keys = this.scatteredKeys(db, generation);
    return [this.#visible(pagesAt(db, rows, keys)), this.#visible(keyedPages(db, rows))];
  }

  async *#visible(pages: Pages): Pages {
    for await (const page of pages) yield page.filter((row) => this.plan.isVisible(row));
  }

  /**
   * The keys that the sampled events lead to. Those events are from the whole log and have every rare value. They find
   * the same rows again at the next start, although a fingerprint must not hold a key, which may be personal data.
   */
  protected abstract scatteredKeys(db: Snapshot, generation: number): Pages;

  /** Computes what the generation should hold as `db` sees it, and gives that to `work` with its position in the log. */
  abstract withFreshCopy<Result>(
    db: Snapshot,
    generation: Generation,
    scope: VerifyScope,
    work: (fresh: FreshCopy, position: number) => Promise<Result>,
  ): Promise<Result>;
}

/** A stored table that events fill, as its rebuilds, purges and explanations need it. */
export interface EventTable extends Pick<StoredTable, 'plan' | 'storage'>, Definition {
  readonly events: EventType[];
  /** The stored types that reach it. */
  readonly types: string[];
  /** Whether its fold runs code that may wait for anything. */
  readonly hasHandlers: boolean;
  readonly codeCheck: CodeCheck | undefined;
  readonly mappings: ReadonlyMap<string, readonly Mapping[]>;
  /** The rules that backfilled events reach. */
  readonly backfillMappings: ReadonlyMap<string, readonly Mapping[]>;
  /** For a transaction that has locked the generation's checkpoints. It reports what it changes. */
  writer(generation: number, changes?: ChangeReporter): TableWriter;
  batch(writer: TableWriter, mappings?: EventTable['mappings']): Batch;
}
