import type { Duration } from '../common/duration.js';
import type { Logger } from '../common/logger.js';
import type { DatabaseTarget } from '../db/connect.js';
import type { EventType } from '../events/define-event.js';
import type { Effect } from '../outbound/effects/define-effect.js';
import type { Feed } from '../outbound/feeds/define/define-feed.js';
import type { Timer } from '../outbound/timers/define-timer.js';
import type { ProjectorDefinition } from '../read-models/documents/define-projector.js';
import type { AnyTable } from '../read-models/tables/tables.js';
import type { Stores } from '../read-models/tables/targets/targets.js';
import type { ViewsConfig } from '../read-models/views/app-host.js';
import type { Connector } from '../runner/connector.js';
import type { ReadinessConfig } from '../runner/readiness-config.js';
import type { HttpConfig } from './http-config.js';

export const DEFAULT_DATABASE = './diascope.db';

export interface Config extends ViewsConfig {
  /** A SQLite file's path, a `postgres://` URL or the application's own `pg.Pool`. The default is `./diascope.db`. */
  readonly database?: DatabaseTarget | undefined;
  readonly tables?: readonly AnyTable[] | undefined;
  readonly projectors?: readonly ProjectorDefinition[] | undefined;
  readonly feeds?: readonly Feed[] | undefined;
  readonly effects?: readonly Effect[] | undefined;
  readonly timers?: readonly Timer[] | undefined;
  /** Sources and publishers, such as those of `diascope/nats`. */
  readonly connectors?: readonly Connector[] | undefined;
  /** The most events in one batch. By default a batch grows with the backlog, within a bound on memory. */
  readonly batchSize?: number | undefined;
  /**
   * The path or URL of a module whose default export has these `tables`, such as `import.meta.url` in the config file.
   * Worker threads load it, and fold a large backlog on several cores. The CLI sets it to its config file.
   */
  readonly configModule?: string | URL | undefined;
  /** How many worker threads load `configModule`, or 0 for none. By default there is one for each further core, up to 3. */
  readonly threads?: number | undefined;
  /** How long a frozen or dead process keeps its work, and its locks on PostgreSQL. 10,000 by default. */
  readonly leaseMs?: number | undefined;
  /** How long to wait for a handler, a destination, a source, a store or `authorize`. 30,000 by default. */
  readonly handlerTimeoutMs?: number | undefined;
  /** How long a read with a token waits for its write, unless it has a `waitMs` of its own. 2,000 by default. */
  readonly waitMs?: number | undefined;
  /** How late an event may still be delivered or replayed. A purge spares rows deleted within it. `'7d'` by default. */
  readonly replayHorizon?: Duration | undefined;
  /** The events that this application writes. Those that a read model names need not be listed. */
  readonly events?: readonly EventType[] | undefined;
  /** Other stores that tables may live in, by name. */
  readonly stores?: Stores | undefined;
  /** What `ready()` asks of the read models. */
  readonly readiness?: ReadinessConfig | undefined;
  /** Secrets for freshness tokens: the first signs, and any verifies. By default the store has one of its own. */
  readonly tokenKeys?: readonly string[] | undefined;
  /** Authentication and limits of `diascope serve` and `diascope/http`. */
  readonly http?: HttpConfig | undefined;
  /** Where background work reports to. Without one the library says nothing. */
  readonly logger?: Logger | undefined;
}

/**
 * Types a `diascope.config.ts`. `open()` takes the same object.
 *
 * @example
 * export default defineConfig({ tables: [board] });
 */
export function defineConfig(config: Config): Config {
  return config;
}
