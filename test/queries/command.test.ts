import { expect, it } from 'vitest';
import { BOARD_CONFIG, ndjson } from '../cli/board-config.js';
import { userProject } from '../support/user-project.js';

const OPTIONS = `relations: { parent: belongsTo('self', { by: 'title' }) },
  search: ['title'],
  access: ({ actor }) => ({ where: { key: actor.id }, hide: ['title', 'done', 'total'] }),
  groups: {`;
const project = userProject(BOARD_CONFIG.replace('groups: {', OPTIONS).replace('{ column,', '{ belongsTo, column,'));

it('the query command takes whole filters, includes, facets, a search and an actor', async () => {
  const titles = { a: 'b', b: 'x', c: 'x' };
  const events = Object.entries(titles).map(([key, title]) => ({ type: 'saved', data: { key, title } }));
  await project.json(['import', project.write('events.ndjson', ndjson(events))]);
  await project.json(['run', '--once']);
  const query = (...args: string[]) => project.json(['query', 'test.board', ...args]);
  const filter = JSON.stringify({ OR: [{ parent: { isNot: null } }, { key: 'c' }] });
  expect(await query('--filter', filter, '--where', 'key<c', '--include', 'parent')).toMatchObject([
    { key: 'a', parent: { key: 'b' } },
  ]);
  expect(await query('--facet', 'title')).toEqual([
    { column: 'title', value: 'x', count: 2 },
    { column: 'title', value: 'b', count: 1 },
  ]);
  expect(await query('--search', 'B!')).toMatchObject([{ key: 'a' }]);
  expect(await query('--search', 'x', '--count')).toEqual([{ count: 2 }]);
  expect(await query('--as', 'user:b')).toEqual([{ key: 'b', events: 0 }]);
  expect(await project.json(['tenants'])).toEqual([{ tenant: 'default' }]);
  expect(await project.json(['tenants', '--start', 'e'])).toEqual([]);
  expect((await project.cli(['drop-access-rules'])).stderr).toContain('still has access rules');
});
