import { expectTypeOf } from 'vitest';
import {
  column,
  defineRollup,
  defineTable,
  each,
  fullState,
  type Group,
  group,
  type RowOf,
  type Rule,
  type Tenant,
} from '../../src/index.js';
import { type lines, OrderSaved, revenue } from '../rollups/shop.js';
import { board } from '../tables/taskboard.js';

declare const tenant: Tenant;

expectTypeOf<RowOf<typeof lines>>().toEqualTypeOf<{
  orderId: string;
  lineId: string;
  customerId: string;
  sku: string;
  price: string;
  shipped: number;
  category: string | null;
}>();

const key = { orderId: column.text(), lineId: column.text() };
const owns = { sku: column.text() };
const version = 'version';

// @ts-expect-error An item lacks an owned column.
group({ version, owns, on: [each(OrderSaved, () => [{ lineId: 'a' }])] });
group({
  version,
  owns,
  // @ts-expect-error A set cannot share its group with a full state.
  on: [each(OrderSaved, () => [{ lineId: 'a', sku: 's' }]), fullState(OrderSaved, () => ({ sku: 's' }))],
});

const setOf = <Item extends { sku: string }>(_item: Item) =>
  null as unknown as Group<typeof owns, [Rule<'each', { orderId: string }, Item, undefined>], Record<never, never>>;
defineTable('a', { key, groups: { order: setOf({ lineId: 'a', sku: 's' }) } });
// @ts-expect-error Nothing gives lineId.
defineTable('a', { key, groups: { order: setOf({ sku: 's' }) } });
// @ts-expect-error The item's key has the wrong type.
defineTable('a', { key, groups: { order: setOf({ lineId: 1, sku: 's' }) } });
// @ts-expect-error An item has a column that nobody owns.
defineTable('a', { key, groups: { order: setOf({ lineId: 'a', sku: 's', extra: 1 }) } });
// @ts-expect-error The parent's column comes from the event.
defineTable('a', { key, groups: { order: setOf({ orderId: 'o', lineId: 'a', sku: 's' }) } });

expectTypeOf(await tenant.table(revenue).get({ customerId: 'c1', category: 'art' })).toEqualTypeOf<
  { customerId: string; category: string; lines: number; total: string; shipped: bigint } | undefined
>();
tenant.table(revenue).query({ where: { total: { gte: '10' } }, orderBy: { total: 'desc' } });
// @ts-expect-error The rollup has no such column.
tenant.table(revenue).query({ where: { price: '1' } });

const load = { from: board, key: { project: column.text() }, sums: { tasks: column.integer() } };
defineRollup('a', { ...load, row: (task) => (task.comments > 0 ? { project: task.projectId, tasks: 1 } : undefined) });
// @ts-expect-error The table has no such column.
defineRollup('a', { ...load, row: (task) => ({ project: task.project, tasks: 1 }) });
// @ts-expect-error A key cannot be null.
defineRollup('a', { ...load, row: (task) => ({ project: task.projectName, tasks: 1 }) });
// @ts-expect-error A sum is left out.
defineRollup('a', { ...load, row: (task) => ({ project: task.projectId }) });
// @ts-expect-error A column is not declared.
defineRollup('a', { ...load, row: (task) => ({ project: task.projectId, tasks: 1, extra: 1 }) });
// @ts-expect-error A sum must be exact.
defineRollup('a', { ...load, sums: { tasks: column.real() }, row: () => ({ project: 'p', tasks: 1 }) });

// @ts-expect-error An erasure needs a selector.
tenant.erase({});
// @ts-expect-error And only one.
tenant.erase({ all: true, identifiers: { person: 'ann' } });
