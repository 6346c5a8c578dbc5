import { type LossyDatabase, lossySqlite } from '../support/failover.js';
import { type Nats, startNats } from '../support/nats.js';
import { startPgBouncer } from '../support/pgbouncer.js';
import { type PostgresServer, startPostgres } from '../support/postgres.js';
import { type RedisServer, startRedis } from '../support/redis.js';
import { startWire, type Wire } from './wire.js';

export interface Servers {
  /** Ways to the one store. Processes take them in turn. */
  readonly routes: readonly string[];
  readonly lossy: Pick<LossyDatabase, 'copy' | 'goBack'>;
  readonly redis: RedisServer;
  readonly postgres?: PostgresServer;
  readonly wires?: readonly Wire[];
  readonly nats?: Nats;
}

const HOUR_IN_NANOSECONDS = 3600e9;

/** Both have Redis beside them. PostgreSQL is reached directly and through PgBouncer, and also has a NATS cluster. */
export async function startServers(database: 'postgres' | 'sqlite', stops: (() => unknown)[]): Promise<Servers> {
  const redis = await startRedis('redis-server');
  stops.push(redis.kill);
  if (database === 'sqlite') {
    const lossy = lossySqlite();
    return { routes: [lossy.database], lossy, redis };
  }
  const [postgres, nats] = await Promise.all([startPostgres({ max_connections: 200 }), startNats({ size: 3 })]);
  stops.push(() => postgres.stop('immediate'), nats.stop);
  const pooler = await startPgBouncer(postgres.url);
  const wires = await Promise.all([postgres.url, pooler.url].map(startWire));
  stops.push(pooler.stop, ...wires.map(({ stop }) => stop));
  await nats.addStream('in');
  await nats.addStream('out', { duplicate_window: HOUR_IN_NANOSECONDS });
  return {
    routes: wires.map(({ url }) => url),
    lossy: { copy: postgres.copy, goBack: postgres.failOver },
    redis,
    postgres,
    wires,
    nats,
  };
}
