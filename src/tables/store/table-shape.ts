import canonicalize from 'canonicalize';
import type { Columns } from '../define/column.js';
import type { Table } from '../define/define-table.js';
import type { Group, Lookup } from '../define/group.js';

/** All that a table declares, as canonical JSON. The order of its columns, rules and indexes is left out: no row depends on it. */
export function describeTable({ key, groups, indexes, times, sqlName, deletedColumn }: Table): string {
  return canonicalize({
    key: Object.entries(describeColumns(key)),
    anchor: Object.keys(groups)[0],
    groups: Object.fromEntries(Object.entries(groups).map(([name, each]) => [name, describeGroup(each)])),
    indexes: indexes.toSorted(),
    times,
    sqlName,
    deletedColumn,
  }) as string;
}

export function storedSqlName(shape: string): string {
  return JSON.parse(shape).sqlName;
}

export function describeColumns(columns: Columns): Record<string, object> {
  return Object.fromEntries(
    Object.entries(columns).map(([name, { type, isNullable, scale }]) => [name, { type, isNullable, scale }]),
  );
}

function describeGroup(group: Group | Lookup): object {
  return {
    ...group,
    owns: describeColumns(group.owns),
    insertOnly: group.kind === 'group' ? describeColumns(group.insertOnly) : undefined,
    on: group.on.flatMap(({ kind, event }) => event.storedTypes.map((type) => `${kind} ${type}`)).sort(),
  };
}
