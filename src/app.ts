import { DiascopeError } from './common/errors.js';
import { checkOptionsOf, guardProgress } from './config/app-options.js';
import type { Config } from './config/config.js';
import type { MaintainOptions, Maintenance } from './db/database.js';
import { Engine } from './engine.js';
import { listTenants } from './log/distinct-names.js';
import type { TenantsOptions } from './log/names.js';
import { holdStreams } from './outbound/feeds/delivery/hold-streams.js';
import type { AppFeeds } from './outbound/feeds/feeds.js';
import { dropProjector } from './read-models/documents/drop-documents.js';
import { dropTable } from './read-models/tables/drop-table.js';
import { type PurgeOptions, type PurgeResult, purge } from './read-models/tables/purge/purge.js';
import { type VerifyOptions, type VerifyResult, verify } from './read-models/tables/rebuild/verify.js';
import type { Projecting, PruneOptions } from './read-models/views/projection-host.js';
import type { ProjectionQuery } from './read-models/views/query.js';
import type { DeadLetters } from './runner/dead-letters/dead-letters.js';
import { setPaused } from './runner/pause.js';
import { type Readiness, readReadiness } from './runner/readiness.js';
import type { RebuildOptions, RebuildResult } from './runner/rebuild/rebuild-types.js';
import type { MigrateOptions } from './runner/rebuild/upgrades.js';
import type { CatchUpOptions, RunOptions } from './runner/runner.js';
import { readStatus, type Status } from './status.js';
import { type BackupResult, backup, type CopyOptions } from './store/backup.js';
import { cancelMove, type MoveOptions, type MoveResult, moveTenant } from './store/move/move-tenant.js';
import { type RestoreResult, restore } from './store/restore.js';
import { Tenant } from './tenant.js';

export type { Status };

/** For this package's own edges. It is not public. */
export let engineOf: (app: App) => Engine;

/** An open store and its read models. Until `start()` it holds no lease, timer or listener. */
export class App implements AsyncDisposable {
  readonly #engine: Engine;
  #closing: Promise<void> | undefined;

  static {
    engineOf = (app) => app.#engine;
  }

  constructor(engine: Engine) {
    this.#engine = engine;
    engine.tenantOf = ({ tenantId, sequence }) => new Tenant(engine, tenantId, sequence);
  }

