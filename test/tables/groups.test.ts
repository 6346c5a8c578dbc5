import { expect, it } from 'vitest';
import { z } from 'zod';
import {
  clear,
  column,
  defineEvent,
  defineTable,
  delta,
  fullState,
  group,
  lookup,
  tombstone,
} from '../../src/index.js';
import { eachDatabase } from '../support/databases.js';
import { plainSql } from '../support/plain-sql.js';
import {
  board,
  CommentAdded,
  openApp,
  ProjectDeleted,
  ProjectSaved,
  rowsOf,
  saved,
  TaskDeleted,
  TaskSaved,
} from './taskboard.js';

const Assigned = defineEvent(
  'a.assigned.v1',
  z.object({ taskId: z.string(), assignmentId: z.string(), agent: z.string(), version: z.int() }),
);
const Withdrawn = defineEvent(
  'a.withdrawn.v1',
  z.object({ taskId: z.string(), assignmentId: z.string(), version: z.int() }),
);
const Unassigned = defineEvent(
  'a.unassigned.v1',
  Withdrawn.schema as z.ZodType<{ taskId: string; assignmentId: string; version: number }>,
);

const task = group({
  version: 'version',
  owns: { title: column.text() },
  on: [fullState(TaskSaved, (e) => ({ title: e.title })), tombstone(TaskDeleted, { reason: 'archived' })],
});
const assigned = defineTable('assigned', {
  key: { taskId: column.text() },
  groups: {
    task,
    assignment: group({
      version: 'version',
      aggregateKey: 'assignmentId',
      owns: { agent: column.text() },
      on: [fullState(Assigned, (e) => ({ agent: e.agent })), tombstone(Withdrawn), clear(Unassigned)],
    }),
  },
  times: { created: 'createdAt', changed: 'updatedAt' },
  deletedColumn: 'removed_at',
});
const assign = (version: number, assignmentId = 'a1') =>
  Assigned({ taskId: 't1', assignmentId, agent: `${assignmentId}v${version}`, version });
const day = (n: number) => ({ occurredAt: new Date(Date.UTC(2020, 0, n)) });

