import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import {
  column,
  defineConsumer,
  defineEvent,
  defineProjector,
  defineTable,
  defineView,
  delta,
  evolve,
  fullState,
  group,
  lookup,
  memoryStore,
  monotonicUpsert,
  open,
  reduce,
  upcast,
} from '../../src/index.js';
import { eachDatabase } from '../support/databases.js';
import { openApp, rowsOf } from '../tables/taskboard.js';

const V1 = defineEvent('till.rang.v1', z.object({ till: z.string(), euros: z.int() }));
const V2 = defineEvent('till.paid.v2', z.object({ till: z.string(), cents: z.int() }), {
  upcasts: [upcast(V1, ({ till, euros }) => ({ till, cents: euros * 100 }))],
});
const Paid = defineEvent('till.paid.v3', z.object({ tillId: z.string(), cents: z.int().min(0) }), {
  upcasts: [upcast(V2, ({ till, cents }) => ({ tillId: till, cents }))],
});
const history = [V1({ till: 'a', euros: 1 }), Paid({ tillId: 'a', cents: 3 }), V2({ till: 'a', cents: 20 })];

const takings = defineTable('till.takings', {
  key: { tillId: column.text() },
  groups: {
    sum: group({ owns: { cents: column.integer() }, on: [delta(Paid, (e) => ({ cents: e.cents }))] }),
    last: group({
      version: 'log',
      owns: { last: column.integer() },
      on: [fullState(Paid, (e) => ({ last: e.cents }))],
    }),
    copy: lookup({
      by: 'tillId',
      version: 'log',
      owns: { copied: column.integer() },
      on: [fullState(Paid, (e) => ({ copied: e.cents }))],
    }),
  },
});
const handled = defineConsumer('till.handled', {
  key: { sequence: column.integer() },
  groups: { paid: { owns: { cents: column.integer() } } },
  on: (handle) => [
    handle(Paid, ({ cents }, unit) =>
      monotonicUpsert(unit, 'paid', { key: { sequence: unit.event.sequence }, version: 1, values: { cents } }),
    ),
  ],
});
const cached = defineTable('till.cached', {
  store: 'cache',
  key: takings.key,
  groups: { last: takings.groups.last },
} as any);
const projector = (mode: 'atomic' | 'eventual') =>
  defineProjector(`till.${mode}`, {
    mode,
    on: [evolve(Paid, mode, { id: (e) => e.tillId, apply: (sum = '0', e) => String(Number(sum) + e.cents) })],
  } as any);
const total = defineView('till/total', {
  version: '1',
  initial: () => ({ cents: 0 }),
  on: [reduce(Paid, (state, e) => ({ cents: state.cents + e.cents }))],
});

eachDatabase('events stored under older types', (database) => {
  it('are counted by every kind of read model, live and rebuilt', async () => {
    const projectors = [projector('atomic'), projector('eventual')];
    const app = await openApp(database, {
      tables: [takings, handled, cached],
      stores: { cache: memoryStore() },
      projectors,
      views: [total],
      authorize: () => ({ allowed: true }),
    });
    const acme = app.tenant('acme');
    await acme.append(history);
    for (const rebuilt of [[], [takings, handled, cached, ...projectors]]) {
      for (const { name } of rebuilt) await app.rebuild(name);
      expect(await rowsOf(app, takings)).toEqual([{ tillId: 'a', cents: 123, last: 20, copied: 20 }]);
      expect((await rowsOf(app, handled)).map(({ cents }) => cents)).toEqual([100, 3, 20]);
      expect(await rowsOf(app, cached)).toEqual([{ tillId: 'a', last: 20 }]);
      for (const type of ['atomic', 'eventual']) expect((await acme.documents.get(type, 'a'))?.payload).toBe('123');
    }
    const { state } = await app.project({
      view: total,
      scope: { tenantId: 'acme' },
      actor: { id: 'u1', type: 'user' },
    });
    expect(state).toEqual({ cents: 123 });
    expect((await acme.read()).events.map(({ type }) => type)).toEqual([V1.type, Paid.type, V2.type]);
  });

  it('are parked when their upcast gives what the new schema refuses', async () => {
    const app = await openApp(database, { tables: [takings] });
    await app.tenant('acme').append([V1({ till: 'a', euros: -1 }), ...history]);
    expect(await rowsOf(app, takings)).toMatchObject([{ cents: 123 }]);
    expect((await app.deadLetters.list()).deadLetters).toMatchObject([{ type: V1.type, code: 'INVALID_EVENT' }]);
  });
});

describe("a reader's schema beside its producer's", () => {
  async function faultsOf(written: z.ZodType, read: z.ZodType, throughUpcast = false) {
    const schemaOf = (field: z.ZodType) => z.object({ id: z.uuid(), code: z.string().regex(/^\d{4}$/), field });
    const reader = defineEvent('thing.v1', schemaOf(read));
    const newer = defineEvent('thing.v2', z.object({}), { upcasts: [upcast(reader, () => ({}))] });
    const on = [reduce(throughUpcast ? newer : (reader as any), (state: number) => state)];
    const views = [defineView('thing/view', { version: '1', initial: () => 0, on })];
    const events = [defineEvent('thing.v1', schemaOf(written))];
    return open({ database: ':memory:', events, views, authorize: () => ({ allowed: true }) }).then(
      (app) => app.close().then(() => []),
      (error) => error.faults,
    );
  }

  it.each<[string, z.ZodType, z.ZodType, string]>([
    ['another type', z.string(), z.int(), 'data.field'],
    ['a field that may be absent', z.string().optional(), z.string(), 'data.field'],
    ['a field that may be null', z.string().nullable(), z.string(), 'data.field'],
    ['a fraction', z.number(), z.int(), 'data.field'],
    ['a further member', z.enum(['a', 'b', 'c']), z.enum(['a', 'b']), 'data.field'],
    ['a field that is never written', z.object({ a: z.int() }), z.object({ b: z.int() }), 'data.field.b'],
    [
      'items of another type',
      z.array(z.object({ a: z.boolean() })),
      z.array(z.object({ a: z.string() })),
      'data.field[0].a',
    ],
  ])('is refused at start-up for %s', async (_, written, read, place) => {
    expect(await faultsOf(written, read)).toEqual([
      { code: 'INCOMPATIBLE_READER', message: expect.stringContaining(`(${place}: `) },
    ]);
  });

  it('is refused behind an upcast too', async () => {
    expect(await faultsOf(z.string(), z.int(), true)).toMatchObject([{ code: 'INCOMPATIBLE_READER' }]);
  });

  it.each<[string, z.ZodType, z.ZodType]>([
    ['fewer fields', z.object({ a: z.int(), b: z.int() }), z.object({ a: z.number() })],
    ['a default of the reader', z.int().optional(), z.int().default(0)],
    ['a default of the producer', z.int().default(0), z.int()],
    ['a coercion', z.iso.datetime(), z.coerce.date()],
    ['a coercion of plain text', z.string(), z.coerce.number()],
    ['a transform of plain text', z.string(), z.string().transform((text) => new URL(text))],
    ['dates on both sides', z.coerce.date(), z.coerce.date()],
    ['a refinement on both sides', z.string().refine((text) => text === 'x'), z.literal('x')],
    ['a producer that does not say', z.unknown(), z.object({ a: z.int() })],
  ])('is accepted with %s', async (_, written, read) => {
    expect(await faultsOf(written, read)).toEqual([]);
  });
});
