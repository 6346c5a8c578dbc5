import { join } from 'node:path';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { defineDocument, defineEvent, defineProjector, evolve } from '../../src/index.js';
import { eachDatabase, onSqlite } from '../support/databases.js';
import { scratchDirectory } from '../support/scratch-directory.js';
import { openApp } from '../tables/taskboard.js';

const Visited = defineEvent('visited', z.object({ id: z.string(), n: z.int() }), {
  identifiers: ({ n }) => ({ visit: String(n) }),
});
const Card = defineDocument('card', z.object({ owner: z.string(), visits: z.int(), points: z.int() }));
type Points = (card: { owner: string; visits: number }, event: { id: string; n: number }) => number;

const visits = (length: number, idOf: (n: number) => string, from = 0) =>
  Array.from({ length }, (_, n) => Visited({ id: idOf(from + n), n: from + n }));
const one: Points = () => 1;
/** No made-up history shows this, since there the events of all cards go to the first one. */
const ownVisit =
  (least: number): Points =>
  ({ owner, visits }, { id }) =>
    owner === id && owner !== 'k0' && visits >= least ? 5 : 1;

function release(target: string, points: Points, mode: any = 'eventual') {
  const apply = (stored: any, event: any) => {
    const card = stored ?? { owner: event.id, visits: 0, points: 0 };
    return { ...card, visits: card.visits + 1, points: card.points + points(card, event) };
  };
  const on = [evolve(Visited, Card, { id: ({ id }) => id, apply })];
  return openApp(target, { projectors: [defineProjector('cards', { mode, on })] });
}

async function run(target: string, points: Points, events: any[] = [], mode?: string) {
  const app = await release(target, points, mode);
  try {
    if (events.length > 0) await app.tenant('acme').append(events);
    await app.catchUp();
    return 'accepted';
  } catch (error: any) {
    return error.code;
  } finally {
    await app.close();
  }
}

onSqlite("a projector's fingerprint", (database) => {
  test.each([
    ['most events of long histories', visits(2000, (n) => `k${n % 10}`), ownVisit(50)],
    ['the last 1% of one history among many', visits(5000, (n) => (n % 10 === 1 ? 'busy' : `k${n}`)), ownVisit(450)],
    ['the third event of short histories', visits(6000, (n) => `k${n % 2000}`), ownVisit(2)],
    ['no stored history yet', visits(1000, (n) => `k${n}`), ({ visits }) => (visits === 700 ? 5 : 1)],
  ])('shows a changed branch for %s', async (_, events, changed) => {
    const target = await database.create();
    expect(await run(target, one, events)).toBe('accepted');
    expect(await run(target, changed)).toBe('DEFINITION_CHANGED');
    expect(await run(target, one)).toBe('accepted');
  });

  test('takes a fixed failure for no change, though the later states differ', async () => {
    const target = await database.create();
    const broken: Points = (_, { n }) => (n === 20 ? JSON.parse('{') : 1);
    await run(
      target,
      broken,
      visits(100, (n) => `k${n % 2}`),
    );
    expect(await run(target, one)).toBe('accepted');
    expect(await run(target, ({ visits }) => (visits === 40 ? 5 : 1))).toBe('DEFINITION_CHANGED');
  });
});

eachDatabase("a projector's fingerprint", (database) => {
  test.each(['eventual', 'atomic'])('of an %s projector follows growth, an erasure and a restore', async (mode) => {
    const target = await database.create();
    for (const from of [0, 100, 200])
      expect(
        await run(
          target,
          one,
          visits(100, (n) => `k${n % 2}`, from),
          mode,
        ),
      ).toBe('accepted');
    expect(await run(target, ownVisit(140), [], mode)).toBe('DEFINITION_CHANGED');

    const app = await release(target, one, mode);
    expect(await app.tenant('acme').erase({ identifiers: { visit: '7' } })).toMatchObject({ complete: true });
    const backup = join(scratchDirectory(), 'backup');
    await app.backup(backup);
    await app.close();
    const copy = await database.create();
    const restored = await release(copy, one, mode);
    await restored.restore(backup);
    await restored.close();
    for (const store of [target, copy]) {
      expect(await run(store, one, [], mode)).toBe('accepted');
      expect(await run(store, ownVisit(140), [], mode)).toBe('DEFINITION_CHANGED');
    }
  });
});
