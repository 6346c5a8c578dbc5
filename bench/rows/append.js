// Every event carries a tag of its own. A conditional write requires that its tag has had no event since the last
// position that the writers saw. Emmett has no tags, and puts a whole write into one stream.
import assert from 'node:assert/strict';
import { callRate } from '../harness/timing.js';
import { DATABASES, eventAt } from '../sides/workload.js';

function side(file, { writers = 1, size = 1, ...settings }) {
  return async ({ database, quick }) => {
    const writer = await (await import(`../sides/${file}.js`)).openWriter(database, settings);
    const write = (n) => {
      const list = [];
      for (let index = 0; index < size; index++) list.push(eventAt(n * size + index).data);
      return writer.append(list[0].item, list);
    };
    const { perSecond, calls } = await callRate(write, { callers: writers, quick });
    assert.equal(await writer.count(), calls * size, 'the number of stored events');
    return { 'events/s': perSecond * size };
  };
}

function row(database, title, shape, atLeast) {
  const peers =
    database === 'postgres'
      ? { 'dcb-es': side('dcb-es', shape) }
      : { Emmett: side('emmett', shape), 'Emmett, default settings': side('emmett', { ...shape, defaults: true }) };
  const [best, ...others] = Object.keys(peers).map((against) => ({ figure: 'events/s', against }));
  return {
    name: `Append, ${DATABASES[database]}, ${title}`,
    database,
    sides: { Diascope: side('diascope', shape), ...peers },
    targets: [{ ...best, atLeast }, ...others],
  };
}

export default [
  row('postgres', '32 writers of one event', { writers: 32 }, 10),
  row('postgres', '32 writers of one event, with conditions', { writers: 32, conditional: true }, 8),
  row('postgres', 'one writer', {}, 1.2),
  row('postgres', '1,000 at a time', { size: 1000 }, 1.5),
  row('sqlite', 'one writer', {}, 2.5),
  row('sqlite', '1,000 at a time', { size: 1000 }, 1.3),
];
