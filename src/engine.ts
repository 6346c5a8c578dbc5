import { refuseFaults } from './common/errors.js';
import { type Logger, silentLogger } from './common/logger.js';
import { TimeLimit } from './common/time-limit.js';
import { type Config, DEFAULT_DATABASE } from './config/config.js';
import { findConfigFaults } from './config/config-faults.js';
import { guardConfig } from './config/guard-config.js';
import { connect } from './db/connect.js';
import type { Database } from './db/database.js';
import { refuseBoundRole } from './db/migrate.js';
import { EventCatalog } from './events/event-catalog.js';
import { findReaderFaults } from './events/reader-faults.js';
import { parkedInputHolder } from './intake/erase-parked.js';
import { Outbox } from './intake/outbox/outbox.js';
import { outboxIntake } from './intake/outbox/relay.js';
import type { Intake } from './intake/parked.js';
import type { DataHolder, HolderName } from './log/data-holder.js';
import { Log } from './log/log.js';
import type { Withdrawal } from './log/pending-write.js';
import { Effects } from './outbound/effects/effects.js';
import type { HandlerHost } from './outbound/effects/perform.js';
import { Feeds } from './outbound/feeds/feeds.js';
import { FeedsHolder } from './outbound/feeds/feeds-holder.js';
import { ParkedRecords } from './outbound/feeds/parked-records.js';
import { Timers } from './outbound/timers/timers.js';
import {
  documentsHolder,
  liveQueriesHolder,
  otherStoresHolder,
  tablesHolder,
  viewsHolder,
} from './read-models/data-holders.js';
import { DocumentStore } from './read-models/documents/document-store.js';
import { installProjectors } from './read-models/documents/projectors.js';
import { ParkedRowSource } from './read-models/tables/derived/dead-letter-source.js';
import { sweepJob } from './read-models/tables/live/change-log.js';
import { AccessRecord } from './read-models/tables/query/access-record.js';
import type { TableStore } from './read-models/tables/read/live-rows.js';
import { searchIndexJobs } from './read-models/tables/search/index-upkeep.js';
import { relationIndexJobs } from './read-models/tables/store/relation-indexes.js';
import { Tables } from './read-models/tables/tables.js';
import { MisnumberedEvents } from './read-models/views/adapters/misnumbered-events.js';
import { dropRescopedSnapshots } from './read-models/views/adapters/sql-snapshot-store.js';
import { createAppHost } from './read-models/views/app-host.js';
import { eventsOfViews } from './read-models/views/define-view.js';
import type { ProjectionHost } from './read-models/views/projection-host.js';
import type { Attachment } from './runner/connector.js';
import { DeadLetters } from './runner/dead-letters/dead-letters.js';
import { ParkedEvents } from './runner/dead-letters/parked-events.js';
import { ParkedMessages } from './runner/dead-letters/parked-messages.js';
import { type Generation, hasLostGeneration } from './runner/generations.js';
import { Graph } from './runner/graph/graph.js';
import type { Job } from './runner/job.js';
import { DEFAULT_LEASE_MS } from './runner/leases/lease-time.js';
import { addFirstGenerations } from './runner/own-generation.js';
import { findReadinessFaults } from './runner/readiness-config.js';
import { announceNewTypes } from './runner/rollout.js';
import { Runner } from './runner/runner.js';
import { Threads } from './runner/threads/threads.js';
import { uncorrectedRows } from './store/erasure/erasure-tasks.js';
import { Erasures } from './store/erasure/erasures.js';
import { erasureSwapHooks } from './store/erasure/swap-hooks.js';
import { reset } from './store/reset.js';
import { repairRewinds } from './store/rewind.js';

