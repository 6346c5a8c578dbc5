import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { drizzle as drizzleSqlite } from 'drizzle-orm/better-sqlite3';
import { drizzle as drizzlePostgres } from 'drizzle-orm/node-postgres';
import { Kysely, PostgresDialect, SqliteDialect } from 'kysely';
import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { eachDatabase, onPostgres } from '../support/databases.js';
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

onPostgres('the samples of the outbox’s page', (database) => {
  it('compile, and fill the table from each kind of transaction', async () => {
    const project = userProject();
    for (const name of ['better-sqlite3', 'pg', 'kysely', 'drizzle-orm', '@types'])
      symlinkSync(join(packageRoot, 'node_modules', name), join(project.directory, 'node_modules', name), 'junction');
    const page = readFileSync(join(packageRoot, 'docs/outbox.md'), 'utf8');
    project.write('page.ts', [...page.matchAll(/```ts[^\n]*\n(.*?)```/gs)].map(([, code]) => code).join('\n'));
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
    ]);
  });
});
