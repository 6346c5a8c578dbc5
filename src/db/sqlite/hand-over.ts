import type { Transaction } from '../database.js';
import { quote } from '../dialect.js';

const INDEXES = `select name, sql from sqlite_schema
  where type = 'index' and tbl_name = ? collate nocase and sql is not null and name not glob 'diascope_*'`;

export async function handOver(tx: Transaction, from: string, to: string): Promise<void> {
  const table = new RegExp(`(\\son\\s*\\W?)${from}\\b`, 'i');
  for (const [name, sql] of (await tx.rows(INDEXES, [from])) as [string, string][])
    await tx.script([`drop index ${quote(name)}`, sql.replace(table, `$1${to}`)]);
}
