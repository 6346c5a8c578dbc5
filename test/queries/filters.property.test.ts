// Holds three things equal: a database, the evaluator in memory, and a model that reads filters as the manual describes them.

import fc from 'fast-check';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { engineOf } from '../../src/app.js';
import { belongsTo, column, defineEvent, defineTable, fullState, group, hasMany, tombstone } from '../../src/index.js';
import { matches } from '../../src/read-models/tables/query/filter.js';
import { parseQuery } from '../../src/read-models/tables/query/parse-query.js';
import { eachDatabase } from '../support/databases.js';
import { openApp } from '../tables/taskboard.js';

const TEXTS = [
  '',
  'a',
  'ab',
  'A',
  'a%',
  'a_\\',
  'é',
  '\ud7ff',
  '\ud7ffx',
  '\ue000',
  '\uffff',
  '😀',
  'a\u{10ffff}',
  'b',
];
/** Texts to search in and for, with the words that the manual says they have. */
const WORDS: Record<string, string[]> = {
  'Toner jam': ['toner', 'jam'],
  'TÓNERS, jammed!': ['toners', 'jammed'],
  ton: ['ton'],
  'a-jam': ['a', 'jam'],
  '"JAM" OR*': ['jam', 'or'],
  東京都: ['東京都', '京都', '都'],
  京都: ['京都', '都'],
  '?': [],
};
const SEARCHED = ['title', 'manager.about', 'about', 'led.title', 'reports.title'];
const ids = (prefix: string, count: number) => Array.from({ length: count }, (_, n) => `${prefix}${n}`);
const KINDS: Record<string, [any, unknown[]]> = {
  personId: [column.text(), ids('p', 24)],
  managerId: [column.text(), [...ids('p', 6), 'gone']],
  noteId: [column.text(), ids('n', 24)],
  day: [column.integer(), [1, 2, 3, 4]],
  slot: [column.text(), ['', 'am', 'pm']],
  text: [column.text(), TEXTS],
  title: [column.text(), Object.keys(WORDS)],
  about: [column.text(), Object.keys(WORDS)],
  price: [column.decimal(), ['-10', '-9.5', '0', '0.25', '9', '10']],
  big: [column.bigint(), [-(2n ** 63n), -1n, 9n, 10n, 2n ** 62n]],
  real: [column.real(), [-0.5, 0, 0.1, 1e21]],
  at: [column.timestamp(), [new Date(-1), new Date(0), new Date('2026-01-01')]],
  flag: [column.boolean(), [false, true]],
};

interface Model {
  table: any;
  key: string[];
  columns: string[];
  rows: any[];
  events: any[];
}
const models: Record<string, Model> = {};

function model(name: string, key: string[], others: string[], relations = {}, search?: string[]) {
  const columns = [...key, ...others];
  const indexes = Object.fromEntries(columns.map((each) => [each, z.int()]));
  const Saved = defineEvent(`${name}.saved.v1`, z.object(indexes));
  const Deleted = defineEvent(`${name}.deleted.v1`, z.object(indexes));
  const pick = (names: string[]) => (e: any) => Object.fromEntries(names.map((n) => [n, KINDS[n]![1][e[n]] ?? null]));
  const table = defineTable(name, {
    key: Object.fromEntries(key.map((each) => [each, KINDS[each]![0]])),
    groups: {
      all: group({
        version: 'log',
        owns: Object.fromEntries(others.map((each) => [each, KINDS[each]![0].nullable()])),
        on: [fullState(Saved, pick(others), { key: pick(key) }), tombstone(Deleted, { key: pick(key) })],
      } as any),
    },
    relations,
    search,
    indexes: name === 'employees' ? [['managerId'], ['day'], ['managerId', 'price'], ['day', 'price']] : [],
    access: ({ actor }: any) => actor.rules[name],
  } as any);
  const index = (each: string) => fc.nat(KINDS[each]![1].length - Number(key.includes(each)));
  const draw = (seed: number) =>
    fc.sample(fc.record(Object.fromEntries(columns.map((n) => [n, index(n)]))), { seed, numRuns: 40, unbiased: true });
  const rows = new Map<string, unknown>();
  const events = draw(name.length).map((data, n) => {
    const id = JSON.stringify(pick(key)(data));
    n % 7 === 6 ? rows.delete(id) : rows.set(id, pick(columns)(data));
    return n % 7 === 6 ? Deleted(data) : Saved(data);
  });
  models[name] = { table, key, columns, rows: [...rows.values()], events };
  return { table: table as any, strangers: draw(99).map((data) => Saved(data)) };
}

