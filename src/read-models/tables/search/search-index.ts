// The search index of one table's own columns, as a node of the graph. It changes in the transactions that change the
// table, and the graph gives it a backfill, a backlog, rebuilds and erasure.
//
// Its name follows from its columns. So two releases that search different columns each have their own index.

import { createHash } from 'node:crypto';
import canonicalize from 'canonicalize';
import { DiascopeError } from '../../../common/errors.js';
import type { MaybePromise } from '../../../common/maybe-promise.js';
import { TimeSlice } from '../../../common/time-slice.js';
import type { Transaction } from '../../../db/database.js';
import { columnList, keyColumns, type Row } from '../../../db/row-shape.js';
import { BATCH_BYTES } from '../../../db/wide-rows.js';
import { PARTITIONS, partitionOf } from '../../../runner/checkpoints.js';
import { awaitToken, type FreshnessContext, type FreshnessOptions } from '../../../runner/freshness.js';
import { type Generation, generationsOf } from '../../../runner/generations.js';
import { hasBacklog } from '../../../runner/graph/backlog.js';
import { type Derivation, type RowChange, rowOf } from '../../../runner/graph/change-set.js';
import { hasMissedChanges, OUTDATED } from '../../../runner/graph/edges.js';
import type { DerivedModel, Lifecycle, ReadModel } from '../../../runner/read-model.js';
import type { Field } from '../fold/layout.js';
import type { IndexPlace } from '../query/search-sql.js';
import { TRUST_MS } from '../read/live-rows.js';
import { clearForSwap, dropStorage } from '../store/generation-storage.js';
import type { StoredTable } from '../store/stored-table.js';
import { physicalName } from '../store/table-storage.js';
import { type EntryWriter, entryShape, entryWriter, taggedWords, tenantTag } from './entries.js';
import { anyOutOfOrder } from './numbered-entries.js';
import { WORDS_VERSION } from './words.js';

const BULK_ROWS = 10_000;

/** When a partition was last seen to have missed nothing. */
interface Seen {
  readonly place: IndexPlace;
  readonly storeId: string | undefined;
  readonly time: number;
}

export class SearchIndex implements DerivedModel {
  readonly kind = 'search';
  readonly version = 1;
  readonly partitioned = true;
  readonly name: string;
  readonly shape: string;
  readonly inputs: readonly [StoredTable & ReadModel];
  readonly lifecycle: Lifecycle;
  readonly #indexed: readonly Field[];
  readonly #store: FreshnessContext;
  readonly #seen = new Map<number, Seen>();

  constructor(store: FreshnessContext, table: StoredTable & ReadModel, indexed: readonly Field[]) {
    const columns = indexed.map(({ name }) => name);
    this.shape = canonicalize({ table: table.name, columns, words: WORDS_VERSION }) as string;
    this.name = `${table.name}.search-${createHash('sha256').update(this.shape).digest('hex').slice(0, 8)}`;
    this.inputs = [table];
    this.#indexed = indexed;
    this.#store = store;
    this.lifecycle = {
      create: (tx, generation) => createIndex(tx, generation, table.plan.layout.key),
      clearForSwap,
      drop: dropIndex,
    };
  }

