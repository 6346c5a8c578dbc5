import { expect, it, onTestFinished } from 'vitest';
import { connect } from '../../src/db/connect.js';
import { Log } from '../../src/log/log.js';
import { tryCode } from '../../src/runner/code-trial.js';
import { eachDatabase } from '../support/databases.js';

const types = ['saved', 'closed'];
const upper = { types, outcome: (event) => ({ text: event.payload.toUpperCase(), size: event.payload.length }) };
const lower = { types, outcome: (event) => ({ text: event.payload.toLowerCase(), size: event.payload.length }) };

eachDatabase('the trial of code on stored events', (database) => {
  async function store() {
    const db = await connect(await database.create());
    onTestFinished(() => db.close());
    const log = await Log.open(db);
    const append = (type: string, count: number, text = 'Secret') =>
      log.append(
        'acme',
        Array.from({ length: count }, (_, n) => ({ type, payload: `${text} ${n}` })),
      );
    return { db, append };
  }

  it('accepts code that gives the same outcomes, finds code that does not, and keeps no values', async () => {
    const { db, append } = await store();
    await append('saved', 50);
    const { samples } = await tryCode(db, upper, null);
    expect(samples).not.toMatch(/secret|acme/i);
    expect(samples.length).toBeLessThan(400);
    const reordered = { types, outcome: ({ payload }) => ({ size: payload.length, text: payload.toUpperCase() }) };
    expect(await tryCode(db, reordered, samples)).toMatchObject({ changed: undefined, samples });
    expect(await tryCode(db, lower, samples)).toMatchObject({ changed: { sequence: 1, type: 'saved' }, samples });
  });

  it('takes more samples once a type has events', async () => {
    const { db, append } = await store();
    await append('saved', 10);
    const first = await tryCode(db, upper, null);
    await append('closed', 10);
    const second = await tryCode(db, upper, first.samples);
    expect([first.complete, second.complete]).toEqual([false, true]);
    const changed = { types, outcome: (event) => (event.type === 'closed' ? lower : upper).outcome(event) };
    expect((await tryCode(db, changed, second.samples)).changed).toEqual({ sequence: 11, type: 'closed' });
  });

  it('sees no change in erased events, another store or a mended failure, but does in a new failure', async () => {
    const { db, append } = await store();
    await append('saved', 20);
    const broken = { types, outcome: () => JSON.parse('{') };
    const { samples } = await tryCode(db, upper, (await tryCode(db, broken, null)).samples);
    expect((await tryCode(db, broken, samples)).changed?.sequence).toBe(1);

    await db.run(db.sql.updateTable('diascope_events').set({ payload: null }).where('sequence', '<', 5));
    const afterErasure = await tryCode(db, upper, samples);
    expect(afterErasure.changed).toBeUndefined();
    expect(JSON.parse(afterErasure.samples).map(([sequence]) => sequence)).toEqual([17, 18, 19, 20, 5, 6, 7, 8]);

    const other = await store();
    await other.append('saved', 3, 'Other');
    expect((await tryCode(other.db, upper, samples)).changed).toBeUndefined();
  });
});