  tenant(id: string): Tenant {
    return new Tenant(this.#engine, id);
  }

  /** The tenants that have written events and have not moved away, in the order of their bytes. */
  tenants(options?: TenantsOptions): Promise<string[]> {
    return listTenants(this.#engine.db, options);
  }

  /** Starts the background work in this process. It goes on, through any outage, until `close()`. */
  async start(options?: RunOptions): Promise<void> {
    checkOptionsOf('start', options);
    return this.#engine.runner.start(options);
  }

  /** Applies everything that has been committed so far. It needs no `start()`. */
  async catchUp(options?: CatchUpOptions): Promise<void> {
    checkOptionsOf('catchUp', options);
    return this.#engine.runner.catchUp(guardProgress(options, this.#engine.logger));
  }

  /**
   * Builds a read model afresh beside the old one, which serves until the two are swapped in one transaction.
   *
   * @example
   * await app.rebuild('taskboard.board', { onProgress: console.log });
   */
  async rebuild(name: string, options?: RebuildOptions): Promise<RebuildResult> {
    checkOptionsOf('rebuild', options);
    return this.#engine.runner.rebuild(name, guardProgress(options, this.#engine.logger));
  }

  /** Builds higher versions, and new joins, rollups and search indexes. `start()` does so in the background. */
  async migrate(options?: MigrateOptions): Promise<{ readonly rebuilt: string[] }> {
    checkOptionsOf('migrate', options);
    return this.#engine.runner.migrate(guardProgress(options, this.#engine.logger));
  }

  /**
   * Compares a table with a fresh fold of its events, and changes nothing.
   *
   * @example
   * const { differing, differences } = await app.verify('taskboard.board');
   */
  async verify(name: string, options: VerifyOptions = {}): Promise<VerifyResult> {
    checkOptionsOf('verify', options);
    return verify(this.#engine.db, this.#engine.tables.model(name), guardProgress(options, this.#engine.logger));
  }

  /**
   * Drops the values of a table's rows that were deleted long enough ago. No old event brings one back.
   *
   * @example
   * const { purged } = await app.purge('taskboard.board', { olderThan: '30d' });
   */
  async purge(name: string, options: PurgeOptions): Promise<PurgeResult> {
    checkOptionsOf('purge', options);
    const { runner, tables, config } = this.#engine;
    return purge(runner, tables.withDeletedRows(name), options, config.replayHorizon);
  }

  /** Where each read model stands, against the log's head. */
  status(): Promise<Status> {
    return readStatus(this.#engine);
  }

  /** Whether every required read model is running, and within its lag bound. It never rejects. */
  async ready(): Promise<boolean> {
    return (await this.readiness()).ready;
  }

  /** Like `ready()`, with the reasons. */
  readiness(): Promise<Readiness> {
    return readReadiness(this.#engine);
  }

  /** Stops a read model, a feed or a source in every process, until `resume()`. A read model can still be read. */
  pause(name: string): Promise<void> {
    return setPaused(this.#engine, name, true);
  }

  resume(name: string): Promise<void> {
    return setPaused(this.#engine, name, false);
  }

  /** What could not be applied or delivered, of every tenant. */
  get deadLetters(): DeadLetters {
    return this.#engine.deadLetters;
  }

  /** Backfills and resends. */
  get feeds(): AppFeeds {
    return this.#engine.feeds;
  }

  /**
   * Reads a view, if `authorize` allows it.
   *
   * @example
   * const { state } = await app.project({ view: summary, scope: { tenantId: 'acme' }, actor: { id: 'u1', type: 'user' } });
   */
  readonly project: Projecting['project'] = (query: ProjectionQuery) => this.#engine.views.project(query);

  /** Deletes the views' snapshots that have not been refreshed for a while, and gives their number. */
  async pruneSnapshots(options: PruneOptions): Promise<number> {
    checkOptionsOf('pruneSnapshots', options);
    return this.#engine.views.pruneSnapshots(options);
  }

  /** Removes a projector that the config no longer has from the store, with its documents. */
  dropProjector(name: string): Promise<void> {
    return dropProjector(this.#engine.db, this.#engine.runner.models, name);
  }

  /** Removes a table, a join or a rollup that the config no longer has from the store, with its kept listings. */
  async dropTable(name: string): Promise<void> {
    await dropTable(this.#engine.db, this.#engine.runner.models, name, holdStreams);
    await this.#engine.tables.targets.dropUnused();
  }

  /** Removes an effect that the config no longer has from the store, with its position, retries and dead letters. */
  dropEffect(name: string): Promise<void> {
    return this.#engine.effects.drop(name);
  }

  /** Removes a timer that the config no longer has from the store. The events that it appended stay. */
  dropTimer(name: string): Promise<void> {
    return this.#engine.timers.drop(name);
  }

  /** Makes the store forget that it had access rules, once the config has none. The right `read` then gives everything again. */
  dropAccessRules(): Promise<void> {
    return this.#engine.accessRecord.drop();
  }

  /**
   * Brings a backup file up to date, or creates it, while writes go on.
   *
   * @example
   * const { head } = await app.backup('./backups/app.backup');
   */
  async backup(file: string, options?: CopyOptions): Promise<BackupResult> {
    checkOptionsOf('backup', options);
    return backup(this.#engine.db, file, guardProgress(options, this.#engine.logger));
  }

  /** Fills this store, which must be empty, from a backup of either database. It gets a new store ID. */
  async restore(file: string, options?: CopyOptions): Promise<RestoreResult> {
    checkOptionsOf('restore', options);
    return this.#engine.log.writer.alone(() =>
      restore(this.#engine.db, file, guardProgress(options, this.#engine.logger)),
    );
  }

  /**
   * Moves a tenant to the store of another open app. After a failure or a kill, call it again.
   *
   * @example
   * await east.moveTenant('acme', { to: west });
   */
  async moveTenant(tenantId: string, options: MoveOptions & { readonly to: App }): Promise<MoveResult> {
    checkOptionsOf('moveTenant', options);
    return moveTenant(this.#engine, targetOf(options), tenantId, guardProgress(options, this.#engine.logger));
  }

  /** Gives up an unfinished move, and leaves the tenant in this store. */
  async cancelMove(
    tenantId: string,
    options: Pick<MoveOptions, 'signal'> & { readonly to: App },
  ): Promise<{ readonly cancelled: boolean }> {
    checkOptionsOf('cancelMove', options);
    return { cancelled: await cancelMove(this.#engine, targetOf(options), tenantId, options) };
  }

  /** Gives back disk space, and refreshes the planner's statistics. On SQLite, writes wait meanwhile. */
  async maintain(options: MaintainOptions = {}): Promise<Maintenance> {
    checkOptionsOf('maintain', options);
    return this.#engine.db.maintain(options);
  }

  /** Deletes every tenant's events, documents and read models for good, and gives the store a new ID. */
  async reset(options: { readonly signal?: AbortSignal | undefined } = {}): Promise<{ readonly storeId: string }> {
    checkOptionsOf('reset', options);
    return this.#engine.reset(options.signal);
  }

  /** Completes the writes and batches under way, and lets go of the database. */
  close(): Promise<void> {
    this.#closing ??= this.#engine.close();
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

function targetOf(options: { readonly to: App }): Engine {
  if (options?.to instanceof App) return engineOf(options.to);
  throw new DiascopeError('INVALID_ARGUMENT', 'A move needs `to`, which is the open app of the other store.');
}

/**
 * Opens a store, and creates it if it is new.
 *
 * @example
 * const app = await open({ database: './app.db', tables: [board] });
 */
export async function open(config: Config = {}): Promise<App> {
  return new App(await Engine.open(config));
}
