import { type Config, DEFAULT_DATABASE } from './config.js';
import { findConfigFaults } from './config-faults.js';
import { connect } from './db/connect.js';
import type { Database } from './db/database.js';
import { refuseBoundRole } from './db/refuse-bound-role.js';
import { DocumentStore } from './documents/document-store.js';
import { installProjectors } from './documents/projectors.js';
import { Erasures } from './erasure/erasures.js';
import { refuseFaults } from './errors.js';
import { EventCatalog } from './events/event-catalog.js';
import { findReaderFaults } from './events/reader-faults.js';
import { Feeds } from './feeds/feeds.js';
import { ParkedRecords } from './feeds/parked-records.js';
import type { Intake } from './log/intake/parked.js';
import { Log } from './log/log.js';
import { OUTBOX_INTAKE } from './log/outbox/relay.js';
import { findTokenKeyFaults } from './log/tokens.js';
import { type Logger, silentLogger } from './logger.js';
import type { Attachment } from './runner/connector.js';
import { DeadLetters } from './runner/dead-letters/dead-letters.js';
import { ParkedArrivals } from './runner/dead-letters/parked-arrivals.js';
import { ParkedEvents } from './runner/dead-letters/parked-events.js';
import { addFirstGenerations } from './runner/generations.js';
import { findLeaseFaults } from './runner/leases/lease-time.js';
import { findReadinessFaults } from './runner/readiness-config.js';
import { Runner } from './runner/runner.js';
import { Tables } from './tables/tables.js';
import { createAppHost } from './views/app-host.js';
import { eventsOfViews } from './views/define-view.js';
import type { ProjectionHost } from './views/projection-host.js';

/** The parts of an open app, wired together. Users hold an `App`; the CLI and the server reach these through it. */
export class Engine {
  readonly config: Config;
  readonly logger: Logger;
  readonly db: Database;
  readonly log: Log;
  readonly events: EventCatalog;
  readonly views: ProjectionHost;
  readonly documents: DocumentStore;
  readonly tables: Tables;
  readonly feeds: Feeds;
  readonly runner: Runner;
  readonly erasures: Erasures;
  readonly deadLetters: DeadLetters;
  readonly intakes: readonly Intake[];
  readonly #connectors: readonly Attachment[];

  /** Without `register`, read models that are new to the store stay out of it: they get no table, and claim no documents. */
  static async open(config: Config, { register = true } = {}): Promise<Engine> {
    refuseFaults('The app', [
      ...findConfigFaults(config),
      ...findTokenKeyFaults(config.tokenKeys),
      ...findLeaseFaults(config.leaseMs),
    ]);
    const db = await connect(config.database ?? DEFAULT_DATABASE, config.leaseMs);
    try {
      const engine = new Engine(config, db, await Log.open(db, config.tokenKeys));
      refuseFaults('The app', [
        ...findReaderFaults(config.events ?? [], engine.events.definitions),
        ...findReadinessFaults(
          config.readiness ?? {},
          engine.runner.models.map(({ name }) => name),
        ),
      ]);
      if (engine.tables.models.length > 0) await refuseBoundRole(db);
      if (register) await addFirstGenerations(db, engine.runner.models);
      return engine;
    } catch (error) {
      await db.close();
      throw error;
    }
  }

  private constructor(config: Config, db: Database, log: Log) {
    this.config = config;
    this.logger = config.logger ?? silentLogger;
    this.db = db;
    this.log = log;
    this.documents = new DocumentStore(db, log);
    this.views = createAppHost(config, db, log);
    this.tables = new Tables({ db, log, logger: this.logger }, config.tables ?? [], config.stores);
    this.events = new EventCatalog([
      ...(config.events ?? []),
      ...this.tables.all.flatMap(({ events }) => events),
      ...(config.projectors ?? []).flatMap(({ events }) => events),
      ...eventsOfViews(config.views ?? []),
    ]);
    const projectors = installProjectors(db, log, config.projectors ?? []);
    const host = { db, log, logger: this.logger, admit: this.events.admit.bind(this.events) };
    this.#connectors = (config.connectors ?? []).map((connector) => connector.attach(host));
    this.intakes = [OUTBOX_INTAKE, ...this.#connectors.flatMap(({ intake }) => intake ?? [])];
    const models = [...this.tables.all, ...projectors.models, ...this.#connectors.flatMap(({ model }) => model ?? [])];
    this.feeds = new Feeds({ db, logger: this.logger, tables: this.tables }, config.feeds ?? []);
    this.erasures = new Erasures(log, this.tables.targets, () => this.runner);
    const jobs = [
      ...this.feeds.jobs,
      log.outbox,
      this.erasures.job,
      ...projectors.jobs,
      ...this.tables.targets.jobs(() => this.runner.followers.survey()),
      ...this.#connectors.flatMap(({ job }) => job ?? []),
    ];
    this.deadLetters = new DeadLetters([
      new ParkedArrivals(db, log.writer, this.intakes),
      new ParkedEvents(db, models),
      new ParkedRecords(
        db,
        this.feeds.jobs.map(({ name }) => name),
        (name) => this.runner.catchUp({ names: [name] }),
      ),
    ]);
    this.runner = new Runner({
      db,
      log,
      logger: this.logger,
      models,
      jobs,
      batchSize: config.batchSize,
      leaseMs: config.leaseMs,
    });
  }

  async close(): Promise<void> {
    await this.runner.stop();
    await this.feeds.close();
    for (const connector of this.#connectors) await connector.close();
    await this.tables.targets.close();
    await this.log.close();
    await this.db.close();
  }
}
