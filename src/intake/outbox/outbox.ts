import { checkOptions } from '../../common/check-options.js';
import { DiascopeError, hasCode } from '../../common/errors.js';
import { Mutex } from '../../common/mutex.js';
import type { Database } from '../../db/database.js';
import { type SharedPoll, waitUntil } from '../../db/wait-until.js';
import type { NewEvent } from '../../events/envelope.js';
import { newEventId } from '../../log/event-id.js';
import { APPEND_OPTIONS } from '../../log/limits.js';
import type { PendingAppends } from '../../log/log.js';
import { type AppendOptions, PendingWrite, type Withdrawal } from '../../log/pending-write.js';
import type { OutboxClaim, TokenClaim, Tokens } from '../../log/tokens.js';
import type { Writer } from '../../log/writer.js';
import { explainFailure, type JoinedTransaction, joinTransaction } from './caller-transaction.js';
import { idsForToken, locateAppend, OUTBOX } from './outbox-claim.js';
import { relayPage } from './relay.js';

const SHORTEST_POLL_MS = 5;
const LONGEST_POLL_MS = 1000;
const WAIT_FOR_OTHER_RELAY_MS = 2000;

/** An append that reaches the log once its transaction has committed. Its events have no sequences yet. */
export interface OutboxResult {
  readonly events: readonly { readonly id: string }[];
  /** Present it, after the commit, to a read that must see this write. */
  readonly token: string;
}

/** Appends inside the application's own transactions, and the job that moves them into the log. */
export class Outbox implements PendingAppends {
  readonly name = OUTBOX;
  readonly phase = 'intake';
  readonly wakeOn = 'outbox';
  readonly #db: Database;
  readonly #writer: Writer;
  readonly #tokens: Tokens;
  readonly #insert: string;
  readonly #pages = new Mutex();
  #busyAt = Number.NEGATIVE_INFINITY;

  constructor(db: Database, writer: Writer, tokens: Tokens) {
    this.#db = db;
    this.#writer = writer;
    this.#tokens = tokens;
    const { table, parameter } = db.dialect;
    const values = [1, 2, 3, 4, 5].map((position) => parameter(position));
    this.#insert = `insert into ${table('diascope_outbox')} (id, tenant, time, size, events) values (${values})`;
  }