  derivation({ id }: Generation, [input]: readonly Generation[]): Derivation {
    const [table] = this.inputs;
    const source = (input as Generation).id;
    const indexed = table.storage(source).rows;
    const writer = entryWriter(this.#store.db, entryShape(physicalName(id), table.plan.layout.key), indexed);
    return {
      inputs: [indexed],
      indexes: () => [],
      add: ({ tx }, rows) =>
        this.#apply(
          tx,
          writer,
          rows.map((after) => ({ after })),
        ),
      apply: ({ tx }, changes, backlog) => {
        const all = changes.get(source) ?? [];
        // In a backlog, a row that looks the same may have been deleted and stored again, under another row ID.
        const rows = backlog ? all : all.filter((change) => !this.#keepsWords(change));
        const work = (): Promise<void> => this.#apply(tx, writer, rows);
        return writer.inBulk && rows.length >= BULK_ROWS ? writer.inBulk(tx, work) : work();
      },
    };
  }

  /**
   * With a token, it waits for an index that is behind. A read with no `options` asks for no freshness, so it goes by what
   * was lately seen, and must call `forget` if it finds a table missing.
   */
  locate(tenant: string, options: FreshnessOptions | undefined): MaybePromise<IndexPlace> {
    const partition = partitionOf(tenant, PARTITIONS);
    const seen = options ? undefined : this.#seen.get(partition);
    const isTrusted = seen && seen.storeId === this.#store.db.history.newest?.storeId;
    if (isTrusted && performance.now() - seen.time < TRUST_MS) return seen.place;
    return this.#place(tenant, partition).then(async (place) => {
      if (!place.isBehind || options?.token === undefined) return place;
      return { ...place, isBehind: !(await awaitToken(this.#store, this, tenant, options)) };
    });
  }

  forget(): void {
    this.#seen.clear();
  }

  /** Only the store can tell, since an index that has missed changes looks like any other. */
  async #place(tenant: string, partition: number): Promise<IndexPlace> {
    const { db } = this.#store;
    const [storeId, time] = [db.history.newest?.storeId, performance.now()];
    this.#seen.delete(partition);
    const { table, parameter } = db.dialect;
    const [[id, position = OUTDATED, backlog] = []] = (await db.rows(
      `select g.id, c.position, c.backlog
       from ${table('diascope_generations')} g join ${table('diascope_checkpoints')} c on c.generation = g.id
       where g.name = ${parameter(1)} and g.state = 'live' and g.state <> 'retired' and c.partition = ${parameter(2)}`,
      [this.name, partition],
    )) as [number, number, number | null][];
    if (id === undefined || hasMissedChanges(position)) throw await this.#notReady();
    const name = physicalName(id);
    const isBehind = backlog !== null && (await hasBacklog(db, id, tenant));
    const isInOrder = !!db.dialect.fullText.numbered && (await db.rows(anyOutOfOrder(table(name)), [])).length === 0;
    const place = { table: name, isBehind, isInOrder };
    if (backlog === null) this.#seen.set(partition, { place, storeId, time });
    return place;
  }

  /** A process builds the index only over rows of its own version. */
  async #notReady(): Promise<DiascopeError> {
    const [{ name, version }] = this.inputs;
    const live = (await generationsOf(this.#store.db, name)).find(({ state }) => state === 'live');
    const reason =
      live && live.version > version
        ? `cannot be built by this config, which has version ${version} where the store has ${live.version}. Send searches to the newer release.`
        : 'has not been built yet. `start()`, `catchUp()` or `diascope run` builds it, with this config.';
    return new DiascopeError(
      'TABLE_NOT_READY',
      `The search index of ${name} ${reason} Queries without \`search\` work meanwhile.`,
    );
  }

  #keepsWords({ before, after }: RowChange): boolean {
    const { plan } = this.inputs[0];
    if (!before || !after || plan.isVisible(before) !== plan.isVisible(after)) return false;
    return this.#indexed.every(({ slot }) => before[slot] === after[slot]);
  }

  async #apply(tx: Transaction, writer: EntryWriter, changes: readonly RowChange[]): Promise<void> {
    const { plan } = this.inputs[0];
    const indexed = this.#indexed;
    const listed = (row: Row | undefined): Row | undefined => (row && plan.isVisible(row) ? row : undefined);
    const tags = new Map<string, string>();
    const slice = new TimeSlice();
    const seemNew = changes.every(({ before }) => !before);
    let [entries, removed, bytes]: [Row[], Row[], number] = [[], [], 0];
    for (const change of changes) {
      const before = listed(change.before);
      const after = listed(change.after);
      const row = rowOf(change);
      const tenant = row[0] as string;
      if (!tags.has(tenant)) tags.set(tenant, tenantTag(tenant));
      const words = after ? taggedWords(after, indexed, tags.get(tenant) as string) : '';
      if (words) {
        const entry = row.slice(0, plan.layout.keyLength + 1);
        entry[plan.layout.keyLength] = words;
        entries.push(entry);
      } else if (before) removed.push(row);
      bytes += words.length;
      if (slice.isOver()) await slice.next();
      if (bytes < BATCH_BYTES && entries.length < writer.size) continue;
      await writer.write(tx, entries, removed, seemNew);
      [entries, removed, bytes] = [[], [], 0];
    }
    if (entries.length > 0 || removed.length > 0) await writer.write(tx, entries, removed, seemNew);
  }
}

function createIndex(tx: Transaction, { id }: Generation, key: readonly Field[]): Promise<void> {
  const { dialect } = tx;
  const shape = entryShape(physicalName(id), key);
  const seal = dialect.rowSecurity?.seal(dialect.table(shape.table)) ?? [];
  const columns = keyColumns(shape);
  const declared = columns.map(({ name, type }) => `${name} ${dialect.codecs[type].sqlType}`).join(', ');
  return tx.script([
    ...dialect.fullText.create(shape.table, declared, columnList(columns)),
    ...seal,
    ...dialect.afterIndexes,
  ]);
}

export async function dropIndex(tx: Transaction, generation: Generation): Promise<void> {
  await dropStorage(tx, generation);
  const rest = tx.dialect.fullText.drop(physicalName(generation.id));
  if (rest.length > 0) await tx.script(rest);
}
