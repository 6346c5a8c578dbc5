import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { bindTenant, defineTable, open } from '../../src/index.js';
import { onPostgres } from '../support/databases.js';
import { queryOnce } from '../support/postgres.js';
import { board, openApp, ProjectSaved, saved, TaskDeleted } from './taskboard.js';

onPostgres('row-level security', (database) => {
  /** A store that belongs to one ordinary role, and another that may read the board. */
  async function setUp() {
    const admin = await database.create();
    const [owner, reader] = ['owner', 'reader'].map((name) => `${name}_${randomBytes(6).toString('hex')}`);
    const urlOf = (username = '') => Object.assign(new URL(admin), { username, password: 'test' }).href;
    await queryOnce(
      admin,
      `create role ${owner} login password 'test'; create role ${reader} login password 'test';
       create schema diascope authorization ${owner}`,
    );
    onTestFinished(
      async () =>
        void (await queryOnce(admin, `drop owned by ${owner}, ${reader} cascade; drop role ${owner}, ${reader}`)),
    );
    const app = await openApp(urlOf(owner));
    await app.tenant('acme').append([saved('a1'), saved('gone'), TaskDeleted({ taskId: 'gone', version: 2 })]);
    await app.tenant('globex').append([saved('g1'), ProjectSaved({ projectId: 'p1', name: 'secret', version: 1 })]);
    await app.catchUp();
    const asOwner = (sql: string) => queryOnce(urlOf(owner), sql);
    await asOwner(`grant usage on schema diascope to ${reader}; grant select on diascope.taskboard_board to ${reader}`);
    const client = new pg.Client(urlOf(reader));
    await client.connect();
    onTestFinished(() => client.end());
    async function seen(tenant?: string, from = 'taskboard_board', name = 'task_id') {
      await client.query('begin');
      try {
        if (tenant) await bindTenant(client, tenant);
        return (await client.query(`select ${name} from diascope.${from} order by 1`)).rows.map((row) => row[name]);
      } finally {
        await client.query('commit');
      }
    }
    return { app, client, seen, asOwner, reader, ownerUrl: urlOf(owner), readerUrl: urlOf(reader) };
  }

  it("shows plain SQL the bound tenant's rows, and none when no tenant is bound", async () => {
    const { client, seen, asOwner } = await setUp();
    expect(await seen()).toEqual([]);
    expect(await seen('acme')).toEqual(['a1']);
    expect(await seen()).toEqual([]);
    expect(await seen('globex')).toEqual(['g1']);
    expect(await seen("acme' or true --")).toEqual([]);
    expect(await asOwner('select from diascope.taskboard_board')).toHaveLength(2);
    await expect(bindTenant(client, 'acme')).rejects.toMatchObject({ code: 'INVALID_TRANSACTION' });
    await expect(bindTenant(client, '')).rejects.toMatchObject({ code: 'INVALID_TENANT' });
  });

  it("shows no more through the tables behind the view, or through the owner's own views", async () => {
    const { client, seen, asOwner, reader } = await setUp();
    await asOwner('create view diascope.mine as select task_id from diascope.taskboard_board');
    await asOwner(`grant all on all tables in schema diascope to ${reader}`);
    expect([await seen('acme', 'mine'), await seen(undefined, 'mine')]).toEqual([['a1'], []]);
    expect(await seen('acme', 'diascope_g1')).toEqual(['a1']);
    expect(await seen('acme', 'diascope_g1_of_project', 'project_name')).toEqual([]);
    await client.query('begin');
    await bindTenant(client, 'acme');
    expect((await client.query('delete from diascope.taskboard_board')).rowCount).toBe(0);
    await client.query('commit');
    await asOwner(`revoke all on diascope.taskboard_board from ${reader}`);
    expect(await seen('acme', 'diascope_g1')).toEqual([]);
  });

  it("shows nothing of the store's own tables, even under a grant on all tables", async () => {
    const { client, asOwner, reader } = await setUp();
    await asOwner(`grant select on all tables in schema diascope to ${reader}`);
    const unsealed = "select tablename from pg_tables where schemaname = 'diascope' and not rowsecurity";
    expect(await asOwner(unsealed)).toEqual([]);
    for (const table of ['diascope_events', 'diascope_store'])
      expect((await client.query(`select from diascope.${table}`)).rowCount).toBe(0);
  });

  it('keeps grants and policies through a rebuild, and through a version with another name and fewer columns', async () => {
    const { app, seen, asOwner, reader, ownerUrl } = await setUp();
    await app.tenant('acme').append([saved('hidden')]);
    await asOwner(`create policy mine on diascope.diascope_g1 as restrictive to ${reader} using (task_id <> 'hidden')`);
    await app.rebuild(board.name);
    expect([await seen('acme'), await seen()]).toEqual([['a1'], []]);

    const { task } = board.groups as any;
    const groups = { renamed: { ...task, on: task.on.slice(0, 1) } };
    const next = defineTable(board.name, { version: 2, sqlName: 'tasks', key: board.key, groups } as any);
    await (await openApp(ownerUrl, { tables: [next] })).catchUp();
    expect([await seen('acme', 'tasks'), await seen(undefined, 'tasks')]).toEqual([['a1', 'gone'], []]);
  });

  it("reaches a tenant's rows by the index, in its order", async () => {
    const { app, client, asOwner } = await setUp();
    await app.tenant('acme').append(Array.from({ length: 3000 }, (_, n) => saved(`t${n}`)));
    await app.catchUp();
    await asOwner('analyze diascope.diascope_g1');
    await client.query('begin');
    await bindTenant(client, 'acme');
    const { rows } = await client.query('explain select * from diascope.taskboard_board order by task_id limit 5');
    expect(JSON.stringify(rows)).toMatch(/Index Cond: \(tenant_id/);
    expect(JSON.stringify(rows)).not.toContain('Sort');
  });

  it('refuses to open as a role that would find every table empty', async () => {
    const { asOwner, reader, readerUrl } = await setUp();
    await asOwner(`grant select on all tables in schema diascope to ${reader}`);
    for (const tables of [[board], []])
      await expect(open({ database: readerUrl, tables })).rejects.toMatchObject({ code: 'NOT_OWNER' });
  });
});
