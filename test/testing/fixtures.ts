import { z } from 'zod';
import {
  column,
  defineDocument,
  defineDomain,
  defineEvent,
  defineProjector,
  defineTable,
  defineView,
  delta,
  evolve,
  fullState,
  group,
  reduce,
  tombstone,
} from '../../src/index.js';

export const Saved = defineEvent('saved.v1', z.object({ id: z.string(), title: z.string(), version: z.int() }));
export const Deleted = defineEvent('deleted.v1', z.object({ id: z.string(), version: z.int() }));
export const Liked = defineEvent('liked.v1', z.object({ id: z.string(), likes: z.number() }));
export const saved = (id: string, title: string, version: number) => Saved({ id, title, version });

export const posts = defineTable('posts', {
  key: { id: column.text() },
  groups: {
    post: group({
      version: 'version',
      owns: { title: column.text() },
      on: [fullState(Saved, ({ title }) => ({ title })), tombstone(Deleted)],
    }),
    likes: group({ owns: { likes: column.integer() }, on: [delta(Liked, ({ likes }) => ({ likes }))] }),
  },
});

export const Titles = defineDocument('titles', z.array(z.string()));
export const titles = defineProjector('titles', {
  on: [evolve(Saved, Titles, { id: (e) => e.id, apply: (all = [], e) => [...all, e.title] })],
});

export const longTitles = defineView('long-titles', {
  version: '1',
  parameterSchema: z.object({ atLeast: z.int() }),
  initial: () => new Set<string>(),
  on: [reduce(Saved, (all, { title }, { parameters }) => (title.length >= parameters.atLeast ? all.add(title) : all))],
});

export const postRecords = defineDomain('posts', {
  table: posts,
  record: z.object({ title: z.string() }),
  project: ({ id, title }) => ({ sourceId: id, title: title ?? '' }),
});
