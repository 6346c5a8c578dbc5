/**
 * An append takes its position as its transaction commits, while that still holds every row lock. So transactions that
 * shared a lock are in the order in which they held it, even if they appended before they took it.
 *
 * Commits that notify wait for one another, so only one at a time does. The others commit while the relay is awake.
 */
const PLACE = `
create function diascope.diascope_outbox_place() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
begin
  update diascope.diascope_outbox set position = nextval('diascope.diascope_outbox_position') where id = new.id;
  if pg_try_advisory_xact_lock(hashtextextended('diascope outbox', 0)) then perform pg_notify('diascope', 'outbox'); end if;
  return null;
end $$`;

export const OUTBOX_ORDER: readonly string[] = [
  'create sequence diascope.diascope_outbox_position owned by diascope.diascope_outbox.position',
  PLACE,
  'revoke all on function diascope.diascope_outbox_place from public',
  `create constraint trigger diascope_outbox_place after insert on diascope.diascope_outbox
    deferrable initially deferred for each row when (new.position is null)
    execute function diascope.diascope_outbox_place()`,
  // A session that replays changes would otherwise store rows that never get a position.
  'alter table diascope.diascope_outbox enable always trigger diascope_outbox_place',
];
