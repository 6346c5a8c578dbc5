import { expect, it, vi } from 'vitest';
import { entriesOf } from '../../src/log/scanned-text.js';
import { Scanner } from '../../src/log/scanner.js';
import { eachDatabase } from '../support/databases.js';
import { event, openLog, range } from './open-log.js';

const TIMES = [
  '0001-01-01T00:00:00.000Z',
  '1969-12-31T23:59:59.999Z',
  '1970-01-01T00:00:00.000Z',
  '9999-12-31T23:59:59.999Z',
];

/** Long runs of small events widen the window before each run of large ones narrows it. */
function payloadOf(n: number): string {
  if (n % 2500 > 2490) return `${'é'.repeat(400_000)}${n % 2 ? '\u001f' : ''}`;
  if (n % 701 === 0) return ['\u001f', `\u001f${n}\u001f-\u001f`, '\u001f'.repeat(8)][n % 3] as string;
  return n % 5 === 0 ? '' : `${n} 😀`;
}

eachDatabase('a scan of the log', (database) => {
  it('gives each wanted event once and as stored, whatever its size, text and time', async () => {
    const { log, db } = await openLog(await database.create());
    const all = range(1, 8000).map((n) => ({
      sequence: n,
      tenantId: Math.ceil(n / 500) % 3 ? 'acme' : 'öko',
      type: n % 11 ? 'common' : 'rare',
      id: `e${n}`,
      occurredAt: new Date(TIMES[n % 4] as string),
      payload: payloadOf(n),
    }));
    for (let start = 0; start < all.length; start += 500) {
      const part = all.slice(start, start + 500);
      const events = part.map(({ payload, type, id, occurredAt }) => event(payload, { type, id, occurredAt }));
      await log.append(part[0]!.tenantId, events);
    }

    const describe = ({ sequence, tenantId, type, id, occurredAt, payload }: (typeof all)[number]) =>
      [sequence, tenantId, type, id, +occurredAt, payload.length, payload.slice(-20)].join();
    const cases: [string[] | null, string | null, number, number][] = [
      [null, null, 0, Number.POSITIVE_INFINITY],
      [['common'], null, 0, 7495],
      [['rare'], null, 0, Number.POSITIVE_INFINITY],
      [['rare', 'common'], 'öko', 2493, 9000],
    ];
    for (const [types, tenant, after, limit] of cases) {
      const seen = [];
      let through = after;
      for await (const page of new Scanner(db.log, types, tenant).pages(after, limit)) {
        expect(page.bytes).toBeLessThanOrEqual(4 * 2 ** 20);
        expect(page.entries.filter(({ sequence }) => sequence <= through || sequence > page.through)).toEqual([]);
        seen.push(...page.entries.map(describe));
        through = page.through;
      }
      const wanted = all
        .slice(after, limit)
        .filter(({ type, tenantId }) => (types?.includes(type) ?? true) && (tenant ?? tenantId) === tenantId);
      expect(seen).toEqual(wanted.map(describe));
      expect(through).toBe(Math.min(limit, all.length));
    }
  });
});

it('remembers no part of a page whose fields a separator in an id has shifted', () => {
  const fields = [1, 'acme', '', 'a\u001f1\u001f2', 5, '', '', 'secret', 2, 'acme', '', 'b', 5, '', '', 'other'];
  const page = { text: fields.join('\u001f'), count: 2 };
  const set = vi.spyOn(Map.prototype, 'set');
  const entries = entriesOf(page as any, { separator: '\u001f', types: ['noted'] } as any, new Map());
  const maps = set.mock.contexts.filter((_, call) => set.mock.calls[call]![0] === 'secret') as Map<string, unknown>[];
  set.mockRestore();
  expect(entries).toBeUndefined();
  expect(maps.map((map) => map.has('secret'))).toEqual([false]);
});
