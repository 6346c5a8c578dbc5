/** The SQLSTATE with which `diascope_expect` fails. */
export const UNEXPECTED = 'DS001';

/** Lets the server itself stop a pipeline, whose COMMIT may be on its way already. */
export const EXPECT = `
create function diascope.diascope_expect(_holds boolean) returns void language plpgsql volatile as $$
begin
  if _holds then return; end if;
  raise 'Another transaction has changed the store. Diascope tries again by itself.' using errcode = '${UNEXPECTED}';
end $$`;