const notes = model('notes', ['noteId'], ['day', 'slot', 'text', 'flag']);
const shifts = model('shifts', ['day', 'slot'], ['managerId', 'price', 'title'], {
  notes: hasMany(notes.table, { by: ['day', 'slot'], orderBy: 'text' }),
});
const people = model(
  'employees',
  ['personId'],
  ['managerId', 'day', 'slot', 'text', 'price', 'big', 'real', 'at', 'flag', 'title', 'about'],
  {
    manager: belongsTo('self', { by: 'managerId' }),
    reports: hasMany('self', { by: 'managerId' }),
    shift: belongsTo(shifts.table, { by: ['day', 'slot'], relations: { notes: shifts.table.relations.notes } }),
    led: hasMany(shifts.table, { by: 'managerId' }),
  },
  SEARCHED,
);

const memos = model('memos', ['noteId', 'price'], ['title', 'about', 'flag'], {}, ['about', 'title']);

const relationsOf = (name: string): Record<string, any> => models[name]!.table.relations ?? {};
const targetOf = (name: string, relation: any): string => (relation.table === 'self' ? name : relation.table.name);

function whereOf(name: string, depth: number): fc.Arbitrary<any> {
  const tests = models[name]!.columns.map((each) => {
    const value = fc.constantFrom(...KINDS[each]![1]);
    const single = (operators: string[], operand: fc.Arbitrary<unknown>) =>
      fc.tuple(fc.constantFrom(...operators), operand).map(([operator, given]) => ({ [operator]: given }));
    const texts = single(['contains', 'startsWith'], value);
    return fc
      .oneof(
        fc.option(value),
        single(['ne', 'gt', 'gte', 'lt', 'lte'], value),
        single(['in', 'notIn'], fc.array(value, { maxLength: 4 })),
        single(['isNull'], fc.boolean()),
        ...(each === 'text' ? [texts, texts, texts, texts] : []),
      )
      .map((test) => ({ [each]: test }));
  });
  if (depth === 0) return fc.oneof(...tests);
  const inner = whereOf(name, depth - 1);
  const related = Object.entries(relationsOf(name)).map(([each, relation]) => {
    const filter = whereOf(targetOf(name, relation), depth - 1);
    return (
      relation.kind === 'hasMany'
        ? fc.tuple(fc.constantFrom('some', 'none', 'every'), fc.option(filter, { nil: {} }))
        : fc.tuple(fc.constantFrom('is', 'isNot'), fc.option(filter))
    ).map(([test, operand]) => ({ [each]: { [test]: operand } }));
  });
  return fc.oneof(
    fc.oneof(...tests),
    fc.array(inner, { maxLength: 2 }).map((AND) => ({ AND })),
    fc.array(inner, { maxLength: 3 }).map((OR) => ({ OR })),
    inner.map((NOT) => ({ NOT })),
    fc.tuple(inner, inner).map(([first, second]) => ({ ...first, ...second })),
    ...related,
  );
}

function order(name: string, a: any, b: any): number {
  if (a === null || b === null) return Number(b === null) - Number(a === null);
  if (typeof a === 'string' && name !== 'price') return Buffer.compare(Buffer.from(a), Buffer.from(b));
  return name === 'big' ? Number(a - b) : Number(a) - Number(b);
}

const byColumns = (names: string[]) => (a: any, b: any) => names.map((n) => order(n, a[n], b[n])).find(Boolean) ?? 0;

