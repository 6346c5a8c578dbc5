// What a transaction leaves to the server, since it does not wait for the answers to its writes.

/** The SQLSTATE with which `diascope_expect` fails. */
export const UNEXPECTED = 'DS001';

/** Lets the server itself stop a pipeline, whose COMMIT may be on its way already. */
const EXPECT = `
create function diascope.diascope_expect(_holds boolean) returns void language plpgsql volatile as $$
begin
  if _holds then return; end if;
  raise 'Another transaction has changed the store. Diascope tries again by itself.' using errcode = '${UNEXPECTED}';
end $$`;

/** An upsert takes twice as long as an insert, even where it meets no row. So this one begins as an insert. */
const TRY_INSERT = `
create function diascope.diascope_try_insert(_rows anyarray, _table text, _on_conflict text) returns void
language plpgsql volatile as $$
declare
  _insert text := 'insert into ' || _table || ' select * from unnest($1) ';
begin
  execute _insert using _rows;
exception when unique_violation then
  execute _insert || _on_conflict using _rows;
end $$`;

export const TRANSACTION_FUNCTIONS: readonly string[] = [EXPECT, TRY_INSERT];