  /** A synchronous transaction would commit before a promise could reject, so there it returns and throws at once. */
  append(
    tenant: string,
    events: readonly NewEvent[],
    options: AppendOptions & { readonly transaction?: unknown },
    cause?: number,
  ): OutboxResult | Promise<OutboxResult> {
    const joined = joinTransaction(options.transaction);
    if (!joined.sync) return this.#appendAsync(joined, tenant, events, options, cause);
    const { row, result } = this.#prepare(tenant, events, options, cause);
    try {
      if (events.length > 0) joined.run(this.#insert, row);
    } catch (error) {
      throw explainFailure(error);
    }
    this.#db.signals.emit('outbox');
    return result;
  }

  /** Not every commit is announced, so it looks again soon after work, and ever more rarely. */
  get pollMs(): number {
    return Math.min(LONGEST_POLL_MS, Math.max(SHORTEST_POLL_MS, performance.now() - this.#busyAt));
  }

  step(): Promise<boolean> {
    return this.#relay();
  }

  async takeIn(tenant: string): Promise<void> {
    const newest = await this.#newest(tenant);
    if (newest === undefined) return;
    const { table, parameter } = this.#db.dialect;
    const sql = `select 1 from ${table('diascope_outbox')} where id = ${parameter(1)}`;
    const isGone = async (): Promise<boolean> => (await this.#db.rows(sql, [newest])).length === 0;
    try {
      while ((await this.#relay(tenant)) && !(await isGone()));
    } catch (error) {
      // A process that lacks an atomic projector cannot write its events, but one that has it may be about to.
      if (!hasCode(error, 'PROJECTOR_MISSING')) throw error;
      if (!(await waitUntil(this.#db.signals, 'progress', WAIT_FOR_OTHER_RELAY_MS, isGone))) throw error;
    }
  }

  async locate(
    claim: OutboxClaim,
    waitMs: number,
    relay: boolean,
    signal?: Withdrawal,
  ): Promise<TokenClaim | 'waiting' | 'parked'> {
    let found: Awaited<ReturnType<typeof locateAppend>> = 'waiting';
    await waitUntil(
      this.#db.signals,
      'progress',
      waitMs,
      async () => {
        if (relay) await this.takeIn(claim.tenant);
        found = await locateAppend(this.#db, claim);
        if (found === 'waiting') this.#db.signals.emit('outbox');
        return found !== 'waiting';
      },
      { signal, shared: relay ? undefined : this.#movement(claim.tenant) },
    );
    return found;
  }

  /** An append can have left the outbox only if the tenant's oldest one has changed. */
  #movement(tenant: string): SharedPoll<unknown> {
    const { table, parameter } = this.#db.dialect;
    const sql = `select min(position) from ${table('diascope_outbox')} where tenant = ${parameter(1)} and position is not null`;
    let seen: unknown;
    return {
      key: `outbox ${tenant}`,
      read: async () => (await this.#db.rows(sql, [tenant]))[0]?.[0],
      mayHold(oldest) {
        const hasMoved = oldest !== seen;
        seen = oldest;
        return hasMoved;
      },
    };
  }

  async #newest(tenant: string): Promise<string | undefined> {
    const { table, parameter } = this.#db.dialect;
    const sql = `select id from ${table('diascope_outbox')}
      where tenant = ${parameter(1)} and position is not null order by position desc limit 1`;
    return (await this.#db.rows(sql, [tenant]))[0]?.[0] as string | undefined;
  }

  /** One page at a time, only so that this process does no work twice. */
  async #relay(tenant?: string): Promise<boolean> {
    const { moved, full } = await this.#pages.take(() => relayPage(this.#db, this.#writer, tenant));
    if (moved > 0) this.#busyAt = performance.now();
    return full;
  }

  async #appendAsync(
    joined: JoinedTransaction,
    tenant: string,
    events: readonly NewEvent[],
    options: AppendOptions,
    cause: number | undefined,
  ): Promise<OutboxResult> {
    const { row, result } = this.#prepare(tenant, events, options, cause);
    try {
      if (events.length > 0) await joined.run(this.#insert, row);
    } catch (error) {
      throw explainFailure(error);
    }
    return result;
  }

  #prepare(
    tenant: string,
    given: readonly NewEvent[],
    options: AppendOptions,
    cause: number | undefined,
  ): { row: unknown[]; result: OutboxResult } {
    checkOptions(options, [...APPEND_OPTIONS, 'transaction'], 'INVALID_ARGUMENT');
    const { conditions, documents, signal } = options;
    if (conditions?.length || documents !== undefined) {
      const problem =
        'An append in your own transaction reaches the log later, so it takes no conditions or documents.';
      throw new DiascopeError('INVALID_ARGUMENT', problem);
    }
    signal?.throwIfAborted();
    // Whatever the log would refuse by its form is refused now, while the caller can still roll back.
    new PendingWrite(tenant, given, {});
    const time = Date.now();
    const append = newEventId(time);
    const events = given.map(({ id = newEventId(time), type, occurredAt, identifiers, metadata, payload }) => {
      // A column for the cause would make an upgrade wait for the application's open transactions.
      return { id, type, occurredAt, identifiers, metadata, payload, cause };
    });
    const text = JSON.stringify(events);
    const tokens = this.#tokens;
    const result = {
      events: events.map(({ id }) => ({ id })),
      get token(): string {
        return tokens.issue({ tenant, append, ids: idsForToken(events) });
      },
    };
    return { row: [append, tenant, time, text.length, text], result };
  }
}
