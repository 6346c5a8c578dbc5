import type { Expression, ExpressionBuilder, SqlBool } from 'kysely';
import { DiascopeError } from '../../common/errors.js';
import { show } from '../../common/text.js';
import type { Database, Transaction } from '../../db/database.js';
import type { StoreTables } from '../../db/store-tables.js';
import type { DeadLetter, DeadLetterSource, RetryResult, Selection } from '../../runner/dead-letters/source.js';
import { adviceFor, CONFIRMED, forgetConfirmed, type Outdated } from './delivery/parked.js';
import { enqueue } from './delivery/queue.js';
import { loadStreams, type Stream } from './delivery/streams.js';

type Parked = StoreTables['diascope_feed_parked'];

/** Gives those of a stream's dead letters that an erasure waits for. */
type Awaited = (tx: Transaction, stream: number) => Promise<Outdated[]>;

/** The records that receivers rejected, and the rows that gave none. A dead letter's `type` is its domain. */
export class ParkedRecords implements DeadLetterSource {
  readonly #db: Database;
  readonly #defined: readonly string[];
  readonly #deliver: (feed: string) => Promise<void>;
  readonly #awaited: Awaited;

  constructor(db: Database, defined: readonly string[], deliver: (feed: string) => Promise<void>, awaited: Awaited) {
    this.#db = db;
    this.#defined = defined;
    this.#deliver = deliver;
    this.#awaited = awaited;
  }

  async names(): Promise<string[]> {
    return [...new Set([...this.#defined, ...(await loadStreams(this.#db)).map(({ feed }) => feed)])];
  }

  async list(
    name: string,
    selection: Selection,
    page: { after: string | undefined; limit: number },
  ): Promise<DeadLetter[]> {
    const streams = await loadStreams(this.#db, name);
    const parked = this.#db.sql.selectFrom('diascope_feed_parked').selectAll().where(matching(streams, selection));
    const rows = await this.#db.all(
      parked
        .where('id', '>', page.after ?? '')
        .orderBy('id')
        .limit(page.limit),
    );
    return rows.map(({ id, stream, tenant, code, message, parked_at }) => {
      const type = streams.find((each) => each.id === stream)?.domain as string;
      return { name, kind: 'feed', id, tenantId: tenant, type, code, message, parkedAt: new Date(parked_at) };
    });
  }

  /** Only keys are kept. */
  async item({ id, type: domain }: DeadLetter): Promise<unknown> {
    const [row] = await this.#db.all(this.#db.sql.selectFrom('diascope_feed_parked').selectAll().where('id', '=', id));
    if (!row) return null;
    const [, sourceSystem = null, sourceId = null] = JSON.parse(row.record ?? '[]');
    return { domain, rowKey: JSON.parse(row.row_key).slice(1), sourceSystem, sourceId };
  }

  async retry(name: string, selection: Selection): Promise<RetryResult> {
    const ids = new Set(await this.#release(name, selection, requeue));
    if (ids.size > 0) await this.#deliver(name);
    const parked = this.#db.sql.selectFrom('diascope_feed_parked').select('id');
    const again = await this.#db.all(parked.where(matching(await loadStreams(this.#db, name), selection)));
    const failed = again.filter(({ id }) => ids.has(id)).length;
    return { applied: ids.size - failed, failed };
  }

  async discard(name: string, selection: Selection): Promise<number> {
    const ids = await this.#release(name, selection, async (tx, { id: stream, watches, lost_after }, deadLetters) => {
      const chosen = new Set(deadLetters.map(({ id }) => id));
      const awaited = (await this.#awaited(tx, stream)).filter(({ id }) => chosen.has(id));
      if (awaited.length > 0) {
        const problem =
          'Nothing was discarded: an erasure waits for records whose erased values the receiver may still hold.';
        throw new DiascopeError('ERASURE_PENDING', `${problem} ${adviceFor(name, awaited)}`);
      }
      // No erasure reaches the application's own tables, but a retraction must not travel with a discarded record.
      if (watches === '[]' && lost_after === null)
        await tx.run(tx.sql.deleteFrom('diascope_feed_parked').where('stream', '=', stream).where('released', '=', 1));
    });
    return ids.length;
  }

  /** The rows stay until their records next go out, so that an erasure knows that the receiver is behind. */
  #release(
    name: string,
    selection: Selection,
    act: (tx: Transaction, stream: Stream, deadLetters: readonly Parked[]) => Promise<void>,
  ): Promise<string[]> {
    return this.#db.transaction(async (tx) => {
      const streams = await loadStreams(tx, name);
      const released = tx.sql.updateTable('diascope_feed_parked').set({ released: 1, message: '' });
      const rows = await tx.all(released.where(matching(streams, selection)).returningAll());
      for (const stream of streams)
        await act(
          tx,
          stream,
          rows.filter((row) => row.stream === stream.id),
        );
      return rows.map(({ id }) => id);
    });
  }
}

/** Forgets dead letters altogether, and gives their number. */
export function dropDeadLetters(db: Database, streams: readonly Stream[], selection: Selection): Promise<number> {
  return db.transaction(async (tx) => {
    const confirmed = tx.sql.updateTable('diascope_feed_parked').set({ released: CONFIRMED, message: '' });
    const rows = await tx.all(confirmed.where(matching(streams, selection)).returning('id'));
    await forgetConfirmed(tx);
    const dropped = new Set(rows.map(({ id }) => id));
    const missing = selection.ids?.find((id) => !dropped.has(id));
    if (missing === undefined) return dropped.size;
    const problem = `${streams[0]?.feed} has no dead letter ${show(missing)}. See diascope dead-letters list.`;
    throw new DiascopeError('DEAD_LETTER_NOT_FOUND', problem);
  });
}

async function requeue(tx: Transaction, { id }: Stream, deadLetters: readonly Parked[]): Promise<void> {
  await enqueue(
    tx,
    id,
    'resend',
    deadLetters.flatMap(({ record }) => record ?? []),
  );
  await enqueue(
    tx,
    id,
    'changed',
    deadLetters.flatMap(({ record, row_key }) => (record ? [] : row_key)),
  );
}

type Condition = (where: ExpressionBuilder<StoreTables, 'diascope_feed_parked'>) => Expression<SqlBool>;

function matching(streams: readonly Stream[], { tenantId, ids }: Selection): Condition {
  // An empty list is not SQL, so each has a value that no row has.
  return (where) =>
    where.and([
      where('released', '=', 0),
      where('stream', 'in', [0, ...streams.map(({ id }) => id)]),
      ...(tenantId === undefined ? [] : [where('tenant', '=', tenantId)]),
      ...(ids === undefined ? [] : [where('id', 'in', ['', ...ids])]),
    ]);
}
