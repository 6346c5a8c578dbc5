import type { Transaction } from '../../db/database.js';

/**
 * Deletes the parked items of a tenant that mention every one of `values` as a whole JSON string, or all of its items
 * when there are none. Items whose tenant could not be read go too if they mention the tenant's values, or else the
 * tenant itself. A parked item may be malformed, so its text is all that there is to go by.
 */
export async function eraseParked(tx: Transaction, tenant: string, values: readonly string[]): Promise<number> {
  let erased = 0;
  const parked = tx.sql.selectFrom('diascope_parked').select(['name', 'id', 'tenant', 'item']);
  for (let last = { name: '', id: '' }; ; ) {
    const { name, id } = last;
    const page = await tx.all(
      parked
        .where('tenant', 'in', [tenant, ''])
        .where((row) => row(row.refTuple('name', 'id'), '>', row.tuple(name, id)))
        .orderBy('name')
        .orderBy('id')
        .limit(64),
    );
    if (page.length === 0) return erased;
    for (const row of page) {
      last = row;
      const wanted = values.length === 0 && row.tenant === '' ? [tenant] : values;
      if (!wanted.every((value) => mentions(JSON.parse(row.item), value))) continue;
      erased += await tx.run(
        tx.sql.deleteFrom('diascope_parked').where('name', '=', row.name).where('id', '=', row.id),
      );
    }
  }
}

function mentions(item: unknown, value: string): boolean {
  if (typeof item === 'string') return item === value || item.includes(JSON.stringify(value));
  return typeof item === 'object' && item !== null && Object.values(item).some((part) => mentions(part, value));
}
