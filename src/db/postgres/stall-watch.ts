import pg from 'pg';
import { SCHEMA } from './dialect.js';

const LOOKS_PER_LIMIT = 4;

// Only sessions that have written to the store count. An application's own transaction touches the outbox alone.
const END_STALLED = `
  select pg_terminate_backend(stalled.pid) from (
    select pid from pg_stat_activity a
    where datname = current_database() and state = 'active' and wait_event_type = 'Client'
      and state_change < clock_timestamp() - $1::int * interval '1 ms'
      and exists (
        select from pg_locks l join pg_class c on c.oid = l.relation join pg_namespace n on n.oid = c.relnamespace
        where l.pid = a.pid and l.granted and l.mode <> 'AccessShareLock'
          and n.nspname = '${SCHEMA}' and c.relkind = 'r' and c.relname <> 'diascope_outbox')
      and exists (select from pg_locks waiting where not waiting.granted and a.pid = any(pg_blocking_pids(waiting.pid)))
    offset 0
  ) stalled`;

/**
 * The server ends a transaction whose process falls silent between two statements. It has no timeout for one that
 * freezes halfway through sending a statement, or through reading its result. Whoever is kept waiting ends that one.
 */
export class StallWatch {
  readonly #options: pg.ClientConfig;
  readonly #limitMs: number;
  #looking: Promise<void> | undefined;

  constructor(options: pg.ClientConfig, limitMs: number) {
    this.#options = options;
    this.#limitMs = limitMs;
  }

  async during<Result>(work: Promise<Result>): Promise<Result> {
    const timer = setInterval(this.#look, this.#limitMs / LOOKS_PER_LIMIT);
    try {
      return await work;
    } finally {
      clearInterval(timer);
    }
  }

  readonly #look = (): void => {
    this.#looking ??= this.#endStalled().finally(() => {
      this.#looking = undefined;
    });
  };

  /** On a connection of its own, since those of the pool may all be waiting. A look that fails is simply repeated. */
  async #endStalled(): Promise<void> {
    const client = new pg.Client(this.#options).on('error', () => {});
    await client
      .connect()
      .then(() => client.query(END_STALLED, [this.#limitMs]))
      .catch(() => {});
    await client.end();
  }
}
