// A revision is "store ID/epoch/row's own mark". A save first locks the tenant's epoch, as dropping its snapshots does:
// so it either commits before the drop, which then deletes it, or finds a higher epoch and stores nothing.
import { randomUUID } from 'node:crypto';
import { sha256 } from '../../../common/digest.js';
import type { Database, Transaction } from '../../../db/database.js';
import type { Tag } from '../../../events/tags.js';
import { idText } from '../host-options.js';
import { SCOPE_TAGS } from '../scope.js';
import {
  type LoadedSnapshot,
  type ProjectionSnapshot,
  type ProjectionSnapshotStore,
  type SnapshotFilter,
  type SnapshotKey,
  snapshotKeyText,
} from '../snapshot-store.js';
import { forgetMisnumbered } from './misnumbered-events.js';

type LoadedRow = [era: string, revision: string | null, header: string, data: string];

/** Snapshots in a store's own database, whichever it is. Nothing is cached: every load sees the latest drop. */
export class SqlSnapshotStore implements ProjectionSnapshotStore {
  readonly #db: Database;
  readonly #load: string;
  readonly #loadRevision: string;
  readonly #save: string;

  constructor(db: Database) {
    const { table, parameter: p } = db.dialect;
    const select = (columns: string): string => `
      select store_id || '/' || coalesce((select epoch from ${table('diascope_snapshot_epochs')} where tenant = ${p(1)}), 0)
        || '/', ${columns}
      from ${table('diascope_store')} left join ${table('diascope_snapshots')} on key = ${p(2)}`;
    this.#db = db;
    this.#load = select('revision, header, data');
    this.#loadRevision = select('revision');
    this.#save = `
      insert into ${table('diascope_snapshots')} (key, tenant, view, revision, refreshed_at, header, data)
      values (${[1, 2, 3, 4, 5, 6, 7].map(p)})
      on conflict (key) do update set
        revision = excluded.revision, refreshed_at = excluded.refreshed_at, header = excluded.header, data = excluded.data
      returning 1`;
  }

  async load(key: SnapshotKey): Promise<LoadedSnapshot> {
    const [row] = await this.#db.rows(this.#load, [key.tenantId, sha256(snapshotKeyText(key))]);
    const [era, mark, header, data] = row as LoadedRow;
    return { snapshot: mark?.startsWith(era) ? parse(header, data) : undefined, revision: era + mark };
  }

  save({ data, ...header }: ProjectionSnapshot, revision: string): Promise<'saved' | 'conflict'> {
    const { tenantId, viewName, viewVersion } = header.key;
    const key = sha256(snapshotKeyText(header.key));
    const view = sha256(idText({ name: viewName, version: viewVersion }));
    return this.#db.transaction(async (tx) => {
      await lockEpoch(tx, tenantId, 0);
      const [era, mark] = (await tx.rows(this.#loadRevision, [tenantId, key]))[0] as LoadedRow;
      if (era + mark !== revision) return 'conflict';
      const refreshedAt = Math.floor(header.refreshedAt);
      await tx.rows(this.#save, [key, tenantId, view, era + randomUUID(), refreshedAt, JSON.stringify(header), data]);
      return 'saved';
    });
  }

  prune({ refreshedBefore, view }: SnapshotFilter): Promise<number> {
    const unused = this.#db.sql.deleteFrom('diascope_snapshots').where('refreshed_at', '<', refreshedBefore);
    return this.#db.run(view ? unused.where('view', '=', sha256(idText(view))) : unused);
  }
}

/** Deletes a tenant's snapshots, and voids the save of every refresh that began before `tx` commits. */
export async function dropSnapshots(tx: Transaction, tenant: string): Promise<number> {
  await lockEpoch(tx, tenant, 1);
  await forgetMisnumbered(tx, tenant);
  return tx.run(tx.sql.deleteFrom('diascope_snapshots').where('tenant', '=', tenant));
}

/** For stored events that have gained tags. A snapshot may have passed over them, if those decide a scope or an order. */
export async function dropRescopedSnapshots(tx: Transaction, tenant: string, added: readonly Tag[]): Promise<void> {
  const names: readonly string[] = [...SCOPE_TAGS, 'subjectSequence'];
  if (added.some(([, name]) => names.includes(name))) await dropSnapshots(tx, tenant);
}

async function lockEpoch(tx: Transaction, tenant: string, step: 0 | 1): Promise<void> {
  const { table, parameter } = tx.dialect;
  const sql = `insert into ${table('diascope_snapshot_epochs')} as e (tenant, epoch) values (${parameter(1)}, ${step})
    on conflict (tenant) do update set epoch = e.epoch + ${step} returning 1`;
  await tx.rows(sql, [tenant]);
}

function parse(header: string, data: string): ProjectionSnapshot | undefined {
  try {
    return Object.assign(JSON.parse(header), { data });
  } catch {
    return undefined;
  }
}