eachDatabase('groups', (database) => {
  it('hides a row that is saved and deleted in one batch, and revives it with only the newer save', async () => {
    const app = await openApp(database);
    await app
      .tenant('acme')
      .append([
        saved('gone'),
        TaskDeleted({ taskId: 'gone', version: 2 }),
        saved('back', 1, 'old', 'p1'),
        TaskDeleted({ taskId: 'back', version: 2 }),
        saved('back', 3, 'new', 'p2'),
      ]);
    expect(await rowsOf(app)).toEqual([
      { taskId: 'back', title: 'new', projectId: 'p2', comments: 0, projectName: null },
    ]);
    expect(await app.tenant('acme').table(board).get({ taskId: 'gone' })).toBeUndefined();
  });

  it('lets a tombstone win at equal versions, and otherwise the lower sequence', async () => {
    const app = await openApp(database);
    await app
      .tenant('acme')
      .append([
        saved('a', 1),
        saved('a', 3, 'first'),
        saved('a', 2),
        saved('a', 3, 'second'),
        TaskDeleted({ taskId: 'b', version: 1 }),
        saved('b', 1),
      ]);
    expect(await rowsOf(app)).toMatchObject([{ taskId: 'a', title: 'first' }]);
  });

  it('counts a delta that arrives first from zero, and lists the row once its first group has state', async () => {
    const app = await openApp(database);
    await app.tenant('acme').append([CommentAdded({ taskId: 't1' })]);
    expect(await rowsOf(app)).toEqual([]);
    await app.tenant('acme').append([TaskDeleted({ taskId: 't1', version: 1 }), CommentAdded({ taskId: 't1' })]);
    expect(await rowsOf(app)).toEqual([]);
    await app.tenant('acme').append([saved('t1', 2)]);
    expect(await rowsOf(app)).toMatchObject([{ comments: 2 }]);
  });

  it.each([false, true])(
    'keeps a row hidden that one group deletes and another saves (reversed: %s)',
    async (reversed) => {
      const app = await openApp(database, { tables: [assigned], batchSize: 1 });
      const events = [Withdrawn({ taskId: 't1', assignmentId: 'a1', version: 1 }), saved('t1', 9)];
      await app.tenant('acme').append(reversed ? events.reverse() : events);
      expect(await rowsOf(app, assigned)).toEqual([]);
      await app.tenant('acme').append([Unassigned({ taskId: 't1', assignmentId: 'a1', version: 2 })]);
      expect(await rowsOf(app, assigned)).toMatchObject([{ title: 'v9', agent: null }]);
    },
  );

  it('parks the events of a second aggregate, even ahead of the first one in a batch', async () => {
    const app = await openApp(database, { tables: [assigned] });
    await app.tenant('acme').append([saved('t1'), assign(1)]);
    await app.catchUp();
    await app.tenant('acme').append([assign(7, 'a2'), assign(2), assign(8, 'a2')]);
    expect(await rowsOf(app, assigned)).toMatchObject([{ agent: 'a1v2' }]);
    expect((await app.status()).readModels).toMatchObject([{ deadLetters: 2 }]);
  });

  it("takes a row's times from its events, and keeps a hidden row's state under the deleted column", async () => {
    const target = await database.create();
    const app = await openApp(target, { tables: [assigned] });
    const save = (version: number, n: number) =>
      TaskSaved({ taskId: 't1', projectId: 'p', title: `v${version}`, version }, day(n));
    await app.tenant('acme').append([save(3, 5), save(1, 2), save(2, 9)]);
    expect(await rowsOf(app, assigned)).toMatchObject([{ createdAt: day(2).occurredAt, updatedAt: day(5).occurredAt }]);
    await app.tenant('acme').append([TaskDeleted({ taskId: 't1', version: 4 }, day(6))]);
    await app.catchUp();
    const [hidden] = await plainSql(target, 'select title, removed_at from diascope_g1');
    expect([hidden.title, new Date(hidden.removed_at)]).toEqual(['v3', day(6).occurredAt]);
  });

  it("lets the last append win under version: 'log', with a composite key that a mapper gives", async () => {
    const Seen = defineEvent('seen.v1', z.object({ at: z.string(), page: z.string() }));
    const lastSeen = defineTable('last-seen', {
      key: { user: column.uuid(), year: column.integer() },
      groups: {
        seen: group({
          version: 'log',
          owns: { page: column.text() },
          on: [
            fullState(Seen, (e) => ({ page: e.page }), {
              key: (e, envelope) => ({ user: envelope.identifiers.user as string, year: Number(e.at) }),
            }),
          ],
        }),
      },
    });
    const app = await openApp(database, { tables: [lastSeen] });
    const user = '0b9c2f6e-aaaa-4bbb-8ccc-0123456789ab';
    await app
      .tenant('acme')
      .append([
        Seen({ at: '2020', page: 'a' }, { identifiers: { user } }),
        Seen({ at: '2020', page: 'b' }, { identifiers: { user: user.toUpperCase() } }),
        Seen({ at: '2021', page: 'c' }, { identifiers: { user } }),
      ]);
    expect(await rowsOf(app, lastSeen)).toEqual([
      { user, year: 2020, page: 'b' },
      { user, year: 2021, page: 'c' },
    ]);
    expect(await app.tenant('acme').table(lastSeen).get({ user: user.toUpperCase(), year: 2020 })).toMatchObject({
      page: 'b',
    });
  });

  it('keeps tenants and keys apart, whatever characters they contain', async () => {
    const Moved = defineEvent('moved.v1', z.object({ a: z.string(), b: z.string(), by: z.int() }));
    const pairs = defineTable('pairs', {
      key: { a: column.text(), b: column.text() },
      groups: { sum: group({ owns: { total: column.integer() }, on: [delta(Moved, (e) => ({ total: e.by }))] }) },
    });
    const app = await openApp(database, { tables: [pairs, board] });
    const keys = [',', ':', '|', '\u001f', ' ', '%', '"', '\\'].flatMap((mark) => [
      { a: `x${mark}`, b: 'y' },
      { a: 'x', b: `${mark}y` },
    ]);
    for (const [by, tenant] of ['a_b', 'aXb'].entries()) {
      await app
        .tenant(tenant)
        .append([
          ...keys.map((key) => Moved({ ...key, by })),
          saved('t1'),
          ProjectSaved({ projectId: 'p1', name: tenant, version: 1 }),
        ]);
    }
    for (const [total, tenant] of ['a_b', 'aXb'].entries()) {
      expect(new Set(await rowsOf(app, pairs, tenant))).toEqual(new Set(keys.map((key) => ({ ...key, total }))));
      expect(await rowsOf(app, board, tenant)).toMatchObject([{ projectName: tenant }]);
    }
  });

  it('shows plain SQL the visible rows and declared columns, under a stable name', async () => {
    const target = await database.create();
    const app = await openApp(target);
    await app
      .tenant('acme')
      .append([saved('t1'), saved('t2'), TaskDeleted({ taskId: 't2', version: 2 }), CommentAdded({ taskId: 't3' })]);
    await app.catchUp();
    expect(await plainSql(target, 'select * from taskboard_board')).toEqual([
      {
        tenant_id: 'acme',
        task_id: 't1',
        title: 'v1',
        project_id: 'p1',
        comments: expect.anything(),
        project_name: null,
      },
    ]);
  });
});

