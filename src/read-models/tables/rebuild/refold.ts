import type { ExpressionOrFactory, SqlBool } from 'kysely';
import { show } from '../../../common/text.js';
import { HANDLER_TIMEOUT } from '../../../common/time-limit.js';
import type { Executor, Transaction } from '../../../db/database.js';
import type { Row } from '../../../db/row-shape.js';
import { type StoreTables, storeShape } from '../../../db/store-tables.js';
import type { LogEntry } from '../../../log/log-entry.js';
import { entryBatches } from '../../../log/scanner.js';
import { loadCheckpoints, tenantPosition } from '../../../runner/checkpoints.js';
import { applyEntries, type FoldTarget } from '../../../runner/consumer.js';
import { liveGeneration } from '../../../runner/generations.js';
import { discardedSequences, Parking } from '../../../runner/parking.js';
import { refuseLoss } from '../../../runner/rebuild/lost-events.js';
import { type FreshCopy, withScratch } from '../store/fresh-copy.js';
import { storeChanges } from '../store/row-changes.js';
import type { EventTable } from '../store/stored-table.js';
import { TableWriter } from '../store/table-writer.js';
import { KeyedRefold } from './keyed-refold.js';
import { replayBarriers } from './replay-barriers.js';

/** A recompute cannot detect these faults again, since its scratch copy lacks the store's constraints. */
export const STORE_FAULTS = ['DATA_REFUSED'];

export interface RefoldScope {
  readonly model: EventTable;
  readonly generation: number;
  /** All tenants by default. */
  readonly tenant?: string | undefined;
  /**
   * Also retries the dead letters, except those that the database refused and timeouts, which have their own retries.
   */
  readonly retry?: boolean;
  /** Only these rows of the tenant. It retries no dead letter, and may throw `BeyondKeysError`. */
  readonly keys?: readonly Row[] | undefined;
  /** Dead letters that it tries in any case. */
  readonly released?: ReadonlySet<number>;
  /** Goes ahead although it parks events that the live generation has applied, which is otherwise refused. */
  readonly acceptLoss?: boolean | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly onProgress?: ((progress: { position: number; head: number }) => void) | undefined;
}

export function withRefold<Result>(scope: RefoldScope, work: (refold: Refold) => Promise<Result>): Promise<Result> {
  return withScratch(scope.model.storage(scope.generation), scope, (copy) => work(new Refold(scope, copy)));
}

/** A fresh fold of a generation's events, into a copy of its tables. */
export class Refold {
  readonly copy: FreshCopy;
  readonly #scope: RefoldScope;
  readonly #writer: TableWriter;
  readonly #target: FoldTarget;
  readonly #parking: Parking;
  readonly #keyed: KeyedRefold | undefined;
  /** Undefined before the first `advance`. */
  #position: number | undefined;

  constructor(scope: RefoldScope, copy: FreshCopy) {
    this.#scope = scope;
    this.copy = copy;
    this.#writer = new TableWriter(scope.model.storage(scope.generation));
    this.#target = {
      begin: () => scope.model.batch(this.#writer),
      transact: (work) => copy.scratch.transaction(work),
      signal: scope.signal,
    };
    this.#parking = new Parking(scope.generation);
    this.#keyed = scope.keys && new KeyedRefold(scope.model, scope.tenant as string, scope.keys);
  }

