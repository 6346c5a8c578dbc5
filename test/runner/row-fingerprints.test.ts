import { expect, test } from 'vitest';
import { column, defineJoin, defineRollup, defineTimer } from '../../src/index.js';
import { KINDS, paid } from '../rebuild/kinds.js';
import { eachDatabase } from '../support/databases.js';
import { openApp } from '../tables/taskboard.js';

/** The code of a join, a rollup, a timer and a rollup of a rollup. Only the one that is named treats chargebacks apart. */
function release(changed?: string) {
  const [payments] = (KINDS.table()({}).config as any).tables;
  const centsIn = (name: string, { cents, kind }: any) => (name === changed && kind === 'chargeback' ? -cents : cents);
  const [id, kind, cents] = [column.text(), column.text(), column.integer()];
  const rollup = (name: string, from: any): any =>
    defineRollup(name, {
      from,
      key: { id, kind },
      sums: { cents },
      row: (row: any) => ({ id: row.id, kind: row.kind, cents: centsIn(name, row) }),
    });
  const join = defineJoin('joined', {
    from: payments,
    columns: { cents },
    row: (row: any) => ({ cents: centsIn('joined', row) }),
  });
  const timer = defineTimer('due', {
    from: payments,
    at: (row: any) => new Date(4e12 + centsIn('due', row)),
    append: () => [],
  });
  const sums = rollup('sums', payments);
  return { tables: [payments, join, sums, rollup('totals', sums)], timers: [timer] };
}

eachDatabase('changed code that takes rows', (database) => {
  test('is refused although only a row far behind the first ones shows it', async () => {
    const target = await database.create();
    const first = await openApp(target, release());
    await first.tenant('zenith').append([paid('late', 7, 'chargeback')]);
    await first.tenant('acme').append(Array.from({ length: 40_000 }, (_, n) => paid(`p${n}`)));
    await first.catchUp();
    await first.close();
    for (const name of ['joined', 'sums', 'totals', 'due']) {
      const app = await openApp(target, release(name));
      await expect.soft(app.catchUp(), name).rejects.toMatchObject({
        code: 'DEFINITION_CHANGED',
        message: expect.stringContaining(`code of ${name}`),
      });
      await app.close();
    }
    await (await openApp(target, release())).catchUp();
  });
});