function readable(name: string, rules: any): any[] {
  const rule = rules?.[name] ?? true;
  return models[name]!.rows.filter((row) => (typeof rule === 'boolean' ? rule : holds(name, row, rule.where)));
}

function relatedTo(name: string, row: any, relation: any, visible: (name: string) => any[]): any[] {
  const target = targetOf(name, relation);
  const by: string[] = [relation.by].flat();
  const [own, theirs] = relation.kind === 'belongsTo' ? [by, models[target]!.key] : [models[name]!.key, by];
  return visible(target).filter((other) => own.every((each, n) => row[each] === other[theirs[n]!]));
}

function holds(name: string, row: any, where: any, visible = (each: string) => models[each]!.rows): boolean {
  return Object.entries<any>(where).every(([entry, test]) => {
    if (entry === 'AND') return test.every((each: any) => holds(name, row, each, visible));
    if (entry === 'OR') return test.some((each: any) => holds(name, row, each, visible));
    if (entry === 'NOT') return !holds(name, row, test, visible);
    if (test === null) return row[entry] === null;
    const [operator, operand] = test.constructor === Object ? Object.entries<any>(test)[0]! : ['eq', test];
    const relation = relationsOf(name)[entry];
    if (relation) {
      const others = relatedTo(name, row, relation, visible);
      if (operand === null) return (others.length === 0) === (operator === 'is');
      const count = others.filter((other) => holds(targetOf(name, relation), other, operand, visible)).length;
      return operator === 'every' ? count === others.length : count > 0 === (operator === 'some' || operator === 'is');
    }
    const value = row[entry];
    if (operator === 'isNull') return (value === null) === operand;
    if (value === null) return false;
    if (operator === 'contains') return value.includes(operand);
    if (operator === 'startsWith') return value.startsWith(operand);
    if (Array.isArray(operand)) return operand.some((each) => order(entry, value, each) === 0) === (operator === 'in');
    const sign = order(entry, value, operand);
    return { eq: sign === 0, ne: sign !== 0, gt: sign > 0, gte: sign >= 0, lt: sign < 0, lte: sign <= 0 }[operator];
  });
}

function withRelations(name: string, row: any, relations: [string, any][], visible: (name: string) => any[]): any {
  const included = relations.map(([each, relation]) => {
    const target = targetOf(name, relation);
    const rows = relatedTo(name, row, relation, visible)
      .sort(byColumns([relation.orderBy ?? [], models[target]!.key].flat()))
      .map((other) => withRelations(target, other, Object.entries(relation.relations), visible));
    return [each, relation.kind === 'hasMany' ? rows : (rows[0] ?? null)];
  });
  return { ...row, ...Object.fromEntries(included) };
}

const ruleOf = (name: string) =>
  fc.oneof(
    fc.constantFrom(true, true, true, false),
    whereOf(name, 2).map((where) => ({ where })),
  );
const parts = {
  where: whereOf('employees', 3),
  rules: fc.option(fc.record({ employees: ruleOf('employees'), shifts: ruleOf('shifts'), notes: ruleOf('notes') }), {
    freq: 3,
  }),
  sorted: fc.constantFrom(...models.employees!.columns),
  facet: fc.constantFrom(...models.employees!.columns),
  include: fc.subarray(Object.keys(relationsOf('employees'))),
  limit: fc.integer({ min: 4, max: 30 }),
  isDescending: fc.constant(false),
};
const indexedPart = fc
  .tuple(fc.constantFrom('managerId', 'day'), fc.nat(3), fc.option(whereOf('employees', 1), { freq: 2, nil: {} }))
  .map(([name, n, more]) => ({ AND: [{ [name]: KINDS[name]![1][n] }, more] }));
