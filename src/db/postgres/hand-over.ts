import type { Transaction } from '../database.js';
import { dialect, SCHEMA } from './dialect.js';
import { VIEW_POLICY } from './row-security.js';

const GRANTS = `
  select attname, format('grant %s %s on %s to %s %s', privilege_type, '(' || quote_ident(attname) || ')', $2::text,
    case grantee when 0 then 'public' else grantee::regrole::text end, case when is_grantable then 'with grant option' end)
  from (
    select null::name as attname, relacl as acl from pg_class where oid = $1::regclass
    union all select attname, attacl from pg_attribute where attrelid = $1::regclass and not attisdropped
  ) granted, aclexplode(acl)`;

const COLUMNS = 'select attname from pg_attribute where attrelid = $1::regclass and attnum > 0';

/** The engine's own indexes have names that start with diascope_, and are made with each table. */
const ADDITIONS = `
  select format('alter table %s %s row level security', $2::text, action)
  from pg_class, lateral (values ('enable', relrowsecurity), ('force', relforcerowsecurity)) flags(action, is_set)
  where oid = $1::regclass and is_set
  union all
  select format('drop policy if exists %1$I on %2$s; create policy %1$I on %2$s as %3$s for %4$s to %5$s %6$s %7$s',
    policyname, $2::text, permissive, cmd, (select string_agg(quote_ident(role), ', ') from unnest(roles) role),
    'using (' || replace(qual, tablename || '.', $3 || '.') || ')',
    'with check (' || replace(with_check, tablename || '.', $3 || '.') || ')')
  from pg_policies where policyname <> '${VIEW_POLICY}'
    and (schemaname, tablename) = (select '${SCHEMA}', relname from pg_class where oid = $1::regclass)
  union all
  select format('alter index %s rename to %I; %s', indexrelid::regclass, 'diascope_old_' || indexrelid,
    regexp_replace(pg_get_indexdef(indexrelid), ' ON \\S+ USING ', ' ON ' || $2::text || ' USING '))
  from pg_index join pg_class on oid = indexrelid where indrelid = $1::regclass and relname not like 'diascope\\_%'`;

export async function handOver(tx: Transaction, from: string, to: string): Promise<void> {
  const [source, target] = [dialect.table(from), dialect.table(to)];
  const columns = (await tx.rows(COLUMNS, [target])).flat() as string[];
  const additions = (await tx.rows(ADDITIONS, [source, target, to])).flat() as string[];
  await tx.script([...(await grantStatements(tx, source, target, columns)), ...additions]);
}

/** The statements that grant on `to` what is granted on `from`, but for columns that it does not have. */
export async function grantStatements(
  tx: Transaction,
  from: string,
  to: string,
  columns?: readonly string[],
): Promise<string[]> {
  const grants = (await tx.rows(GRANTS, [from, to])) as [column: string | null, statement: string][];
  return grants.filter(([column]) => column === null || (columns?.includes(column) ?? true)).map(([, sql]) => sql);
}
