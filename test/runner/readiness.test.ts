import { expect, it, onTestFinished, vi } from 'vitest';
import { engineOf } from '../../src/app.js';
import { type App, defineProjector, evolve, open } from '../../src/index.js';
import { eachDatabase } from '../support/databases.js';
import { board, openApp, rowsOf, saved, TaskSaved } from '../tables/taskboard.js';
import { fragileTable } from './fragile.js';

const reasons = async (app: App) => (await app.readiness()).problems.map(({ reason }) => reason);
const other = fragileTable(new Set());

eachDatabase('readiness', (database) => {
  it('needs every required read model to be running', async () => {
    const path = await database.create();
    const app = await openApp(path, { tables: [board, other] });
    expect(await reasons(app)).toEqual(['not-running', 'not-running']);
    await app.start({ names: [board.name] });
    expect(await app.readiness()).toMatchObject({ ready: false, problems: [{ name: other.name }] });

    const readiness = { readModels: { [other.name]: { required: false } } };
    const lenient = await openApp(path, { tables: [board, other], readiness });
    await lenient.start({ names: [board.name] });
    expect(await lenient.ready()).toBe(true);
    await lenient.close();
    expect(await reasons(lenient)).toEqual(['unavailable']);
  });

  it('is lost while a read model is too far behind, in events or in time', async () => {
    const app = await openApp(database, { tables: [board], readiness: { maxLag: 2 } });
    // A worker that is started, and has not got round to the new events.
    vi.spyOn(engineOf(app).runner, 'runs').mockReturnValue(true);
    await app.tenant('acme').append([saved('t1'), saved('t2')]);
    expect(await app.ready()).toBe(true);
    vi.setSystemTime(Date.now() + 3_600_000);
    onTestFinished(() => void vi.useRealTimers());
    expect((await app.readiness()).problems).toMatchObject([
      { reason: 'lagging', message: expect.stringContaining('ms behind') },
    ]);
    await app.catchUp();
    expect(await app.ready()).toBe(true);
    vi.useRealTimers();
    await app.tenant('acme').append([saved('t3'), saved('t4'), saved('t5')]);
    expect((await app.readiness()).problems).toMatchObject([{ message: expect.stringContaining('3 events behind') }]);
  });

  it('is lost during an outage, and comes back after it', async () => {
    const app = await openApp(database);
    const { db } = engineOf(app);
    const rename = (from: string, to: string) =>
      db.transaction((tx) => tx.script([`alter table ${db.dialect.table(from)} rename to ${to}`]));
    await app.start();
    await rename('diascope_g1', 'away');
    await app.tenant('acme').append([saved('t1')]);
    await expect.poll(() => reasons(app)).toEqual(['failing']);
    await rename('away', 'diascope_g1');
    await expect.poll(() => app.ready(), { timeout: 20_000 }).toBe(true);
  });

  it('asks no worker of an atomic projector, which cannot be paused', async () => {
    const on = [evolve(TaskSaved, 'title', { id: (e) => e.taskId, apply: (_, e) => e.title })];
    const app = await openApp(database, { projectors: [defineProjector('ops.titles', { mode: 'atomic', on })] });
    expect(await app.ready()).toBe(true);
    await expect(app.pause('ops.titles')).rejects.toMatchObject({ code: 'UNSUPPORTED' });
  });

  it('pauses a read model in every process, and resumes it where it stood', async () => {
    const path = await database.create();
    const worker = await openApp(path, { tables: [board, other] });
    const operator = await openApp(path, {});
    const acme = worker.tenant('acme');
    await worker.start();
    await acme.append([saved('t1')]);
    await worker.catchUp();

    await operator.pause(board.name);
    const { token } = await acme.append([saved('t2')]);
    expect((await acme.table(other).query({ token, waitMs: 20_000 })).stale).toBe(false);
    expect(await rowsOf(worker)).toMatchObject([{ taskId: 't1' }]);
    expect(await reasons(worker)).toEqual(['paused']);
    expect((await acme.table(board).query({ token, waitMs: 60_000 })).stale).toBe(true);

    await worker.rebuild(board.name);
    expect(await reasons(worker)).toEqual(['paused']);
    await operator.resume(board.name);
    await acme.append([saved('t3')]);
    await expect.poll(() => acme.table(board).count(), { timeout: 20_000 }).toBe(3);
    expect(await worker.ready()).toBe(true);
    await expect(operator.pause('nope')).rejects.toMatchObject({ code: 'UNKNOWN_READ_MODEL' });
  });

  it('refuses bounds that cannot be meant', async () => {
    const readiness: any = { maxLagMs: -1, maxlag: 1, readModels: { nope: {} } };
    const opening = open({ database: await database.create(), tables: [board], readiness });
    await expect(opening).rejects.toMatchObject({ code: 'INVALID_DEFINITION', faults: { length: 3 } });
  });
});