const cases = {
  'any filter': fc.record(parts),
  // These have statements of their own: an OR whose parts have indexes, and a relation in the key's order.
  'filters that indexes serve': fc.record({
    ...parts,
    where: fc.oneof(
      fc.array(indexedPart, { minLength: 2, maxLength: 4 }).map((OR) => ({ OR })),
      whereOf('employees', 1).map((is) => ({ manager: { is } })),
    ),
    sorted: fc.constantFrom('personId', 'personId', 'price'),
    limit: fc.integer({ min: 1, max: 5 }),
    isDescending: fc.boolean(),
  }),
};

const searchOf = (name: string) =>
  fc.tuple(
    fc.constant(name),
    fc.record({
      texts: fc.array(fc.constantFrom(...Object.keys(WORDS)), { minLength: 1, maxLength: 2 }),
      where: fc.constantFrom({}, {}, { flag: true }),
      rules: fc.option(fc.record(Object.fromEntries(Object.keys(models).map((each) => [each, ruleOf(each)]))), {
        freq: 3,
      }),
      hidden: fc.subarray(['title', 'about', 'managerId'], { maxLength: 2 }),
      limit: fc.integer({ min: 3, max: 30 }),
    }),
  );
const searches = fc.oneof(searchOf('employees'), searchOf('memos'));

