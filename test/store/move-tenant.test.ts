import { join } from 'node:path';
import { expect, it, vi } from 'vitest';
import { type App, engineOf } from '../../src/app.js';
import { column, defineConsumer, defineTable, fullState, group, monotonicUpsert } from '../../src/index.js';
import { buyers, cached, everything, holdings, received } from '../erasure/everything.js';
import { collector } from '../feeds/fixtures.js';
import { SECRET, startServer } from '../http/start-server.js';
import { note } from '../outbox/application.js';
import { comment, generationTables, NAME, sql, tasks } from '../rebuild/fixtures.js';
import { LineShipped, lines, OrderDeleted, order, ProductSaved, revenue } from '../rollups/shop.js';
import { eachDatabase } from '../support/databases.js';
import { scratchDirectory } from '../support/scratch-directory.js';
import { userProject } from '../support/user-project.js';
import { board, CommentAdded, openApp, rowsOf, saved, TaskDeleted, TaskSaved } from '../tables/taskboard.js';

const project = userProject('export default {};');
const newFile = () => join(scratchDirectory(), 'other.db');
const notes = (from: number, to: number) => Array.from({ length: to - from }, (_, n) => note(`n${from + n}`));
const MOVED = { code: 'TENANT_MOVED' };

/** As they are stored, erased ones too. */
const eventsOf = (app: App, tenant = 'acme') =>
  sql(
    app,
    `select id, type, time, occurred_at, tags, payload from {diascope_events} where tenant = '${tenant}' order by sequence`,
  );

/** The tables of read models and documents that have rows of the tenant. */
async function leftOver(app: App): Promise<string[]> {
  const places = [
    ...(await generationTables(app)).map((name) => `{${name}} where tenant_id`),
    '{diascope_documents} where tenant',
  ];
  const found: string[] = [];
  for (const place of places) if ((await sql(app, `select 1 from ${place} = 'acme'`)).length > 0) found.push(place);
  return found;
}

/** Runs `work` once, when the move first looks at the target's read models with the source in this state. */
function inState(source: App, state: string, work: () => Promise<unknown>, target: App) {
  const { runner } = engineOf(target);
  const refresh = runner.followers.refresh.bind(runner.followers);
  const spy = vi.spyOn(runner.followers, 'refresh').mockImplementation(async () => {
    if ((await sql(source, 'select state from {diascope_moves}'))[0]?.[0] === state) {
      spy.mockRestore();
      await work();
    }
    return refresh();
  });
}

