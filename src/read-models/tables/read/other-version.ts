// While a release rolls out, a process reads the rows of a version that it does not define: the one before its own until
// the swap, or the one after from then on.

import { DiascopeError } from '../../../common/errors.js';
import { type Dialect, quote } from '../../../db/dialect.js';
import { castTo } from '../../../db/row-shape.js';
import type { Generation } from '../../../runner/generations.js';
import { TENANT_COLUMN } from '../define/sql-names.js';
import type { Field } from '../fold/layout.js';
import { TablePlan } from '../fold/table-plan.js';
import { storedTable } from '../store/table-shape.js';
import { TableStorage } from '../store/table-storage.js';

export interface OtherVersion {
  /** A subquery for the generation's visible rows, with the columns of the reader's version. */
  readonly sql: string;
  /** A column that the generation lacks reads as null, and a rule that went by that could show rows that it should hide. */
  checkRuled(fields: readonly Field[]): void;
}

/** It throws if the generation's rows cannot be served with the columns of `plan`. */
export function otherVersion(dialect: Dialect, plan: TablePlan, generation: Generation): OtherVersion {
  const refuse = (reason: string): never => {
    const { name, version } = plan.table;
    const [code, advice] =
      generation.version > version
        ? ['DEFINITION_OUTDATED', 'Run the newer release.']
        : ['TABLE_NOT_READY', 'It can be read once `start()` or `diascope migrate` has rebuilt it.'];
    throw new DiascopeError(
      code,
      `Version ${version} of ${name} cannot be read from what the store has: ${reason}. ${advice}`,
    );
  };
  if (generation.version === 0) refuse('its restored backfilled events and purges are not yet applied');
  const storage = new TableStorage(new TablePlan(storedTable(generation)), generation.id);
  const { fields, key } = storage.plan.layout;
  const namesOf = (list: readonly Field[]): string => list.map(({ name }) => name).join(', ');
  if (namesOf(key) !== namesOf(plan.layout.key)) refuse(`version ${generation.version} has the key ${namesOf(key)}`);
  const columns = [...plan.layout.fields.values()].map(({ name, sqlName, type, scale, values, readsNull }) => {
    const stored = fields.get(name);
    if (!stored && readsNull) return `${castTo(dialect, 'null', type)} as ${quote(sqlName)}`;
    if (stored && values && !stored.values?.every((value) => values.includes(value)))
      return refuse(`version ${generation.version} allows other values in ${name}`);
    if (stored?.type === type && stored.scale === scale && (readsNull || !stored.readsNull)) return quote(sqlName);
    return refuse(`version ${generation.version} has ${stored ? 'another type for' : 'no column'} ${name}`);
  });
  if (dialect.rowId) columns.push(`${dialect.rowId} as ${dialect.rowId}`);
  const from = `from ${dialect.table(storage.rows.table)} where ${storage.visible.join(' and ') || 'true'}`;
  const lacking = [...plan.layout.fields.values()].filter(({ name }) => !fields.has(name));
  return {
    sql: `(select ${[TENANT_COLUMN, ...columns].join(', ')} ${from})`,
    checkRuled(ruled) {
      if (lacking.some((field) => ruled.includes(field)))
        refuse(`version ${generation.version} lacks a column that an access rule needs`);
    },
  };
}