eachDatabase('a random query', (database) => {
  async function setUp() {
    const all = [notes, shifts, people, memos];
    const app = await openApp(database, { tables: all.map(({ table }) => table) });
    const acme = app.tenant('acme');
    await acme.append(Object.values(models).flatMap(({ events }) => events));
    await app.tenant('other').append(all.flatMap(({ strangers }) => strangers));
    await app.catchUp();
    const { tables, timeLimit, logger } = engineOf(app);
    const stored = new Map(
      [...tables.readers.tables].map(([name, { columns }]) => [
        name,
        models[name]!.rows.map((row) => {
          const values: any[] = ['acme'];
          for (const field of columns.fields.values()) values[field.slot] = field.accept(row[field.name]);
          return values;
        }),
      ]),
    );
    const related = ({ target, own, theirs }: any, row: any[]) =>
      stored
        .get(target.name)!
        .filter((other) => own.every(({ slot }: any, n: number) => row[slot] === other[theirs[n].slot]));
    return { acme, tables, timeLimit, logger, stored, related };
  }

  it('gives what the model and the evaluator do, under random access rules', () =>
    check(cases['any filter'], 400, 150));
  it('does so where indexes serve its filter', () => check(cases['filters that indexes serve'], 150, 60));

  async function check(arbitrary: fc.Arbitrary<any>, numRuns: number, leastPartial: number) {
    const { acme, tables, timeLimit, logger, stored, related } = await setUp();
    let partial = 0;

    await fc.assert(
      fc.asyncProperty(arbitrary, async ({ where, rules, sorted, facet, include, limit, isDescending }) => {
        const orderBy = isDescending ? { [sorted]: 'desc' } : sorted;
        const shown = Object.fromEntries(Object.keys(models).map((name) => [name, readable(name, rules)]));
        const visible = (name: string) => shown[name]!;
        const wanted = visible('employees').filter((row) => holds('employees', row, where, visible));
        if (wanted.length > 0 && wanted.length < visible('employees').length) partial++;
        const actor = rules && { id: 'u1', type: 'user', rules };

        const context = actor ? { actor, tenantId: 'acme', timeLimit, logger } : undefined;
        const { filter, ordering } = await parseQuery(
          tables.readers.tables.get('employees')!,
          { where, orderBy },
          context,
        );
        wanted.sort(byColumns([sorted, 'personId']));
        if (isDescending) wanted.reverse();
        const evaluated = stored.get('employees')!.filter((row) => matches(filter, row, related));
        expect(evaluated.sort(ordering.comparator()).map((row) => row[1])).toEqual(wanted.map((row) => row.personId));

        const counts = [null, ...KINDS[facet]![1]]
          .map((value) => ({ value, count: wanted.filter((row) => order(facet, row[facet], value) === 0).length }))
          .filter(({ count }) => count > 0)
          .sort((a, b) => b.count - a.count || order(facet, a.value, b.value));
        const reader: any = (actor ? acme.as(actor) : acme).table(people.table);
        const rows = [];
        let cursor: string | undefined;
        do {
          const page = await reader.query({
            where,
            orderBy,
            include,
            limit,
            cursor,
            total: true,
            facets: [facet],
          });
          expect([page.total, page.facets]).toEqual([wanted.length, { [facet]: counts }]);
          rows.push(...page.rows);
          cursor = page.nextCursor;
        } while (cursor);
        const relations = include.map((name: string): [string, any] => [name, relationsOf('employees')[name]]);
        expect(rows).toEqual(wanted.map((row) => withRelations('employees', row, relations, visible)));
      }),
      { seed: 17, numRuns },
    );
    // Filters that match everything or nothing would prove little.
    expect(partial).toBeGreaterThan(leastPartial);
  }

  it('searches and ranks as the model and the evaluator do, under random access rules', async () => {
    const { acme, tables, timeLimit, logger, stored, related } = await setUp();
    let reordered = 0;

    await fc.assert(
      fc.asyncProperty(searches, async ([name, { texts, where, rules, hidden, limit }]) => {
        const { table, key } = models[name]!;
        const shown = Object.fromEntries(Object.keys(models).map((each) => [each, readable(each, rules)]));
        const visible = (each: string) => shown[each]!;
        const hides = (each: string) => (rules ? hidden.filter((one) => models[each]!.columns.includes(one)) : []);
        const words = [...new Set(texts.flatMap((text) => (/[京都]/.test(text) ? [text] : WORDS[text]!)))];
        const sources = (table.search as string[]).flatMap((path) => {
          const [column, via] = path.split('.').reverse() as [string, string?];
          const relation = via && relationsOf(name)[via];
          if ([column, relation?.by].some((each) => hides(name).includes(each))) return [];
          const rowsOf = (row: any) => (relation ? relatedTo(name, row, relation, visible) : [row]);
          return [(row: any) => rowsOf(row).flatMap((each) => WORDS[each[column]] ?? [])];
        });
        const scoreOf = (row: any, word: string) => {
          const at = sources.findIndex((source) => source(row).some((each) => each.startsWith(word)));
          return at < 0 ? Number.NaN : 2 * at + Number(!sources[at]!(row).includes(word));
        };
        const rankOf = (row: any) => words.reduce((sum, word) => sum + scoreOf(row, word), 0);
        const byKey = visible(name)
          .filter((row) => rankOf(row) >= 0 && holds(name, row, where))
          .sort(byColumns(key));
        const wanted = byKey.toSorted((a, b) => rankOf(a) - rankOf(b));
        if (wanted.some((row, n) => row !== byKey[n])) reordered++;

        const bound = (each: string, rule: any = rules?.[each as 'notes']) =>
          rule && { ...(rule !== true && rule), hide: hides(each) };
        const all = Object.fromEntries(Object.keys(models).map((each) => [each, bound(each)]));
        const actor = rules && { id: 'u1', type: 'user', rules: all };
        const options = { search: texts.join(' '), where, limit, total: true };
        const context = actor ? { actor, tenantId: 'acme', timeLimit, logger } : undefined;
        const { filter } = await parseQuery(tables.readers.tables.get(name)!, options, context);
        const evaluated = models[name]!.rows.filter((_, n) => matches(filter, stored.get(name)![n]!, related));
        expect(evaluated.sort(byColumns(key))).toEqual(byKey);

        const reader: any = (actor ? acme.as(actor) : acme).table(table);
        const rows = [];
        let cursor: string | undefined;
        do {
          const page = await reader.query({ ...options, cursor });
          expect(page.total).toBe(wanted.length);
          rows.push(...page.rows);
          cursor = page.nextCursor;
        } while (cursor);
        const present = (row: any) => Object.fromEntries(Object.entries(row).filter(([n]) => !hides(name).includes(n)));
        expect(rows).toEqual(wanted.map(present));
      }),
      { seed: 17, numRuns: 280 },
    );
    expect(reordered).toBeGreaterThan(50);
  });
});