  /**
   * Folds up to where the generation stands, as `db` sees it. With a tenant it can be called again, to fold only the
   * events that have come since. Gives the position.
   */
  async advance(db: Executor): Promise<number> {
    const { model, generation, tenant, signal, onProgress } = this.#scope;
    const checkpoints = await loadCheckpoints(db, generation);
    const positionOf = (id: string): number => tenantPosition(checkpoints, id);
    const head = tenant === undefined ? Math.max(...checkpoints.map(({ position }) => position)) : positionOf(tenant);
    const skipped = await discardedSequences(db, model.name);
    const parked = new Set(await this.keptDeadLetters(db));
    for (const sequence of parked) skipped.add(sequence);
    const isApplied = ({ sequence, tenantId }: LogEntry): boolean =>
      sequence <= positionOf(tenantId) && !skipped.has(sequence);
    const { types } = model;
    const foldTo = async (through: number): Promise<void> => {
      const range = { types, tenant, after: this.#position ?? 0, through };
      for await (const entries of this.#keyed?.pages(db, range, parked) ?? entryBatches(db, range)) {
        signal?.throwIfAborted();
        await applyEntries(this.#target, entries.filter(isApplied), this.#keyed?.park ?? this.#parking.park);
        onProgress?.({ position: entries.at(-1)?.sequence ?? 0, head });
      }
      this.#position = through;
    };
    const barriers = this.#position === undefined ? await replayBarriers(db, model, () => this.#writer, tenant) : [];
    for (const barrier of barriers) {
      await foldTo(barrier.position);
      await barrier.apply(this.#target.transact);
    }
    await foldTo(head);
    return head;
  }

  /** The sequences of the dead letters that it passes over. */
  async keptDeadLetters(db: Executor): Promise<number[]> {
    const all = db.sql.selectFrom('diascope_dead_letters').select('sequence').orderBy('sequence');
    const deadLetters = await db.all(all.where(this.#areDeadLetters('kept')));
    return deadLetters.map(({ sequence }) => sequence).filter((sequence) => !this.#scope.released?.has(sequence));
  }

  /** Whether the generation has applied events of the tenant that this fold has not. */
  async isBehind(db: Executor): Promise<boolean> {
    const { model, generation, tenant } = this.#scope;
    const through = tenantPosition(await loadCheckpoints(db, generation), tenant as string);
    const range = { types: model.types, tenant, after: this.#position ?? 0, through };
    return !(await entryBatches(db, range, 1).next()).done;
  }

  /** Makes the generation equal to this fold, and reports what changes. `tx` has fenced it. Gives the rows changed. */
  async reconcile(tx: Transaction): Promise<number> {
    const { model, generation, released = [] } = this.#scope;
    await this.advance(tx);
    const writer = model.writer(generation);
    if (this.#keyed) return this.#keyed.reconcile(tx, this.copy, writer);
    await this.#refuseLoss(tx);
    let count = 0;
    for await (const { shape, changes } of this.copy.differences(tx)) {
      if (shape === writer.storage.rows) {
        await writer.replace(tx, changes);
        count += changes.length;
      } else await storeChanges(tx, shape, changes);
    }
    // PostgreSQL would run a subquery once for each row, in a generation that its statistics lack.
    await tx.run(tx.sql.deleteFrom('diascope_dead_letters').where(this.#areDeadLetters('retried')));
    await tx.deleteRows(
      storeShape('diascope_dead_letters'),
      [...released].map((sequence) => [generation, sequence]),
    );
    await this.#parking.write(tx);
    return count;
  }

  async #refuseLoss(tx: Transaction): Promise<void> {
    const { model, generation, tenant, acceptLoss } = this.#scope;
    const live = acceptLoss || this.#parking.count === 0 ? undefined : await liveGeneration(tx, model.name);
    const command = `diascope rebuild ${model.name} --tenant ${show(tenant)} --accept-loss`;
    if (live?.id === generation) await refuseLoss(tx, live, [this.#parking.rows], command);
  }

  #areDeadLetters(which: 'kept' | 'retried'): ExpressionOrFactory<StoreTables, 'diascope_dead_letters', SqlBool> {
    const { generation, tenant, retry = false } = this.#scope;
    return (column) => {
      const isRetried = retry ? column('code', 'not in', [...STORE_FAULTS, HANDLER_TIMEOUT]) : column.lit(false);
      return column.and([
        column('generation', '=', generation),
        ...(tenant === undefined ? [] : [column('tenant', '=', tenant)]),
        which === 'retried' ? isRetried : column.not(isRetried),
      ]);
    };
  }
}
