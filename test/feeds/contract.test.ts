import { expect, it } from 'vitest';
import { z } from 'zod';
import { belongsTo, defineDomain, defineFeed, domainSet, open, parseEnvelope } from '../../src/index.js';
import { board, openApp, saved } from '../tables/taskboard.js';
import { collector, itemRows, items, tasks } from './fixtures.js';

async function send(record: any, fields: object) {
  const domain = defineDomain('things', {
    table: board,
    record,
    project: () => ({ sourceId: 's1', ...fields }) as any,
  });
  const sink = collector([domain]);
  const app = await openApp(':memory:', { tables: [board], feeds: [sink.feed] });
  await app.tenant('acme').append([saved('t1')]);
  await app.catchUp();
  const [parked] = (await app.deadLetters.list()).deadLetters;
  return { domain, wire: sink.got[0], parked: parked?.message };
}

it('brings every field back, in snake case on the wire, with the keys of maps and attributes untouched', async () => {
  const Node: any = z.object({
    nodeName: z.string(),
    get subNodes() {
      return z.array(Node);
    },
  });
  const schema = z.strictObject({
    imageURL: z.string(),
    address2: z.string().nullable(),
    already_snake: z.boolean(),
    dueAt: z.date(),
    looksLikeTime: z.string(),
    serialNo: z.bigint(),
    byRegion: z.record(z.string(), z.object({ unitPrice: z.number() })),
    payment: z.union([z.object({ cardBrand: z.string() }), z.object({ bankCode: z.string() })]),
    tree: Node,
  });
  const fields = {
    sourceSystem: 'shop',
    createdAt: new Date('2001-02-03T04:05:06.007Z'),
    updatedAt: new Date('1969-12-31T23:59:59.999Z'),
    customAttributes: JSON.parse('{"giftWrap":{"ribbon_Colour":null},"__proto__":1}'),
    imageURL: 'u',
    address2: null,
    already_snake: true,
    dueAt: new Date(5),
    looksLikeTime: '2020-01-01T00:00:00Z',
    serialNo: 2n ** 70n,
    byRegion: { northEast: { unitPrice: 1.5 }, south_west: { unitPrice: 0 } },
    payment: { bankCode: '00123' },
    tree: { nodeName: 'a', subNodes: [{ nodeName: 'b', subNodes: [] }] },
  };
  const { domain, wire } = await send(schema, fields);
  expect(wire.record).toMatchObject({
    image_url: 'u',
    address2: null,
    by_region: { northEast: { unit_price: 1.5 } },
    payment: { bank_code: '00123' },
    tree: { sub_nodes: [{ node_name: 'b' }] },
  });
  expect(JSON.stringify(wire.record.custom_attributes)).toBe(JSON.stringify(fields.customAttributes));
  expect(parseEnvelope(domain, JSON.stringify(wire)).record).toEqual({ sourceId: 's1', ...fields });
});

it('fills in the shared fields for a schema that lists them', async () => {
  const schema = z.object({
    sourceId: z.string(),
    sourceSystem: z.string(),
    createdAt: z.date(),
    updatedAt: z.iso.datetime(),
  });
  const { domain, wire } = await send(schema, { createdAt: null });
  expect(parseEnvelope(domain, wire).record).toEqual({
    sourceId: 's1',
    sourceSystem: 'diascope',
    createdAt: new Date(wire.changed_at),
    updatedAt: new Date(wire.changed_at),
    customAttributes: {},
  });
});

it('serves a schema that cannot list its fields', async () => {
  const opaque = { '~standard': { version: 1, vendor: 'test', validate: (value: unknown) => ({ value }) } };
  const { domain, wire } = await send(opaque, { unitPrice: { netAmount: 1 } });
  expect(wire.record.unit_price).toEqual({ net_amount: 1 });
  expect(parseEnvelope(domain, wire).record).toMatchObject({ unitPrice: { netAmount: 1 } });
  expect((await send(opaque, { imageURL: 1 })).parked).toMatch('"imageURL" would not come back');
});

it.each([
  [z.object({ total: z.number() }), { title: 'x' }, /Not a record of things: record.total/],
  [z.object({}), { sourceId: '' }, /sourceId must be/],
  [z.object({}), { sourceId: 'x'.repeat(3000) }, /longer than 2600 bytes/],
  [z.object({}), { createdAt: 'yesterday' }, /createdAt must be/],
  [z.object({ ratio: z.any() }), { ratio: Number.NaN }, /ratio holds NaN/],
  [z.object({ cents: z.number().transform((n) => n / 100) }), { cents: 500 }, /changes its own output/],
  [z.looseObject({ unitPrice: z.number() }), { unitPrice: 1, unit_price: 2 }, /both "unit_price"/],
])('parks a record that could not arrive as it is (%#)', async (schema, fields, message) => {
  expect(await send(schema, fields)).toMatchObject({ wire: undefined, parked: expect.stringMatching(message) });
});

it("refuses an envelope of an unknown domain, with another domain's record, or with a reason and no time", async () => {
  const { domain, wire } = await send(z.object({ total: z.number() }), { total: 1 });
  const parse = (changes: object) => () => parseEnvelope([domain, tasks], { ...wire, ...changes });
  expect(parse({ domain: 'baskets' })).toThrow('domain must be one of things, tasks, but is "baskets"');
  expect(parse({ domain: 'tasks' })).toThrow('Not a record of tasks');
  expect(parse({ tombstone: { reason: 'recalled' } })).toThrow('tombstone.deleted_at must be');
  expect(parse({ record: { source_id: 'a', source_system: 'b' } })).toThrow('createdAt must be');
  expect(parse({ changed_at: null })).toThrow('changed_at must be');
  expect(() => parseEnvelope(domain, '{')).toThrow('not JSON');
});

it('lists roots with or without their dependents', () => {
  const dependent = defineDomain('items', {
    table: itemRows,
    dependsOn: tasks,
    record: z.object({}),
    project: () => ({ sourceId: 'x' }),
  });
  const set = domainSet([dependent, tasks]);
  expect(set.roots()).toEqual([tasks]);
  expect(set.rootsWithDependents()).toEqual([tasks, dependent]);
  expect(set.of(board)).toBe(tasks);
  expect(() => domainSet([dependent])).toThrow('depends on tasks');
  expect(() => defineFeed('crm', { domains: set as any, to() {} })).toThrow('roots()');
});

it('reports the faults of a definition together', async () => {
  const relations = { owner: belongsTo(itemRows, { by: 'ownerId' }) };
  expect(() => defineDomain('a b', { table: itemRows, relations, record: {} } as any)).toThrow(
    /INVALID_NAME.*INVALID_SCHEMA.*project.*"ownerId"/s,
  );
  expect(() => defineFeed('crm', { domains: [items, items], to: 1, pollMs: 0 } as any)).toThrow(
    /DUPLICATE_NAME.*`to`.*pollMs/s,
  );
  expect(() => defineFeed('diascope', { domains: [items], to() {} })).toThrow('ECHO');
  const { feed } = collector();
  await expect(open({ database: ':memory:', feeds: [feed, feed] })).rejects.toThrow(/UNKNOWN_TABLE.*DUPLICATE_NAME/s);
});
