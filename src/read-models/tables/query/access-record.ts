// The store records that access rules exist. A server whose config is older, and has none, then refuses the right `read`
// where it would else serve everything.

import { setTimeout as sleep } from 'node:timers/promises';
import { DiascopeError } from '../../../common/errors.js';
import type { Database } from '../../../db/database.js';
import { hasRows } from '../../../db/keyed-pages.js';
import type { Table } from '../define/define-table.js';

/** How long a server relies on what it has read. Whoever first records a rule waits as long, so no server lags behind it. */
const TRUST_MS = 250;

export class AccessRecord {
  readonly #db: Database;
  /** The tables that have a rule in this process's config. */
  readonly #ruled: readonly string[];
  #last: { readonly exists: Promise<boolean>; readonly askedAt: number } | undefined;

  constructor(db: Database, tables: readonly Table<unknown, unknown, unknown>[]) {
    this.#db = db;
    this.#ruled = tables.filter(({ access }) => access).map(({ name }) => name);
  }

  /** Whether this config has a rule, or any config that has opened the store had one. */
  rulesExist(): boolean | Promise<boolean> {
    if (this.#ruled.length > 0) return true;
    const askedAt = performance.now();
    if (!this.#last || askedAt - this.#last.askedAt >= TRUST_MS) this.#last = { exists: this.#read(), askedAt };
    return this.#last.exists;
  }

  async record(): Promise<void> {
    const db = this.#db;
    if (this.#ruled.length === 0 || (await this.#read())) return;
    const insert = db.sql.insertInto('diascope_access_rules').values(this.#ruled.map((name) => ({ name })));
    await db.run(insert.onConflict((conflict) => conflict.doNothing()));
    await sleep(TRUST_MS);
  }

  async drop(): Promise<void> {
    if (this.#ruled.length > 0) {
      throw new DiascopeError(
        'INVALID_ARGUMENT',
        `The config still has access rules, on ${this.#ruled.join(', ')}. Remove them first.`,
      );
    }
    await this.#db.run(this.#db.sql.deleteFrom('diascope_access_rules'));
    this.#last = undefined;
  }

  #read(): Promise<boolean> {
    return hasRows(this.#db, 'diascope_access_rules');
  }
}
