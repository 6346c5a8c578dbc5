import { DiascopeError } from '../../../common/errors.js';
import type { Database, Executor, Transaction } from '../../../db/database.js';
import type { Row, RowShape } from '../../../db/row-shape.js';
import type { DeadLetter, DeadLetterSource, RetryResult, Selection } from '../../../runner/dead-letters/source.js';
import { type Generation, generationsInUse, liveGeneration } from '../../../runner/generations.js';
import { DerivedWriter } from '../../../runner/graph/derived.js';
import { isDerived } from '../../../runner/graph/edges.js';
import type { Graph } from '../../../runner/graph/graph.js';
import { ownLiveGeneration } from '../../../runner/own-generation.js';
import type { DerivedModel } from '../../../runner/read-model.js';
import { DerivedTable } from './derived-table.js';
import { type ParkedRow, parkedRowsOf } from './parked-rows.js';

const ROWS_PER_RETRY = 1000;

/** The rows and groups that joins, rollups and timers have left out, as `app.deadLetters` serves them. */
export class ParkedRowSource implements DeadLetterSource {
  readonly #db: Database;
  readonly #graph: Graph;

  constructor(db: Database, graph: Graph) {
    this.#db = db;
    this.#graph = graph;
  }

  async names(): Promise<string[]> {
    return (await generationsInUse(this.#db)).filter(isDerived).map(({ name }) => name);
  }

  async list(
    name: string,
    selection: Selection,
    { after = '', limit }: { after: string | undefined; limit: number },
  ): Promise<DeadLetter[]> {
    const live = await liveGeneration(this.#db, name);
    if (!live) return [];
    return (await select(this.#db, live.id, selection, after, limit)).map((parked) => ({
      name,
      kind: live.kind,
      id: parked.id,
      tenantId: parked.tenant,
      type: parked.totals === null ? JSON.parse(live.shape).from : name,
      code: `${live.kind.toUpperCase()}_FAILED`,
      message: parked.message,
      parkedAt: new Date(parked.parked_at),
    }));
  }

  async item({ name, id, type }: DeadLetter): Promise<unknown> {
    const live = (await liveGeneration(this.#db, name)) as Generation;
    const [parked] = await select(this.#db, live.id, { ids: [id] }, '', 1);
    return parked ? { table: type, key: JSON.parse(parked.row_key).slice(1) } : null;
  }

  async retry(name: string, selection: Selection, signal: AbortSignal): Promise<RetryResult> {
    const table = this.#graph.named(name);
    if (!table?.inputs)
      throw new DiascopeError('DEFINITION_MISSING', `A retry runs the code of ${name}, so the config must define it.`);
    const result = { applied: 0, failed: 0 };
    for (let after = ''; ; ) {
      signal.throwIfAborted();
      const { tried, failed } = await this.#db.transaction((tx) =>
        this.#lock(tx, table).then((writer) => retryPage(tx, writer, selection, after)),
      );
      result.applied += tried.length - failed;
      result.failed += failed;
      if (tried.length < ROWS_PER_RETRY) return result;
      after = tried.at(-1) as string;
    }
  }

  async #lock(tx: Transaction, model: DerivedModel): Promise<DerivedWriter> {
    if (model instanceof DerivedTable) return model.lock(tx);
    const writer = await DerivedWriter.lock(tx, this.#graph, (await ownLiveGeneration(tx, model)).id);
    if (writer) return writer;
    throw new DiascopeError('TABLE_NOT_READY', `${model.name} must be rebuilt first. Run \`diascope run --once\`.`);
  }

  /** A timer's row that is discarded does not fire for that time. */
  async discard(name: string, { ids, tenantId }: Selection): Promise<number> {
    const live = await liveGeneration(this.#db, name);
    if (live?.kind === 'timer') {
      let chosen = this.#db.sql.deleteFrom('diascope_parked_rows').where('generation', '=', live.id);
      if (tenantId !== undefined) chosen = chosen.where('tenant', '=', tenantId);
      return this.#db.run(ids ? chosen.where('id', 'in', ['', ...ids]) : chosen);
    }
    throw new DiascopeError(
      'UNSUPPORTED',
      `The dead letters of ${name} cannot be discarded, since its rows would be wrong with no sign of it. ` +
        'To leave a row out for good, make `row` return undefined for it, and retry.',
    );
  }
}

async function retryPage(
  tx: Transaction,
  writer: DerivedWriter,
  selection: Selection,
  after: string,
): Promise<{ tried: string[]; failed: number }> {
  const { generation, derivation, context } = writer;
  const tried = (await select(tx, generation.id, selection, after, ROWS_PER_RETRY)).map(({ id }) => id);
  // The rows are read as they are now, so the changes up to now must come first.
  await writer.applyBacklog();
  const left = await select(tx, generation.id, { ids: tried }, '', tried.length);
  const keys = left.filter(({ totals }) => totals === null).map(({ row_key }): Row => JSON.parse(row_key));
  const rows = await tx.loadRows(derivation.inputs[0] as RowShape, keys);
  await derivation.add(
    context,
    rows.filter((row) => row !== undefined),
  );
  return { tried, failed: (await select(tx, generation.id, { ids: tried }, '', tried.length)).length };
}

async function select(
  db: Executor,
  generation: number,
  { ids, tenantId }: Selection,
  after: string,
  limit: number,
): Promise<ParkedRow[]> {
  if (ids?.length === 0) return [];
  const rows = parkedRowsOf(db, generation, tenantId).selectAll().where('id', '>', after);
  return db.all((ids ? rows.where('id', 'in', ids) : rows).orderBy('id').limit(limit));
}
