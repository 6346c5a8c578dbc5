/** The source of a user's config: a counter beside a last value, since an overwrite would hide lost and doubled events. */
export const BOARD_CONFIG = `
import { z } from 'zod';
import { column, defineConfig, defineEvent, defineTable, delta, fullState, group } from 'diascope';

const Saved = defineEvent('saved', z.object({ key: z.string(), title: z.string(), done: z.boolean().optional() }));
const Counted = defineEvent('counted', z.object({ key: z.string(), by: z.coerce.bigint() }));

const board = defineTable('test.board', {
  key: { key: column.text() },
  groups: {
    task: group({
      version: 'log',
      owns: { title: column.text(), done: column.boolean().nullable() },
      on: [fullState(Saved, ({ title, done }) => {
        if (title === 'poison') throw new Error('cannot \\u001b[2J be mapped');
        return { title, done };
      })],
    }),
    counts: group({
      owns: { events: column.integer(), total: column.bigint() },
      on: [delta(Counted, ({ by }) => ({ events: 1, total: by }))],
    }),
  },
});
export default defineConfig({ tables: [board] });
`;

export const ndjson = (events: unknown[]): string => events.map((event) => `${JSON.stringify(event)}\n`).join('');
