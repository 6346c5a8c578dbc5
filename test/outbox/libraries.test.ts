import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { drizzle as drizzleSqlite } from 'drizzle-orm/better-sqlite3';
import { drizzle as drizzlePostgres } from 'drizzle-orm/node-postgres';
import { Kysely, PostgresDialect, SqliteDialect } from 'kysely';
import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { eachDatabase, onPostgres, onSqlite } from '../support/databases.js';
import { packageRoot, userProject } from '../support/user-project.js';
import { openApp } from '../tables/taskboard.js';
import { connectApplication, idsInLog, note } from './application.js';

eachDatabase('the outbox under a library', (database) => {
  it.each(['Kysely', 'Drizzle'])('commits and rolls back with a transaction of %s', async (library) => {
    const target = await database.create();
    const app = await openApp(target, {});
    const { connection } = await connectApplication(target, app);
    const pool = new pg.Pool({ connectionString: target });
    onTestFinished(() => pool.end());
    const isSqlite = database.kind === 'sqlite';
    const db: any =
      library === 'Kysely'
        ? new Kysely({
            dialect: isSqlite ? new SqliteDialect({ database: connection }) : new PostgresDialect({ pool }),
          })
        : isSqlite
          ? drizzleSqlite(connection)
          : drizzlePostgres(pool);
    const append = (id: string, transaction: any): any => app.tenant('acme').append([note(id)], { transaction });
    const transact = async (work: (tx: any) => unknown) =>
      library === 'Kysely' ? db.transaction().execute(async (tx: any) => work(tx)) : db.transaction(work);
    const fail = () => {
      throw new Error('declined');
    };

    await transact((tx) => append('kept', tx));
    await expect(transact((tx) => append('lost', tx).then?.(fail) ?? fail())).rejects.toThrow('declined');
    expect(() => append('outside', db)).toThrow('open transaction');
    await app.catchUp();
    expect(await idsInLog(app)).toEqual(['kept']);
  });
});

onSqlite('a transaction that reads before it appends', (database) => {
  async function setUp() {
    const target = await database.create();
    const app = await openApp(target, {});
    const { connection } = await connectApplication(target, app);
    const rival = new Sqlite(target, { timeout: 0 });
    onTestFinished(() => void rival.close());
    rival.exec('create table counts (n)');
    const append = (transaction: any) => app.tenant('acme').append([note('a')], { transaction });
    return { app, connection, rival, append };
  }
  const explained = (code: string) =>
    expect.objectContaining({ name: 'SqliteError', code, message: expect.stringContaining('BEGIN IMMEDIATE') });

  it("is told why it failed and what to do, in the driver's own error", async () => {
    const { connection, rival, append } = await setUp();
    const kysely = new Kysely<any>({ dialect: new SqliteDialect({ database: connection }) });
    const overtaken = kysely.transaction().execute(async (tx) => {
      await tx.selectFrom('counts').selectAll().execute();
      rival.exec('insert into counts values (1)');
      await append(tx);
    });
    await expect(overtaken).rejects.toEqual(explained('SQLITE_BUSY_SNAPSHOT'));
    const blocked = (tx: any) => {
      tx.all('select * from counts');
      rival.exec('begin immediate');
      append(tx);
    };
    expect(() => drizzleSqlite(connection).transaction(blocked)).toThrow(explained('SQLITE_BUSY'));
  });

  it('cannot be overtaken under Drizzle once it is immediate', async () => {
    const { app, connection, rival, append } = await setUp();
    const work = (tx: any) => {
      tx.all('select * from counts');
      expect(() => rival.exec('insert into counts values (1)')).toThrow('locked');
      append(tx);
    };
    drizzleSqlite(connection).transaction(work, { behavior: 'immediate' });
    await app.catchUp();
    expect(await idsInLog(app)).toEqual(['a']);
  });
});

/** Goes on from the page's samples: its Kysely over SQLite reads, lets another connection try to commit, and appends. */
const READ_THEN_APPEND = `
const started = await open({ database: './app.db', tables: [board] });
await started.start();
const read = await overSqlite.transaction().execute(async (transaction) => {
  await transaction.selectFrom('tasks').selectAll().execute();
  try {
    new Sqlite('./app.db', { timeout: 0 }).exec("insert into tasks values ('rival', '')");
  } catch {}
  return started.tenant('acme').append([TaskSaved({ taskId: 't5', title: 'Read', version: 1 })], { transaction });
});
console.log(await started.tenant('acme').table(board).get({ taskId: 't5' }, { token: read.token }));
await started.close();`;

onPostgres('the samples of the outbox’s page', (database) => {
  it('compile, and fill the table from each kind of transaction', async () => {
    const project = userProject();
    for (const name of ['better-sqlite3', 'pg', 'kysely', 'drizzle-orm', '@types'])
      symlinkSync(join(packageRoot, 'node_modules', name), join(project.directory, 'node_modules', name), 'junction');
    const page = readFileSync(join(packageRoot, 'docs/guides/outbox.md'), 'utf8');
    project.write(
      'page.ts',
      [...page.matchAll(/```ts[^\n]*\n(.*?)```/gs)].map(([, code]) => code).join('\n') + READ_THEN_APPEND,
    );
    const flags = ['--strict', '--skipLibCheck', '--module', 'nodenext', '--target', 'es2023', '--types', 'node'];
    const compiled = await project.node([join(packageRoot, 'node_modules/typescript/bin/tsc'), ...flags, 'page.ts'])
      .exited;
    expect(compiled).toMatchObject({ code: 0, stdout: '' });
    const { stdout, stderr } = await project.node(['page.js'], { env: { DATABASE_URL: await database.create() } })
      .exited;
    expect(stderr).toBe('');
    expect([...stdout.matchAll(/title: '(\w+)'/g)].map(([, title]) => title)).toEqual([
      'Ship',
      'Test',
      'Review',
      'Release',
      'Read',
    ]);
  });
});
