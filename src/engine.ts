import { type Config, DEFAULT_DATABASE } from './config.js';
import { connect } from './db/connect.js';
import type { Database } from './db/database.js';
import { DocumentStore } from './documents/document-store.js';
import { EventCatalog } from './events/event-catalog.js';
import { Log } from './log/log.js';
import { type Logger, silentLogger } from './logger.js';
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

  static async open(config: Config): Promise<Engine> {
    const db = await connect(config.database ?? DEFAULT_DATABASE);
    try {
      return new Engine(config, db, await Log.open(db));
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
    this.events = new EventCatalog([...(config.events ?? []), ...eventsOfViews(config.views ?? [])]);
  }

  async close(): Promise<void> {
    await this.log.close();
    await this.db.close();
  }
}