eachDatabase('a lookup', (database) => {
  const rename = (projectId: string, version: number) =>
    ProjectSaved({ projectId, name: `${projectId}v${version}`, version });

  it.each([1, undefined])("follows its row's parent, whichever arrives first (batch size %s)", async (batchSize) => {
    const app = await openApp(database, { tables: [board], batchSize });
    const names = async (...events: any[]) => {
      await app.tenant('acme').append(events);
      return (await rowsOf(app)).map((row) => row.projectName);
    };
    expect(await names(saved('a'), rename('p1', 2), rename('p1', 1), saved('b'))).toEqual(['p1v2', 'p1v2']);
    expect(await names(saved('a', 2, '', 'p2'), rename('p1', 3))).toEqual([null, 'p1v3']);
    expect(await names(rename('p2', 1), ProjectDeleted({ projectId: 'p1', version: 4 }))).toEqual(['p2v1', null]);
  });

  it('reaches every child of parents whose children fill several pages', async () => {
    const padding = Object.fromEntries(Array.from({ length: 400 }, (_, n) => [`c${n}`, column.integer()]));
    const wide = defineTable('wide', {
      key: { taskId: column.text() },
      groups: {
        task: group({
          version: 'version',
          owns: { projectId: column.text() },
          on: [fullState(TaskSaved, (e) => ({ projectId: e.projectId }))],
        }),
        padding: group({ owns: padding, on: [delta(CommentAdded, () => ({}))] }),
        project: lookup({
          by: 'projectId',
          version: 'version',
          owns: { name: column.text() },
          on: [fullState(ProjectSaved, (e) => ({ name: e.name }))],
        }),
      },
    });
    const app = await openApp(database, { tables: [wide] });
    const parents = Object.entries({ p0: 3, p1: 1100, p2: 2 });
    await app
      .tenant('acme')
      .append(
        parents.flatMap(([id, count]) => Array.from({ length: count }, (_, n) => saved(`${id}-${n}`, 1, '', id))),
      );
    await app.catchUp();
    await app.tenant('acme').append(parents.map(([id]) => rename(id, 1)));
    await app.catchUp();
    for (const [id, count] of parents)
      expect(
        await app
          .tenant('acme')
          .table(wide)
          .count({ where: { name: `${id}v1` } }),
      ).toBe(count);
  });
});
