import Sqlite from 'better-sqlite3';
import { expect, it } from 'vitest';
import { createTableSql, type Row, type RowShape } from '../../src/db/row-shape.js';
import { seeded } from '../joins/random-graph.js';
import { openLog, range } from '../log/open-log.js';
import { eachDatabase } from '../support/databases.js';

const SIZE = 30_000;
const shape: RowShape = {
  table: 'diascope_g9',
  keyLength: 2,
  columns: [
    { name: 'tenant_id', type: 'text' },
    { name: 'rowid', type: 'integer' },
    { name: 'parent', type: 'text' },
  ],
};

eachDatabase('an index that is added to a large table', (database) => {
  it('lets writes through meanwhile, and has every one of them', async () => {
    const { db, target } = await openLog(await database.create());
    const other = (await openLog(target)).db;
    const index = { name: 'diascope_g9_by1', on: `${db.dialect.table(shape.table)} (tenant_id, "parent", "rowid")` };
    const random = seeded(1);
    const rows = new Map<number, Row>();
    const put = (id: number): Row => rows.set(id, ['t', id, [null, '007', '7', 'x'][random(4)]!]).get(id)!;
    await db.transaction(async (tx) => {
      await tx.script([createTableSql(tx.dialect, shape)]);
      await tx.insertRows(shape, range(1, SIZE).map(put));
    });
    let rounds = 0;
    const write = () =>
      db.transaction(async (tx) => {
        // The last rows go too, so that their rowids are used again.
        const gone = [1 + random(SIZE), ...range(SIZE - 3, SIZE + 3)].filter((id) => rows.delete(id));
        await tx.deleteRows(
          shape,
          gone.map((id) => ['t', id]),
        );
        const ids = new Set([...range(1, 20).map(() => 1 + random(SIZE)), SIZE + (++rounds % 3)]);
        await tx.upsertRows(shape, [...ids].map(put));
      });

    if (database.kind === 'sqlite') {
      const stopping = new AbortController();
      const stopped = db.addIndex(index, stopping.signal).catch((error: Error) => error.name);
      for (let round = 0; round < 4; round++) await write();
      stopping.abort();
      expect(await stopped).toBe('AbortError');
      await db.maintain({});
    }
    let isAdding = true;
    const adding = Promise.all(
      [other, ...(database.kind === 'sqlite' ? [db] : [])].map((each) => each.addIndex(index)),
    );
    void adding.finally(() => {
      isAdding = false;
    });
    while (isAdding) await write();
    await adding;
    await write();

    const expected = [...rows.values()].filter((row) => row[2] === '007').sort((a, b) => Number(a[1]) - Number(b[1]));
    for (const each of [db, other]) expect(await each.matchRows(shape, [0, 2], [['t', '007']], SIZE)).toEqual(expected);
    if (database.kind !== 'sqlite') return;
    expect(rounds).toBeGreaterThan(6);
    const file = new Sqlite(target, { readonly: true });
    expect(file.pragma('integrity_check', { simple: true })).toBe('ok');
    const objects = file
      .prepare("select name, tbl_name from sqlite_schema where name glob 'diascope_g9_*'")
      .raw()
      .all();
    file.close();
    expect(objects).toEqual([[index.name, shape.table]]);
  });
});
