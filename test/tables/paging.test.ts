import { expect, it } from 'vitest';
import { eachDatabase } from '../support/databases.js';
import { board, openApp, saved, TaskDeleted } from './taskboard.js';

eachDatabase('paging while rows come and go', (database) => {
  it.each([undefined, { title: 'desc' }, { projectName: 'asc', title: 'desc' }])(
    'skips and repeats no surviving row, ordered by %j',
    async (orderBy: any) => {
      const app = await openApp(database);
      const acme = app.tenant('acme');
      const ids = Array.from({ length: 60 }, (_, n) => `t${(n * 37) % 60}`);
      await acme.append(ids.map((id, n) => saved(id, 1, `title ${n % 4}`)));
      const [seen, deleted]: [string[], string[]] = [[], []];
      let cursor: string | undefined;
      do {
        await app.catchUp();
        const page = await acme.table(board).query({ orderBy, limit: 7, cursor });
        seen.push(...page.rows.map(({ taskId }) => taskId));
        cursor = page.nextCursor;
        // The row that the cursor stands on goes, and so does one further on.
        const gone = [seen.at(-1)!, ids.findLast((id) => !seen.includes(id) && !deleted.includes(id)) ?? 'none'];
        deleted.push(...gone);
        await acme.append([
          ...gone.map((taskId) => TaskDeleted({ taskId, version: 2 })),
          saved(`a${seen.length}`, 1, 'title 9'),
          saved(`t${seen.length}x`, 1, 'title 1'),
        ]);
        if (seen.length === 14) await app.rebuild(board.name);
      } while (cursor);
      expect(new Set(seen).size).toBe(seen.length);
      expect(seen).toEqual(expect.arrayContaining(ids.filter((id) => !deleted.includes(id))));
    },
  );
});
