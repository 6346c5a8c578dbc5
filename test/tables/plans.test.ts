import { expect, it } from 'vitest';
import { defineTable } from '../../src/index.js';
import { onSqlite } from '../support/databases.js';
import { plainSql } from '../support/plain-sql.js';
import { board, openApp, saved } from './taskboard.js';

const { key, groups } = board;
const indexed = defineTable('indexed', { key, groups, indexes: [['title']] } as any);

onSqlite("a table's indexes", (database) => {
  it('serve filters and lookups from the start, after maintenance and after a rebuild', async () => {
    const target = await database.create();
    const app = await openApp(target, { tables: [indexed] });
    async function expectIndexes() {
      for (const column of ['title', 'project_id']) {
        const query = `select * from "indexed" where tenant_id = 'acme' and ${column} = 'x' order by task_id limit 10`;
        const steps = await plainSql(target, `explain query plan ${query}`);
        expect(steps.map(({ detail }) => detail)).toEqual([expect.stringContaining(`(tenant_id=? AND ${column}=?)`)]);
      }
    }
    await expectIndexes();
    await app.tenant('acme').append([saved('t1')]);
    await app.catchUp();
    await app.maintain();
    await expectIndexes();
    await app.rebuild('indexed');
    await expectIndexes();
  });
});
