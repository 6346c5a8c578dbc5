// SQLite's index takes a short cut through entries that arrived in key order. No history may let that show in a page.

import fc from 'fast-check';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { column, defineEvent, defineTable, fullState, group, tombstone } from '../../src/index.js';
import { eachDatabase } from '../support/databases.js';
import { openApp } from '../tables/taskboard.js';

const Key = z.object({ shelf: z.string(), place: z.string() });
const Saved = defineEvent('book.saved.v1', Key.extend({ title: z.string(), floor: z.int() }));
const Removed = defineEvent('book.removed.v1', Key);

const books = defineTable('books', {
  key: { shelf: column.text(), place: column.bigint() },
  groups: {
    book: group({
      version: 'log',
      owns: { title: column.text(), floor: column.integer() },
      on: [fullState(Saved, ({ title, floor }) => ({ title, floor })), tombstone(Removed)],
    }),
  },
  indexes: [['floor']],
  search: ['title'],
});

/** Each in the order of its column, which is not JavaScript's order of these texts. */
const SHELVES = ['a', 'ｚ', '😀'];
const PLACES = ['-20', '-3', '2', '10', '9007199254740993'];
const KEYS = SHELVES.flatMap((shelf) => PLACES.map((place) => ({ shelf, place })));

const write = fc.record({
  tenant: fc.nat(1),
  key: fc.nat(KEYS.length - 1),
  title: fc.option(fc.constantFrom('red', 'red fox', 'redder fox', 'red foxes', 'blue', '!'), { freq: 8 }),
  floor: fc.nat(1),
});

eachDatabase('pages of a search', (database) => {
  it('are in the order of rank and key, in whatever order the rows were written', async () => {
    const app = await openApp(database, { tables: [books] });
    let run = 0;
    const property = fc.asyncProperty(
      fc.array(fc.array(write, { minLength: 1, maxLength: 12 }), { minLength: 2, maxLength: 5 }),
      fc.integer({ min: 1, max: 3 }),
      async (batches, limit) => {
        run++;
        const tenants = [0, 1].map((n) => app.tenant(`t${run}-${n}`));
        const shown = tenants.map(() => KEYS.map(() => ({ words: [] as string[], floor: 0 })));
        for (const batch of batches) {
          for (const [n, tenant] of tenants.entries()) {
            const events = batch
              .filter((each) => each.tenant === n)
              .map(({ key, title, floor }) => {
                shown[n]![key] = { words: title?.split(' ') ?? [], floor };
                return title ? Saved({ ...KEYS[key]!, title, floor }) : Removed(KEYS[key]!);
              });
            if (events.length > 0) await tenant.append(events);
          }
          await app.catchUp();
        }
        for (const [search, where] of [['red'], ['re'], ['red fox'], ['red', { gt: 0 }], ['red fox', 1]] as const) {
          const rankOf = ({ words }: { words: string[] }) =>
            search
              .split(' ')
              .map((word) => (words.includes(word) ? 0 : words.some((each) => each.startsWith(word)) ? 1 : Number.NaN))
              .reduce((sum, score) => sum + score);
          const wanted = shown[0]!
            .map((row, key) => ({ key, rank: rankOf(row), floor: row.floor }))
            .filter(({ rank, floor }) => rank >= 0 && (!where || floor === 1))
            .sort((a, b) => a.rank - b.rank)
            .map(({ key }) => KEYS[key]);
          const found = [];
          let cursor: string | undefined;
          do {
            const page = await tenants[0]!
              .table(books)
              .query({ search, where: where && { floor: where }, limit, cursor });
            found.push(...page.rows.map(({ shelf, place }) => ({ shelf, place: String(place) })));
            cursor = page.nextCursor;
          } while (cursor);
          expect(found).toEqual(wanted);
        }
      },
    );
    await fc.assert(property, { seed: 17, numRuns: 40 });
  });
});
