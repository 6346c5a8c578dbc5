import { describe, expect, it, vi } from 'vitest';
import { z } from 'zod';
import {
  belongsTo,
  column,
  defineDomain,
  defineFeed,
  defineRollup,
  defineTable,
  fullState,
  group,
  sqlTable,
} from '../../src/index.js';
import { given } from '../../src/interfaces/testing/index.js';
import { Deleted, Liked, longTitles, postRecords, posts, Saved, saved, Titles, titles } from './fixtures.js';

describe('a scenario', () => {
  const history = given([saved('b', 'Second', 1), saved('a', 'New', 2), saved('a', 'Old', 1)]);

  it('gives rows in key order, and stays as it is when it is continued', async () => {
    expect(await history.when([Deleted({ id: 'a', version: 3 })]).row(posts, { id: 'a' })).toBeUndefined();
    expect(await history.rows(posts)).toEqual([
      { id: 'a', title: 'New', likes: 0 },
      { id: 'b', title: 'Second', likes: 0 },
    ]);
  });

  it('runs a table whose relations name other tables', async () => {
    const drafts = defineTable('drafts', {
      key: { id: column.text() },
      groups: {
        draft: group({
          version: 'version',
          owns: { title: column.text() },
          on: [fullState(Saved, ({ title }) => ({ title }))],
        }),
      },
      relations: { post: belongsTo(posts, { by: 'id' }) },
    });
    expect(await history.row(drafts, { id: 'a' })).toEqual({ id: 'a', title: 'New' });
  });

  it('gives more rows than one page holds', async () => {
    const events = Array.from({ length: 10_001 }, (_, index) => saved(`p${index}`, '', 1));
    expect(await given(events).rows(posts)).toHaveLength(10_001);
  });

  it('gives documents and view state', async () => {
    expect(await history.documents(titles, Titles)).toEqual({ a: ['New', 'Old'], b: ['Second'] });
    expect(await history.state(longTitles, { parameters: { atLeast: 4 } })).toEqual(new Set(['Second']));
    await expect(history.documents(titles, 'title')).rejects.toThrow('keeps no "title" documents, only titles');
  });

  it('gives what the last step sends to a feed, and never calls its destination', async () => {
    const to = vi.fn();
    const feed = defineFeed('crm', { domains: [postRecords], to });
    expect((await history.records(feed, postRecords)).map(({ record }) => record.title).sort()).toEqual([
      'New',
      'Second',
    ]);
    expect(await history.when([Liked({ id: 'a', likes: 1 })]).records(feed)).toEqual([]);
    expect(await history.when([Deleted({ id: 'b', version: 2 })]).records(feed)).toMatchObject([
      { record: { sourceId: 'b' }, tombstone: { deletedAt: new Date('2000-01-01T00:00:03Z') } },
    ]);
    expect(to).not.toHaveBeenCalled();
  });

  it('runs the table that a rollup sums', async () => {
    const byTitle = defineRollup('by-title', {
      from: posts,
      key: { letters: column.integer() },
      sums: { posts: column.integer() },
      row: ({ title }) => ({ letters: title!.length, posts: 1 }),
    });
    expect(await history.when([saved('c', 'Big', 1)]).rows(byTitle)).toEqual([
      { letters: 3, posts: 2 },
      { letters: 6, posts: 1 },
    ]);
  });

  it('reads one tenant', async () => {
    const events = [{ ...saved('a', 'Theirs', 1), tenantId: 'globex' }, saved('b', 'Ours', 1)];
    expect(await given(events, { tenantId: 'acme' }).rows(posts)).toMatchObject([{ title: 'Ours' }]);
    expect(await given(events.slice(0, 1)).rows(posts)).toMatchObject([{ title: 'Theirs' }]);
  });

  it('counts an event with an id once', async () => {
    const like = Liked({ id: 'a', likes: 1 }, { id: 'like-1' });
    expect(await history.when([like, like]).row(posts, { id: 'a' })).toMatchObject({ likes: 1 });
  });

  it('fails with the reason when an event is parked', async () => {
    const broken = history.when([Liked({ id: 'a', likes: 0.5 })]);
    await expect(broken.rows(posts)).rejects.toThrow(/^posts parked liked\.v1: .*likes/);
    expect(await broken.deadLetters(posts)).toMatchObject([{ name: 'posts', id: '4', type: 'liked.v1' }]);
  });

  it('works under fake timers', async () => {
    vi.useFakeTimers();
    try {
      expect(await history.records(defineFeed('crm', { domains: [postRecords], to() {} }))).toHaveLength(2);
      expect(await history.state(longTitles, { parameters: { atLeast: 0 } })).toHaveLength(3);
    } finally {
      vi.useRealTimers();
    }
  });

  it('keeps in memory a table that lives in another store', async () => {
    const cached = defineTable('cached', {
      store: 'cache',
      key: { id: column.text() },
      groups: {
        post: group({
          version: 'version',
          owns: { title: column.text() },
          on: [fullState(Saved, ({ title }) => ({ title }))],
        }),
      },
    });
    expect(await history.row(cached, { id: 'a' })).toEqual({ id: 'a', title: 'New' });
  });

  it("never reads a table's source", async () => {
    const list = vi.fn();
    const adopted = defineTable('adopted', {
      key: { id: column.text() },
      groups: {
        post: group({
          version: 'version',
          owns: { title: column.text() },
          on: [fullState(Saved, ({ title }) => ({ title }))],
        }),
      },
      rebuildFrom: { tenants: () => ['default'], list },
    });
    expect(await history.rows(adopted)).toHaveLength(2);
    expect(list).not.toHaveBeenCalled();
  });

  it('names what it cannot run', async () => {
    const table = sqlTable('items', { columns: { sku: column.text() } });
    const items = defineDomain('items', { table, record: z.object({}), project: ({ sku }) => ({ sourceId: sku }) });
    await expect(history.records(defineFeed('crm', { domains: [items], to() {} }))).rejects.toMatchObject({
      code: 'NOT_TESTABLE',
    });
    await expect(history.rows(undefined as any)).rejects.toMatchObject({ code: 'NOT_TESTABLE' });
    expect(() => given(saved('a', '', 1) as any)).toThrow('Give an array of events');
  });
});
