import { expect, onTestFinished } from 'vitest';
import { z } from 'zod';
import { engineOf } from '../../src/app.js';
import {
  belongsTo,
  column,
  defineEvent,
  defineJoin,
  defineRollup,
  defineTable,
  fullState,
  group,
  open,
  tombstone,
} from '../../src/index.js';

export const ListSaved = defineEvent('list.saved.v1', z.object({ listId: z.string(), owner: z.string() }));
export const CardSaved = defineEvent(
  'card.saved.v1',
  z.object({ cardId: z.string(), listId: z.string(), title: z.string(), points: z.int().nullable(), day: z.int() }),
);
export const CardDeleted = defineEvent('card.deleted.v1', z.object({ cardId: z.string() }));

/** The actor itself says what each table's rule gives. */
const ruleOf = (name: string) => (context: any) =>
  context.actor.rules?.[name] ?? { where: { listId: context.actor.id } };

export const lists = defineTable('lists', {
  key: { listId: column.text() },
  groups: {
    list: group({
      version: 'log',
      owns: { owner: column.text() },
      on: [fullState(ListSaved, ({ owner }) => ({ owner }))],
    }),
  },
  access: ruleOf('lists'),
});

export const cardsOf = (version = 1, toTitle = (title: string) => title, access: any = ruleOf('cards')) =>
  defineTable('cards', {
    version,
    key: { cardId: column.text() },
    groups: {
      card: group({
        version: 'log',
        owns: {
          listId: column.text(),
          title: column.text(),
          points: column.integer().nullable(),
          price: column.decimal(),
          big: column.bigint(),
          dueAt: column.timestamp(),
        },
        on: [
          fullState(CardSaved, ({ listId, title, points, day }) => ({
            listId,
            title: toTitle(title),
            points,
            price: String(day * 2.5),
            big: 2n ** 62n + BigInt(day),
            dueAt: new Date(day * 86_400_000),
          })),
          tombstone(CardDeleted),
        ],
      }),
    },
    relations: { list: belongsTo(lists, { by: 'listId' }) },
    search: ['title', 'list.owner'],
    access,
  });

export const cards = cardsOf();

export const owned = defineJoin('owned', {
  from: cards,
  relations: { list: belongsTo(lists, { by: 'listId' }) },
  columns: { title: column.text(), owner: column.text().nullable() },
  row: ({ title }, { list }) => ({ title, owner: list?.owner ?? null }),
  access: () => true,
});

export const load = defineRollup('load', {
  from: cards,
  key: { listId: column.text() },
  sums: { cards: column.integer() },
  means: { points: column.real() },
  row: ({ listId, points }) => ({ listId, cards: 1, points }),
  access: ruleOf('load'),
});

export const tables = [lists, cards, owned, load];

export const card = (cardId: string, more = {}) =>
  CardSaved({ cardId, listId: 'l1', title: cardId, points: 1, day: 1, ...more });

export async function openCards(database: string, config = {}) {
  const app = await open({ database, tables, ...config });
  onTestFinished(() => app.close());
  const acme = app.tenant('acme');
  const write = async (...events: any[]) => {
    const written = await acme.append(events);
    await app.catchUp();
    return written;
  };
  return { app, acme, write };
}

export const liveOf = (app: any) => engineOf(app).tables.readers.liveQueries;

/** Waits until the table is registered, and the queries which that causes have settled. */
export async function settle(app: any, table = 'cards') {
  await expect.poll(() => liveOf(app).follower.isFollowing(table, 'acme')).toBe(true);
  for (let before = -1; before !== liveOf(app).queryCount; await new Promise((resolve) => setTimeout(resolve, 100)))
    before = liveOf(app).queryCount;
  await new Promise<void>((resolve) => liveOf(app).follower.whenCurrent(resolve));
}

/** Reads a watch in the background until the test ends. */
export function follow(table: { watch(options: any): AsyncIterable<any> }, options = {}) {
  const stopper = new AbortController();
  const results: any[] = [];
  const ended = (async () => {
    for await (const result of table.watch({ ...options, signal: stopper.signal })) results.push(result);
  })().catch((error) => error);
  const stop = () => {
    stopper.abort();
    return ended;
  };
  onTestFinished(async () => void (await stop()));
  const poll = (read: () => unknown) => expect.poll(read, { timeout: 10_000, interval: 5 });
  return {
    results,
    /** Gives the error that ended it, if one did. */
    ended,
    stop,
    last: () => poll(() => results.at(-1)),
    shows: (...titles: string[]) => poll(() => results.at(-1)?.rows.map(({ title }: any) => title)).toEqual(titles),
  };
}