/** The parts of an open app, wired together. Users hold an `App`; the CLI and the server reach these through it. */
export class Engine {
  readonly config: Config;
  readonly logger: Logger;
  readonly timeLimit: TimeLimit;
  readonly db: Database;
  readonly log: Log<Outbox>;
  readonly events: EventCatalog;
  readonly views: ProjectionHost;
  readonly documents: DocumentStore;
  readonly tables: Tables;
  readonly accessRecord: AccessRecord;
  readonly feeds: Feeds;
  readonly effects: Effects;
  readonly timers: Timers;
  readonly runner: Runner;
  readonly erasures: Erasures;
  readonly deadLetters: DeadLetters;
  readonly intakes: readonly Intake[];
  readonly #feedsHolder: FeedsHolder;
  readonly #connectors: readonly Attachment[];
  readonly #openedAt = Date.now();
  /** The generations that the store had once this process had registered, and the store's ID when it last had them all. */
  #registered: readonly Generation[] = [];
  #registeredIn: string | undefined;
  /** The app sets it, since its tenants lie in a layer above. */
  tenantOf!: HandlerHost['tenantOf'];

  /** Without `register`, read models that are new to the store stay out of it: they get no table, and claim no documents. */
  static async open(config: Config, { register = true } = {}): Promise<Engine> {
    refuseFaults('The app', findConfigFaults(config));
    const db = await connect(config.database ?? DEFAULT_DATABASE, config.leaseMs);
    try {
      const engine = new Engine(config, db, await Log.open(db, Outbox, config.tokenKeys));
      await engine.#check();
      await db.history.check();
      await (register ? engine.#register() : announceNewTypes(db, []));
      if (register) await engine.effects.register();
      if (register) await engine.log.tagged.prepare();
      return engine;
    } catch (error) {
      await db.close();
      throw error;
    }
  }

  private constructor(given: Config, db: Database, log: Log<Outbox>) {
    this.timeLimit = new TimeLimit(given.handlerTimeoutMs);
    const config = guardConfig(given, this.timeLimit);
    const { tables = [], views = [], feeds = [], connectors = [], batchSize, leaseMs } = config;
    const logger = config.logger ?? silentLogger;
    const graph = new Graph();
    const store = { db, log, logger, graph };
    this.config = config;
    this.logger = logger;
    this.db = db;
    this.log = log;

    const reading: TableStore = {
      ...store,
      waitMs: config.waitMs,
      ownPartition: (name, tenant) => this.runner.ownPartition(name, tenant),
      definitionOf: (name) => graph.named(name),
    };
    this.documents = new DocumentStore(reading);
    this.views = createAppHost(config, db, log);
    this.tables = new Tables(reading, tables, this.timeLimit, config.stores);
    this.accessRecord = new AccessRecord(db, tables);
    this.feeds = new Feeds({ ...store, tables: this.tables }, feeds);
    const { timeLimit } = this;
    const tenantOf: HandlerHost['tenantOf'] = (event) => this.tenantOf(event);
    this.effects = new Effects(
      { ...store, timeLimit, tenantOf, leaseMs: leaseMs ?? DEFAULT_LEASE_MS },
      config.effects ?? [],
    );
    this.timers = new Timers(this, this.tables, config.timers ?? []);
    this.#feedsHolder = new FeedsHolder(db, () => this.runner.jobs, uncorrectedRows);
    const projectors = installProjectors(db, log, config.projectors ?? []);

    const readers = [...this.tables.all, ...(config.projectors ?? []), ...(config.effects ?? [])].flatMap((each) =>
      'events' in each ? each.events : [],
    );
    this.events = new EventCatalog([...(config.events ?? []), ...readers, ...eventsOfViews(views)]);
    log.tagged.define({ catalog: this.events, onTagged: dropRescopedSnapshots });
    log.writer.onErased = (tenantId, ids, erased) =>
      logger.warn({ tenantId, count: ids.length, ids: ids.slice(0, 10) }, `Left out events whose ${erased} are erased`);
    this.#connectors = connectors.map((each) => each.attach({ ...store, admit: (event) => this.events.admit(event) }));
    this.intakes = [outboxIntake(this.events), ...this.#connectors.flatMap(({ intake }) => intake ?? [])];

    graph.models.push(
      ...this.tables.all,
      ...this.tables.readers.searchIndexes,
      ...projectors.models,
      ...this.timers.models,
      ...this.#connectors.flatMap(({ model }) => model ?? []),
    );
    const holders = this.#holders();
    this.erasures = new Erasures(log, holders, () => this.runner);
    const jobs = this.#jobs(graph, projectors.jobs);
    const threads = new Threads(config, logger);
    this.runner = new Runner({ ...store, jobs, threads, swapHooks: erasureSwapHooks(db, holders), batchSize, leaseMs });
    this.deadLetters = this.#deadLetters();
  }

  /** All that holds tenants' data besides the log and the read models, in the order in which an erasure visits it. */
  #holders(): DataHolder[] {
    return Object.values({
      tables: tablesHolder,
      parkedInput: parkedInputHolder(this.events),
      views: viewsHolder,
      liveQueries: liveQueriesHolder(this.db),
      documents: documentsHolder(this.db),
      otherStores: otherStoresHolder(this.db, this.tables.targets),
      effects: this.effects,
      feeds: this.#feedsHolder,
    } satisfies Record<HolderName, DataHolder>);
  }

  #jobs(graph: Graph, ofProjectors: readonly Job[]): Job[] {
    return [
      repairRewinds(this.db, this.logger, this.erasures, (storeId) => this.#afterRewind(storeId)),
      ...this.feeds.jobs,
      ...this.effects.jobs,
      ...this.timers.jobs,
      this.log.outbox,
      ...this.log.tagged.jobs,
      this.erasures.job,
      ...ofProjectors,
      sweepJob(this.db),
      ...searchIndexJobs(this.db, graph, () => this.runner.followers),
      ...relationIndexJobs(this.db, this.logger, this.tables.models),
      ...this.tables.targets.jobs(() => this.runner.followers.refresh()),
      ...this.#connectors.flatMap(({ job }) => job ?? []),
    ];
  }

  #deadLetters(): DeadLetters {
    const { db, log, runner } = this;
    const feeds = this.feeds.jobs.map(({ name }) => name);
    return new DeadLetters([
      new ParkedMessages(db, log.writer, this.intakes),
      new ParkedEvents(db, runner.models),
      new ParkedRowSource(db, runner.graph),
      this.effects.deadLetters,
      new MisnumberedEvents(db),
      new ParkedRecords(
        db,
        feeds,
        (name) => runner.catchUp({ names: [name] }),
        (tx, stream) => this.#feedsHolder.awaitedDeadLetters(tx, stream),
      ),
    ]);
  }

