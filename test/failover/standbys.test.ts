import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import type { App } from '../../src/index.js';
import { lossyPostgres } from '../support/failover.js';
import { type PostgresServer, queryOnce, startPostgres } from '../support/postgres.js';
import { requireProgram } from '../support/require-program.js';
import { book, openSeats } from './seats.js';

const erase = (app: App, seat: string) => app.tenant('default').erase({ identifiers: { seat } });
const unfinished = async (app: App) => (await app.status()).erasures;

describe.skipIf(!requireProgram('initdb', 'postgresql'))('an erasure on PostgreSQL with a standby', () => {
  let primary: PostgresServer;
  beforeAll(async () => {
    primary = await startPostgres({ fsync: 'off' });
  });
  afterAll(() => primary.stop('immediate'));

  /** Gives a store with two seats, and a standby that receives nothing between `stall` and `resume`. */
  async function start() {
    const lossy = await lossyPostgres(primary);
    const app = await openSeats(lossy);
    await book(app, 'ann', 'a', 'b');
    await app.catchUp();
    const standby = await startPostgres({ fsync: 'off' }, primary);
    onTestFinished(() => standby.stop('immediate'));
    const streaming = 'select 1 from pg_stat_replication where replay_lsn is not null';
    await expect.poll(() => queryOnce(primary.url, streaming)).toHaveLength(1);
    const [{ pid }] = await queryOnce(standby.url, 'select pid from pg_stat_wal_receiver');
    let isStalled = false;
    const stall = (): void => {
      isStalled = process.kill(pid, 'SIGSTOP');
    };
    const resume = (): void => {
      if (isStalled) isStalled = !process.kill(pid, 'SIGCONT');
    };
    onTestFinished(resume);
    return { lossy, app, standby, stall, resume };
  }

  it('is complete only once the standby has it, which any later process finds out', async () => {
    const { lossy, app, stall, resume } = await start();
    stall();
    expect(await erase(app, 'a')).toMatchObject({ events: 1, complete: false, pending: [{ name: 'standbys' }] });
    await app.close();
    const next = await openSeats(lossy);
    await next.catchUp();
    expect(await unfinished(next)).toMatchObject([{ pending: ['standbys'], reasons: [{ name: 'standbys' }] }]);
    resume();
    await next.start();
    await expect.poll(() => unfinished(next)).toEqual([]);
    expect(await erase(next, 'b')).toMatchObject({ events: 1, complete: true });
  });

  it('does not wait for a standby that has gone', async () => {
    const { app, standby } = await start();
    await standby.stop('immediate');
    expect(await erase(app, 'a')).toMatchObject({ events: 1, complete: true });
  });

  it('does not wait for one that its role cannot see', async () => {
    const { stall } = await start();
    const lossy = await lossyPostgres(primary);
    const url = Object.assign(new URL(lossy.database), { username: 'plain' });
    await queryOnce(primary.url, 'create role plain login');
    await queryOnce(primary.url, `alter database ${url.pathname.slice(1)} owner to plain`);
    const app = await openSeats({ ...lossy, database: url.href });
    await book(app, 'ann', 'a', 'b', 'c');
    stall();
    expect(await erase(app, 'a')).toMatchObject({ events: 1, complete: true });
    await queryOnce(lossy.database, 'revoke select on pg_stat_replication from public');
    expect(await erase(app, 'b')).toMatchObject({ events: 1, complete: true });
    await queryOnce(lossy.database, 'grant select on pg_stat_replication to public; grant pg_read_all_stats to plain');
    expect(await erase(app, 'c')).toMatchObject({ events: 1, complete: false, pending: [{ name: 'standbys' }] });
  });
});
