import { expect, it } from 'vitest';
import { z } from 'zod';
import { column, defineEvent, defineTable, delta, fullState, group } from '../../src/index.js';
import { eachDatabase } from '../support/databases.js';
import { openApp } from '../tables/taskboard.js';

const Saved = defineEvent('saved.v1', z.object({ id: z.int(), version: z.int(), text: z.string() }));
const SUMS = Array.from({ length: 100 }, (_, index) => `c${index}`);
const perSum = (make) => Object.fromEntries(SUMS.map((name) => [name, make()]));

// About 2,200 of these rows fill a usual batch.
const wide = defineTable('wide', {
  key: { id: column.integer() },
  groups: {
    state: group({
      version: 'version',
      owns: { text: column.text() },
      on: [fullState(Saved, (e) => ({ text: e.text.slice(0, 5) }))],
    }),
    sums: group({ owns: perSum(column.integer), on: [delta(Saved, () => ({ c0: 1 }))] }),
  },
});

eachDatabase('large batches', (database) => {
  it('write each row of a table that outgrows a usual batch few times', async () => {
    const app = await openApp(await database.create(), { tables: [wide] });
    const acme = app.tenant('acme');
    for (let version = 0; version < 12; version++)
      await acme.append(Array.from({ length: 3000 }, (_, id) => Saved({ id, version, text: `v${version}` })));
    const positions = new Set<number>();
    await app.catchUp({ onProgress: ({ position }) => positions.add(position) });

    // Usual batches would take twelve or more.
    expect(positions.size).toBeLessThan(9);
    expect(await acme.table(wide).count({ where: { c0: 12, text: 'v11' } })).toBe(3000);
  });

  it('park a tie among more events than fit in memory, and apply the others once', async () => {
    const app = await openApp(await database.create(), { tables: [wide] });
    const acme = app.tenant('acme');
    const saved = (n: number) => Saved({ id: n % 2, version: n === 131 ? 129 : n, text: `${n}`.padEnd(400_000) });
    for (let start = 0; start < 140; start += 10)
      await acme.append(Array.from({ length: 10 }, (_, at) => saved(start + at)));
    await app.catchUp();

    expect((await app.deadLetters.list()).deadLetters).toMatchObject([{ id: '132', code: 'VERSION_TIE' }]);
    expect((await acme.table(wide).query()).rows).toMatchObject([
      { text: '138  ', c0: 70 },
      { text: '139  ', c0: 69 },
    ]);
  });

  it('merge with the rows that another process wrote to a table which this one found empty', async () => {
    const url = await database.create();
    const apps = [await openApp(url, { tables: [wide] }), await openApp(url, { tables: [wide] })] as const;
    for (const app of apps) await app.catchUp();
    for (const [version, [at, id]] of (
      [
        [0, 1],
        [1, 1],
        [1, 2],
        [0, 2],
      ] as const
    ).entries()) {
      await apps[at].tenant('acme').append([Saved({ id, version, text: '' })]);
      await apps[at].catchUp();
    }

    expect((await apps[0].tenant('acme').table(wide).query()).rows).toMatchObject([{ c0: 2 }, { c0: 2 }]);
    expect((await apps[0].deadLetters.list()).deadLetters).toEqual([]);
  });
});
