import fc from 'fast-check';
import { expect, it } from 'vitest';
import type { Log } from '../../src/log/log.js';
import { eachDatabase } from '../support/databases.js';
import { arbitraryEvent, arbitraryQuery, matches } from './model.js';
import { event, openLog, outcomes, payloadsOf, range, sequencesOf } from './open-log.js';

async function scanAll(log: Log, types: string[] | null, after = 0) {
  const pages = [];
  for await (const page of log.scanner(types).pages(after)) pages.push(page);
  return { pages, events: pages.flatMap(({ entries }) => entries) };
}

eachDatabase('reading', (database) => {
  const fresh = async () => openLog(await database.create());

  it('finds nothing in a new store', async () => {
    const { log } = await fresh();
    expect(await log.read('t')).toMatchObject({ events: [], hasMore: false, storeId: (await log.position()).storeId });
    expect((await scanAll(log, null)).pages).toMatchObject([{ entries: [], through: 0, head: 0 }]);
  });

  it('gives the page that a plain filter gives, for any query', async () => {
    const { log } = await fresh();
    const events = fc.sample(arbitraryEvent, { seed: 1, numRuns: 400 });
    await Promise.all(events.map((one, index) => log.append(index % 4 ? 't' : 'other', [one])));
    const options = fc.record({
      query: arbitraryQuery,
      afterSequence: fc.nat(410),
      limit: fc.integer({ min: 1, max: 60 }),
    });
    const property = fc.asyncProperty(options, async ({ query, afterSequence, limit }) => {
      const wanted = range(1, 400).filter((n) => n > afterSequence && (n - 1) % 4 && matches(query, events[n - 1]!));
      const page = await log.read('t', { query, afterSequence, limit });
      expect([sequencesOf(page), page.hasMore]).toEqual([wanted.slice(0, limit), wanted.length > limit]);
    });
    await fc.assert(property, { seed: 2, numRuns: 200 });
  });

  it('says that there is no more after an exactly full page', async () => {
    const { log } = await fresh();
    await log.append('t', [event('a'), event('b'), event('c', { type: 'other' })]);
    const query = [{ types: ['noted'] }];
    expect((await log.read('t', { query, limit: 1 })).hasMore).toBe(true);
    expect((await log.read('t', { query, limit: 2 })).hasMore).toBe(false);
  });

  it('refuses what is not in the grammar, and merges identical items before it counts them', async () => {
    const { log } = await fresh();
    const queries = [
      [],
      [{}],
      'any',
      [{ types: [] }],
      [{ types: [1] }],
      [{ types: ['\0'] }],
      [{ time: 1 }],
      [{ identifiers: { k: 'v' } }],
      [{ metadata: [{ name: 'k' }] }],
      [{ types: range(0, 100).map(String) }],
      range(0, 100).map((n) => ({ types: [`${n}`] })),
    ];
    const faulty = [...queries.map((query) => ({ query })), { limit: 0 }, { limit: 1e6 }, { afterSequence: 0.5 }];
    expect(await outcomes(faulty.map((options) => log.read('t', options as any)))).toEqual(
      faulty.map(() => 'INVALID_QUERY'),
    );
    await log.append('t', [event('a')]);
    const repeated = range(0, 200).map((n) => ({ types: n % 2 ? ['noted', 'x'] : ['x', 'noted'] }));
    expect(payloadsOf(await log.read('t', { query: repeated }))).toEqual(['a']);
  });

  it('scans past a long run of unwanted events', async () => {
    const { log } = await fresh();
    const wanted = Array(5).fill(event('', { type: 'wanted' }));
    await log.append('a', [...wanted, ...Array(30_000).fill(event(''))]);
    await log.append('b', [...wanted, event('')]);
    const { pages, events } = await scanAll(log, ['wanted']);
    expect(sequencesOf({ events })).toEqual([...range(1, 5), ...range(30_006, 30_010)]);
    expect(pages.at(-1)!.through).toBe(30_011);
    expect(sequencesOf(await scanAll(log, null, 11))).toEqual(range(12, 30_011));
  });

  it('scans large events in small pages', async () => {
    const { log } = await fresh();
    await log.append('t', Array(20).fill(event('x'.repeat(500_000))));
    const { pages, events } = await scanAll(log, null);
    expect(sequencesOf({ events })).toEqual(range(1, 20));
    expect(Math.max(...pages.map(({ entries }) => entries.length))).toBeLessThan(10);
  });

  it('scans large events that follow many small ones, still in small pages', async () => {
    const { log } = await fresh();
    const payloads = [...range(1, 6000).map(String), ...range(1, 12).map((n) => String(n).padEnd(900_000)), 'last'];
    await log.append(
      't',
      payloads.map((payload) => ({ type: 'a', payload })),
    );
    const { pages, events } = await scanAll(log, ['a']);
    expect(events.map(({ type, payload }) => type + payload.trim() + payload.length)).toEqual(
      payloads.map((payload) => `a${payload.trim()}${payload.length}`),
    );
    expect(Math.max(...pages.map(({ bytes }) => bytes))).toBeLessThan(5 * 2 ** 20);
  });

  it('scans the same events that it reads, in log order across types', async () => {
    const { log } = await fresh();
    await log.append('t', fc.sample(arbitraryEvent, { seed: 3, numRuns: 100 }));
    const { events } = await scanAll(log, ['b', 'a']);
    const page = await log.read('t', { query: [{ types: ['a', 'b'] }] });
    expect(events.map((entry) => entry.toJSON())).toEqual(page.events);
  });
});
