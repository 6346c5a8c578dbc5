import type { Snapshot, Transaction } from '../../db/database.js';
import type { Row } from '../../db/row-shape.js';
import type { EventType } from '../../events/define-event.js';
import type { LogEntry } from '../../log/log-entry.js';
import { TailLeftError } from '../../runner/batch-group.js';
import type { Batch, Consumer } from '../../runner/consumer.js';
import { attempt } from '../../runner/fingerprint/code-fingerprint.js';
import { type CodeCheck, sampledEvents } from '../../runner/fingerprint/stored-fingerprint.js';
import type { Generation } from '../../runner/generations.js';
import { changeReporter } from '../../runner/graph/changes.js';
import type { Graph } from '../../runner/graph/graph.js';
import type { Lifecycle, LogModel, ReplayInputs, TenantRecompute } from '../../runner/read-model.js';
import type { RebuildContext } from '../../runner/rebuild/rebuild-types.js';
import { outdateIfReplayNeeded } from '../../runner/rebuild/retire.js';
import type { Table } from './define/define-table.js';
import { eventsOf, type Mapping, mapEvent, mappingsOf } from './fold/event-mapping.js';
import { Fold } from './fold/fold.js';
import { mapperCheck } from './fold/mapper-fingerprint.js';
import type { EventData } from './fold/part.js';
import { readPurges } from './purge/purge-log.js';
import { backfill } from './rebuild/backfill.js';
import { withoutDeltas } from './rebuild/backfilled-events.js';
import { rebuildTenant, refoldTenant, repairRows, repeatPurges } from './rebuild/rebuild-tenant.js';
import { withRefold } from './rebuild/refold.js';
import { replayBarriers } from './rebuild/replay-barriers.js';
import type { FreshCopy } from './store/fresh-copy.js';
import { storageLifecycle } from './store/generation-storage.js';
import { type EventTable, type Pages, StoredTable, type VerifyScope } from './store/stored-table.js';
import { type BatchMemory, TableBatch } from './store/table-batch.js';
import { describeTable } from './store/table-shape.js';
import { TableWriter } from './store/table-writer.js';
import { WrittenKeys } from './store/written-keys.js';

/** Of one `each` event, which may have very many. */
const SAMPLED_ITEMS = 5;

/** A table that is folded from the log, as a node of the graph. */
export class TableModel extends StoredTable implements LogModel, EventTable {
  declare readonly inputs?: undefined;
  readonly hasHandlers: boolean = false;
  readonly shape: string;
  readonly mappings: ReadonlyMap<string, readonly Mapping[]>;
  readonly backfillMappings: ReadonlyMap<string, readonly Mapping[]>;
  readonly codeCheck: CodeCheck | undefined;
  readonly lifecycle: Lifecycle;
  /** Each runs in a purge's transaction, before any row that was deleted before `cutoff` goes. It throws to refuse. */
  readonly purgeGuards: ((tx: Transaction, cutoff: number) => Promise<void>)[] = [];
  protected readonly sideTables = new Map();
  readonly #graph: Graph;

  readonly replay: ReplayInputs = {
    backfill: (context) => backfill(this, context),
    barriers: (db, { id }) => replayBarriers(db, this, () => this.writer(id)),
    lastBarrier: async (db) => (await readPurges(db, this.name)).at(-1)?.position ?? 0,
    applyInPlace: (context, generation, deadLetters) => repeatPurges(this, context, generation, deadLetters),
  };

  readonly erasure: TenantRecompute = {
    run: (db, { generation: { id, state }, tenant, erasedKeys }, signal) =>
      repairRows(
        db,
        { model: this, tenant, retry: true, signal, ...(state === 'building' && { building: id }) },
        erasedKeys,
      ),
    runWithin: async (tx, { generation, tenant }) => {
      if (this.hasHandlers && tx.dialect.hasOneWriter) throw new TailLeftError(this.name);
      await refoldTenant(tx, { model: this, tenant, generation: generation.id, retry: true });
    },
    keysWrittenBy: (entries) => (this.hasHandlers ? undefined : this.#keysWrittenBy(entries)),
    keepsToKeys: true,
  };

  constructor(table: Table, graph: Graph) {
    super(table);
    this.#graph = graph;
    this.shape = describeTable(table);
    this.mappings = mappingsOf(this.plan);
    this.backfillMappings = withoutDeltas(this.mappings);
    this.codeCheck = mapperCheck(this.plan, this.mappings);
    const storage = storageLifecycle((generation) => this.storage(generation));
    this.lifecycle = {
      ...storage,
      async create(tx, generation) {
        await storage.create(tx, generation);
        if (generation.state === 'live') await outdateIfReplayNeeded(tx, generation.id);
      },
    };
  }

  get events(): EventType[] {
    return eventsOf(this.mappings);
  }

  get types(): string[] {
    return [...this.mappings.keys()];
  }

  writer(generation: number, changes = changeReporter(this.#graph, generation)): TableWriter {
    return new TableWriter(this.storage(generation), changes);
  }

  consumer({ id }: Generation, isNew = false): Consumer {
    const changes = changeReporter(this.#graph, id);
    const writer = this.writer(id, changes);
    const memory: BatchMemory = { written: isNew ? new WrittenKeys() : undefined, storedShare: 0 };
    return {
      types: this.types,
      changes,
      begin: () => this.batch(writer, this.mappings, memory),
      forget() {
        memory.written?.forget();
        memory.recent = undefined;
      },
    };
  }

  /** Pass `memory` when the events come from the log. */
  batch(writer: TableWriter, mappings = this.mappings, memory?: BatchMemory): Batch {
    return new TableBatch(new Fold(this.plan, mappings, { isOfLog: memory !== undefined }), writer, memory);
  }

  rebuildTenant(context: RebuildContext, tenant: string): Promise<number> {
    return rebuildTenant(this, context, tenant);
  }

  withFreshCopy<Result>(
    db: Snapshot,
    { id }: Generation,
    scope: VerifyScope,
    work: (fresh: FreshCopy, position: number) => Promise<Result>,
  ): Promise<Result> {
    return withRefold({ ...scope, model: this, generation: id, retry: true }, async (refold) =>
      work(refold.copy, await refold.advance(db)),
    );
  }

  protected async *scatteredKeys(db: Snapshot, generation: number): Pages {
    const keysOf = (entry: LogEntry, mapping: Mapping): Row[] => {
      const mapped = attempt(() => mapEvent(mapping, entry.data(mapping.event) as EventData, entry));
      return mapped?.items?.slice(0, SAMPLED_ITEMS) ?? (mapped && !mapped.lookup ? [mapped.row] : []);
    };
    for await (const entries of sampledEvents(db, generation))
      yield entries.flatMap((entry) => this.mappings.get(entry.type)?.flatMap((each) => keysOf(entry, each)) ?? []);
  }

  #keysWrittenBy(entries: readonly LogEntry[]): string[] | undefined {
    const fold = new Fold(this.plan, this.mappings);
    try {
      for (const entry of entries) fold.add(entry);
    } catch {
      return undefined;
    }
    // Nothing says which rows once had a parent.
    if ([...fold.snapshots.values()].some(({ size }) => size > 0)) return undefined;
    return fold.rows.values().map((row) => JSON.stringify(row.slice(0, this.plan.layout.keyLength)));
  }
}