  async #register(): Promise<void> {
    await this.accessRecord.record();
    // A failover loses the last writes, so a timer whose generation has survived still has its time.
    await this.timers.register(this.#openedAt);
    this.#registered = await addFirstGenerations(this.db, this.runner.models);
    this.log.tokens.ahead = await announceNewTypes(this.db, this.runner.models);
  }

  /** A read model that was dropped keeps a retired generation, so a drop does not count as a loss. */
  async #afterRewind(storeId: string): Promise<void> {
    if (storeId !== this.#registeredIn && (await hasLostGeneration(this.db, this.#registered, []))) {
      await this.#register();
      await this.runner.followers.refresh();
    }
    this.#registeredIn = storeId;
    for (const feed of this.feeds.jobs) await feed.afterRewind(storeId);
  }

  /** The checks that need the parts in place. */
  async #check(): Promise<void> {
    const { events = [], readiness = {} } = this.config;
    const names = this.runner.models.map(({ name }) => name);
    refuseFaults('The app', [
      ...findReaderFaults(events, this.events.definitions),
      ...findReadinessFaults(readiness, names),
    ]);
    if (this.tables.models.length > 0) await refuseBoundRole(this.db);
  }

  async reset(signal?: Withdrawal): Promise<{ readonly storeId: string }> {
    const result = await this.log.writer.alone(() => this.db.transaction(reset), signal);
    await this.tables.targets.dropUnused();
    return result;
  }

  async close(): Promise<void> {
    const stopped = this.runner.stop();
    this.effects.stop();
    this.tables.readers.liveQueries.close();
    this.timeLimit.close();
    await stopped;
    await this.effects.close();
    await this.feeds.close();
    for (const connector of this.#connectors) await connector.close();
    await this.tables.targets.close();
    await this.log.close();
    await this.db.close();
  }
}
