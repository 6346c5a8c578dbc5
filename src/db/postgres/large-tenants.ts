// After five runs, the server keeps one plan for a prepared statement, which it makes for an average tenant. Where most
// tenants are small, that plan may read all of a large one's rows again and again. So a large tenant's queries are not
// prepared, and are planned for that tenant each time.

import type { Executor } from '../database.js';
import { SCHEMA } from './dialect.js';

/** A tenant is large if it has this many times the rows of a table's average tenant. */
const TIMES_AVERAGE = 10;
/** Among fewer rows than this, a bad plan costs about as much as planning does. */
const LEAST_ROWS = 200;
/** The server analyses a table at most once a minute by itself. */
const TRUST_MS = 30_000;

const LARGE_TENANTS = `
  select distinct common.tenant
  from pg_stats s join pg_class c on c.relname = s.tablename and c.relnamespace = '${SCHEMA}'::regnamespace,
    unnest(s.most_common_vals::text::text[], s.most_common_freqs) common(tenant, share)
  where s.schemaname = '${SCHEMA}' and s.attname = 'tenant_id' and common.share * c.reltuples >= ${LEAST_ROWS}
    and common.share * case when s.n_distinct < 0 then -s.n_distinct * c.reltuples else s.n_distinct end >= ${TIMES_AVERAGE}`;

/** The tenants that the server's statistics show to be large in some table. */
export class LargeTenants {
  readonly #db: Executor;
  #tenants: ReadonlySet<unknown> = new Set();
  #askedAt = Number.NEGATIVE_INFINITY;

  constructor(db: Executor) {
    this.#db = db;
  }

  /** It goes by what was last read, since no result depends on it. */
  has(tenant: string): boolean {
    const now = performance.now();
    if (now - this.#askedAt > TRUST_MS) {
      this.#askedAt = now;
      this.#read().catch(() => {});
    }
    return this.#tenants.has(tenant);
  }

  async #read(): Promise<void> {
    this.#tenants = new Set((await this.#db.rows(LARGE_TENANTS, [])).flat());
  }
}