eachDatabase('moving a tenant', (database) => {
  it('is refused while the target has parked an event that the source had applied', async () => {
    const broken = new Set(['t1']);
    const table = defineConsumer('titles', {
      key: { taskId: column.text() },
      groups: { task: { owns: { title: column.text() } } },
      on: (handle) => [
        handle(TaskSaved, ({ taskId, title }, unit) => {
          if (broken.has(taskId)) throw new Error('The source is down');
          monotonicUpsert(unit, 'task', { key: { taskId }, version: 1, values: { title } });
        }),
      ],
    });
    const from = await openApp(database, { tables: [table] });
    const to = await openApp(newFile(), { tables: [table] });
    await to.tenant('other').append([saved('t1', 1), saved('t2', 1)]);
    await from.tenant('acme').append([saved('t1', 1), saved('t2', 1), saved('t3', 1)]);
    await from.catchUp();
    broken.add('t2').add('t3');
    const refusal = (what: string) => ({ code: 'MOVE_REFUSED', message: expect.stringContaining(`parked ${what}`) });
    await expect(from.moveTenant('acme', { to })).rejects.toMatchObject(refusal('2 events'));
    await from.tenant('acme').append([saved('t4', 1)]);

    broken.delete('t2');
    await to.deadLetters.retry('titles', { all: true });
    await expect(from.moveTenant('acme', { to })).rejects.toMatchObject(refusal('an event'));
    await to.deadLetters.discard('titles', { all: true });
    await from.moveTenant('acme', { to });
    const { rows } = await to.tenant('acme').table(table).query();
    expect(rows.map(({ taskId }) => taskId)).toEqual(['t2', 't4']);
  });

  it('takes all that it has there and back, twice, and a shared receiver loses no record', async () => {
    const { config, sink } = everything();
    let from = await openApp(database, config);
    let to = await openApp(newFile(), { ...config, stores: everything().config.stores });
    for (const app of [from, to]) await app.catchUp();
    await to.tenant('other').append([order('o1', 1, ['a'])]);
    await from.tenant('stays').append([order('o1', 1, ['b'])]);
    const create = [{ type: 'memo', id: 'm1', payload: 'kept' }];
    await from
      .tenant('acme')
      .append(
        [
          { ...note('secret'), identifiers: { person: 'p1' } },
          { ...note('tagged'), identifiers: { person: 'p2' }, metadata: { by: 'ü' }, occurredAt: new Date(5) },
          ProductSaved({ sku: 'pen', version: 1, category: 'office' }),
          order('o1', 1, ['a', 'b']),
          LineShipped({ orderId: 'o1', lineId: 'a' }),
        ],
        { documents: { create } },
      );
    await from.tenant('acme').erase({ identifiers: { person: 'p1' } });
    const staying = async (app: App) => [await holdings(app, 'stays'), await holdings(app, 'other')];

    for (let version = 1; version <= 4; version++) {
      const { token, events } = await from.tenant('acme').append([order('o2', version, ['a'], 'c1', `${version}.00`)]);
      for (const app of [from, to]) await app.catchUp();
      const state = async (app: App) => ({
        events: await eventsOf(app),
        // The two databases store a decimal in different forms, and `lines` has its value.
        models: await holdings(app, 'acme').then((all) => ({
          ...all,
          stored: all.stored.map((row) => row.with(4, 0)),
        })),
        memo: await app.tenant('acme').documents.get('memo', 'm1'),
      });
      const [before, others] = [await state(from), [await staying(from), await staying(to)]];
      const [records, sent] = [received(sink.got, 'acme'), sink.got.length];

      const subscription = from.tenant('acme').subscribe({ afterSequence: events[0]!.sequence }).next();
      subscription.catch(() => {});
      const result = await from.moveTenant('acme', { to });
      expect(result).toEqual({ tenantId: 'acme', events: 5 + version, documents: 1, parked: 0, pending: [] });
      expect(await state(to)).toEqual(before);
      for (const app of [from, to]) await app.catchUp();
      expect([await eventsOf(from), await leftOver(from)]).toEqual([[], []]);
      await expect(subscription).rejects.toMatchObject(MOVED);
      const away = from.tenant('acme');
      const reads = [
        () => away.read(),
        () => away.documents.get('memo', 'm1'),
        () => away.table(lines).get({ orderId: 'o1', lineId: 'a' }),
        () => away.table(lines).query({ token }),
        () => away.table(cached).query(),
        () => away.table(revenue).count(),
        () => from.project({ view: buyers, scope: { tenantId: 'acme' }, actor: { id: 'u1', type: 'user' } }),
      ];
      for (const read of reads) await expect(read()).rejects.toMatchObject(MOVED);
      expect([await staying(from), await staying(to)]).toEqual(others);
      expect(sink.got.slice(sent).filter(({ tombstone }) => tombstone)).toEqual([]);
      expect(received(sink.got.slice(sent), 'acme')).toEqual(records);

      const query = [{ identifiers: [{ name: 'person', value: 'p2' }] }];
      expect((await to.tenant('acme').read({ query })).events).toMatchObject([{ id: 'tagged' }]);
      expect((await to.tenant('acme').append([note('secret')])).events).toMatchObject([{ erased: true }]);
      await expect(from.tenant('acme').append([note('late')])).rejects.toMatchObject(MOVED);
      await expect(from.tenant('acme').erase({ all: true })).rejects.toMatchObject(MOVED);
      [from, to] = [to, from];
    }

    // The source never sends this deletion.
    await from.tenant('acme').append([OrderDeleted({ orderId: 'o2', version: 9 })]);
    await from.moveTenant('acme', { to });
    await to.catchUp();
    expect(received(sink.got, 'acme')['lines o2/a']).toMatchObject({ deleted: true });
  });

  it('leaves no name in the list of tenants, and tells a reader who resumes after its return', async () => {
    const [east, west] = [await openApp(database, {}), await openApp(newFile(), {})];
    const [acme, stays] = [east.tenant('acme'), east.tenant('stays')];
    for (const tenant of [acme, stays]) await tenant.append(notes(0, 2));
    const positionIn = async (tenant: typeof acme) => {
      const { afterSequence, store } = (await tenant.read()).condition;
      return { afterSequence, store };
    };
    const [before, ofOther] = [await positionIn(acme), await positionIn(stays)];
    await east.moveTenant('acme', { to: west });
    expect([await east.tenants(), await east.tenants({ limit: 1 })]).toEqual([['stays'], ['stays']]);
    await west.moveTenant('acme', { to: east });
    expect([await east.tenants(), await west.tenants()]).toEqual([['acme', 'stays'], []]);

    const after = await positionIn(acme);
    for (const tenant of [acme, stays]) await tenant.append(notes(2, 3));
    const changed = { code: 'STORE_CHANGED' };
    await expect(acme.read(before)).rejects.toMatchObject(changed);
    await expect(acme.subscribe(before).next()).rejects.toMatchObject(changed);
    expect((await acme.read(after)).events).toHaveLength(1);
    expect((await stays.read(ofOther)).events).toHaveLength(1);
  });

  it('keeps what listings, purges and discards had made of its rows, and of no other tenant', async () => {
    const daysAgo = (days: number) => ({ occurredAt: new Date(Date.now() - days * 86_400_000) });
    const gone = () => [
      TaskSaved({ taskId: 't1', projectId: 'p1', title: 'old', version: 1 }, daysAgo(40)),
      CommentAdded({ taskId: 't1', count: 5 }, daysAgo(39)),
      TaskDeleted({ taskId: 't1', version: 2 }, daysAgo(35)),
    ];
    const listed = { tenants: () => ['acme'], list: () => ({ events: [saved('listed', 1)] }) };
    const table = tasks({ rebuildFrom: listed });
    const [east, west] = [await openApp(newFile(), { tables: [table] }), await openApp(database, { tables: [table] })];
    await west.tenant('other').append(gone());
    await east.tenant('acme').append(gone());
    await east.purge(NAME, { olderThan: '30d' });
    await east.rebuild(NAME);
    await east.tenant('acme').append([saved('t1', 3), comment('t1'), comment('t1', 0.5)]);
    await east.catchUp();
    await east.deadLetters.discard(NAME, { all: true });
    const rows = [
      { taskId: 'listed', title: 'v1', comments: 0 },
      { taskId: 't1', title: 'v3', comments: 1 },
    ];
    expect(await rowsOf(east, table)).toEqual(rows);

    for (const [from, to] of [
      [east, west],
      [west, east],
      [east, west],
    ] as [App, App][]) {
      await from.moveTenant('acme', { to });
      expect(await rowsOf(to, table)).toEqual(rows);
      await to.rebuild(NAME, { source: false });
      expect([await rowsOf(to, table), await leftOver(from)]).toEqual([rows, []]);
      expect((await to.deadLetters.list()).deadLetters).toEqual([]);
    }
    expect(await sql(west, "select title from {rows} where tenant_id = 'other'")).toEqual([['old']]);
    expect(await sql(west, 'select count(*) from {diascope_purges}')).toEqual([[2]]);
  });

  it('loses no write that the source acknowledged, directly or through the outbox', async () => {
    const location = await database.create();
    const [from, writer, to] = [await openApp(location), await openApp(location), await openApp(newFile())];
    const acknowledged = notes(0, 4500).map(({ id }) => id);
    await writer.tenant('acme').append(notes(0, 4500));
    const writing = (async () => {
      for (let n = 0; ; n++) {
        await writer.tenant('acme').append([note(`w${n}`)]);
        acknowledged.push(`w${n}`);
      }
    })().catch((error) => error);
    const intoOutbox = (id: string) =>
      sql(
        from,
        `insert into {diascope_outbox} (id, position, tenant, time, size, events)
         values ('${id}', 1, 'acme', 1, 1, '${JSON.stringify([note(id)])}')`,
      );
    inState(
      from,
      'frozen',
      async () => {
        await intoOutbox('frozen');
        await writer.tenant('other').append([note('goes on')]);
        await expect(writer.tenant('acme').documents.deleteAll()).rejects.toMatchObject(MOVED);
        await expect(to.tenant('acme').append([note('early')])).rejects.toMatchObject(MOVED);
      },
      to,
    );
    await from.moveTenant('acme', { to });
    expect(await writing).toMatchObject(MOVED);
    expect(acknowledged.length).toBeGreaterThan(4500);
    await intoOutbox('late');
    await from.catchUp();
    expect((await from.deadLetters.list()).deadLetters).toMatchObject([MOVED]);
    expect(await from.moveTenant('acme', { to })).toMatchObject({ parked: 0 });
    expect((await eventsOf(to)).map(([id]) => id)).toEqual([...acknowledged, 'frozen', 'late']);
  });

  it('admits more parked input than one retry may name, in its order', async () => {
    const [from, to] = [await openApp(database), await openApp(newFile())];
    await from.tenant('acme').append([note('first')]);
    await from.moveTenant('acme', { to });
    const late = notes(1000, 2001);
    const rows = late.map((event, at) => `('${event.id}', ${at + 1}, 'acme', 1, 1, '${JSON.stringify([event])}')`);
    await sql(from, `insert into {diascope_outbox} (id, position, tenant, time, size, events) values ${rows}`);
    expect(await from.moveTenant('acme', { to })).toMatchObject({ events: 1002, parked: 0 });
    expect((await eventsOf(to)).map(([id]) => id)).toEqual(['first', ...late.map(({ id }) => id)]);
  });

  it('is finished by the next run, whichever transaction was its last', async () => {
    const sink = collector();
    const config = { tables: [board], feeds: [sink.feed] };
    let [from, to] = [await openApp(database, config), await openApp(newFile(), config)];
    const documents = { create: [{ type: 'memo', id: 'm1', payload: 'kept' }] };
    await from.tenant('acme').append([saved('t1'), comment('t1', 2)], { documents });
    const [events, rows] = [await eventsOf(from), await rowsOf(from)];
    let stops = 0;
    for (let wasStopped = true; wasStopped; stops++) {
      let left = stops;
      const spies = [from, to].map((app) => {
        const { db } = engineOf(app);
        const transaction = db.transaction.bind(db);
        const stopping = (work: any) => (left-- > 0 ? transaction(work) : Promise.reject(new Error('stopped')));
        return vi.spyOn(db, 'transaction').mockImplementation(stopping as never);
      });
      await from.moveTenant('acme', { to }).catch((error) => expect(error.message).toContain('stopped'));
      wasStopped = left < 0;
      for (const spy of spies) spy.mockRestore();
      expect(await from.moveTenant('acme', { to })).toMatchObject({ events: 2, documents: 1 });
      await vi.waitFor(async () => expect(await rowsOf(to)).toEqual(rows), 10_000);
      expect([await eventsOf(to), await eventsOf(from), await leftOver(from)]).toEqual([events, [], []]);
      [from, to] = [to, from];
    }
    expect(stops).toBeGreaterThan(12);
    expect(new Set(sink.brief())).toEqual(new Set(['t1=v1']));
  }, 240_000);

  it('removes nothing when the copy differs, and can then be cancelled and begun again', async () => {
    const [from, to] = [await openApp(newFile()), await openApp(database)];
    await from.tenant('acme').append([saved('t1'), ...notes(0, 3)]);
    inState(from, 'frozen', () => Promise.reject(new Error('stopped')), to);
    await expect(from.moveTenant('acme', { to })).rejects.toThrow('stopped');
    expect([(await from.status()).moves, (await to.status()).moves]).toMatchObject([
      [{ tenantId: 'acme', state: 'frozen' }],
      [{ state: 'arriving' }],
    ]);
    await sql(to, "update {diascope_events} set payload = 'damaged' where id = 'n1'");
    await expect(from.moveTenant('acme', { to })).rejects.toMatchObject({ code: 'MOVE_MISMATCH' });
    await expect(to.purge(board.name, { olderThan: '30d' })).rejects.toMatchObject(MOVED);

    expect(await from.cancelMove('acme', { to })).toEqual({ cancelled: true });
    expect([await eventsOf(to), await leftOver(to)]).toEqual([[], []]);
    await from.tenant('acme').append([note('after')]);
    const events = await eventsOf(from);
    await from.moveTenant('acme', { to });
    expect([events.length, await eventsOf(to)]).toEqual([5, events]);
    expect(await from.cancelMove('acme', { to })).toEqual({ cancelled: false });
  });

  it('is refused where it would mix or miss data, and takes back ids that the target had erased', async () => {
    const location = await database.create();
    const [from, to] = [await openApp(newFile()), await openApp(location, everything().config)];
    await to.catchUp();
    const refusal = (tenant: string, target: App) => from.moveTenant(tenant, { to: target }).catch((e) => e.message);
    await from.tenant('acme').append([note('a')]);
    expect(await refusal('acme', from)).toContain('the same store');
    expect(await refusal('nobody', to)).toContain('the source has nothing');
    expect(await refusal('acme', await openApp(location, {}))).toContain('version 1 of shop.atomic');
    await to.tenant('acme').append([note('a')]);
    expect(await refusal('acme', to)).toContain('already has data');
    await from.tenant('acme').append([note('b')]);
    await to.tenant('acme').erase({ all: true });
    await from.moveTenant('acme', { to });
    expect((await to.tenant('acme').read()).events.map(({ id }) => id)).toEqual(['a', 'b']);
  });

  it('is refused from a store with access rules to one without', async () => {
    const table = defineTable('titles', {
      key: { taskId: column.text() },
      groups: {
        task: group({
          version: 'log',
          owns: { title: column.text() },
          on: [fullState(TaskSaved, ({ title }) => ({ title }))],
        }),
      },
      access: ({ actor }) => ({ where: { taskId: actor.id } }),
    });
    const ruled = { tables: [table] };
    const [from, url] = [await openApp(database, ruled), newFile()];
    await from.tenant('acme').append([saved('t1', 1)]);
    const refusal = { code: 'MOVE_REFUSED', message: expect.stringContaining('access rules') };
    await expect(from.moveTenant('acme', { to: await openApp(url, {}) })).rejects.toMatchObject(refusal);
    expect(await from.moveTenant('acme', { to: await openApp(url, ruled) })).toMatchObject({ events: 1 });
  });

  it('stays known to a backup of the source, until a reset', async () => {
    const [from, to, restored] = [await openApp(database), await openApp(newFile()), await openApp(newFile())];
    const file = newFile();
    await from.tenant('acme').append([note('a')]);
    await from.backup(file);
    await from.moveTenant('acme', { to });
    await from.backup(file);
    await restored.restore(file);
    await expect(restored.tenant('acme').append([note('a')])).rejects.toMatchObject(MOVED);
    await restored.reset();
    expect((await restored.tenant('acme').append([note('a')])).events).toMatchObject([{ duplicate: false }]);
  });

  it('makes the source answer 409 over HTTP', async () => {
    const { app, as } = await startServer(database, { jwt: { secret: SECRET } });
    const acme = await as('acme');
    const write = { events: [{ type: 'noted', payload: '' }] };
    expect((await acme('POST', '/v1/write', write)).status).toBe(200);
    await app.moveTenant('acme', { to: await openApp(newFile(), {}) });
    for (const reply of [
      await acme('POST', '/v1/write', write),
      await acme('POST', '/v1/events/query', { query: '*' }),
    ])
      expect(reply).toMatchObject({ status: 409, json: MOVED });
  });

  it('is a command, which carries on after a kill', async () => {
    const [source, target] = [newFile(), await database.create()];
    const [from, to] = [await openApp(source, {}), await openApp(target, {})];
    for (let start = 0; start < 30_000; start += 5000) await from.tenant('acme').append(notes(start, start + 5000));
    const command = ['move-tenant', '--tenant', 'acme', '--db', source, '--to'];
    expect(await project.cli([...command, newFile()])).toMatchObject({ code: 1 });
    const first = project.start([...command, target]);
    await engineOf(to).log.waitFor(1, 60_000);
    first.child.kill('SIGKILL');
    await first.exited;
    expect(await project.json([...command, target])).toMatchObject([{ events: 30_000 }]);
    expect((await eventsOf(to)).map(([id]) => id).join()).toBe(
      notes(0, 30_000)
        .map(({ id }) => id)
        .join(),
    );
    expect(await eventsOf(from)).toEqual([]);
  }, 120_000);
});
