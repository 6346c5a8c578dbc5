import { FIXED_PLANS } from './log-functions.js';

const CURSORS = 'diascope.diascope_effect_cursors where name = _name';
const NEW_EVENTS = `diascope.diascope_effect_cursors c, lateral (
    select sequence, tenant, id, octet_length(payload) as size from diascope.diascope_events
    where type = c.type and sequence > c.position and payload is not null order by type, sequence limit _room + 1
  ) e where c.name = _name and c.type = any(_types)`;

/**
 * The commonest claim in one round trip: an effect without an order has room for all of its new events. In any other
 * case it claims nothing, and leaves the work to `outbound/effects/claim.ts`. Each statement after the lock must take a
 * new snapshot, so that it sees what an erasure or another worker has just committed.
 */
export const CLAIM_NEW_EVENTS = `
create function diascope.diascope_claim_new_events(
  _name text, _types text[], _room bigint, _bytes bigint, _claim text, _lease_ms bigint
) returns setof diascope.diascope_events language plpgsql volatile ${FIXED_PLANS} as $$
declare
  _sequences bigint[];
  _event diascope.diascope_events;
  _sequence bigint;
begin
  if current_setting('transaction_isolation') <> 'read committed' or not exists (select from ${NEW_EVENTS}) then return; end if;
  -- It waits for no lock, since only a transaction is watched for a holder that has frozen.
  if (select count(*) from (select from ${CURSORS} for update skip locked) locked) < (select count(*) from ${CURSORS}) then return; end if;
  select array_agg(e.sequence order by e.sequence) into _sequences from ${NEW_EVENTS}
  having count(*) <= _room and sum(e.size) <= _bytes
    and count((select 1 from diascope.diascope_effect_skips s where s.name = _name and s.tenant = e.tenant and s.id = e.id)) = 0
    and not exists (select from diascope.diascope_paused_jobs where name = _name)
    and not exists (select from diascope.diascope_effect_backlogs where name = _name);
  if _sequences is null then return; end if;
  foreach _sequence in array _sequences loop
    select * into _event from diascope.diascope_events where sequence = _sequence;
    insert into diascope.diascope_effect_queue (name, sequence, tenant, type, size, due_at, claim, attempts, outages)
    values (_name, _event.sequence, _event.tenant, _event.type, octet_length(_event.payload),
      (extract(epoch from clock_timestamp()) * 1000)::bigint + _lease_ms, _claim, 0, 0)
    on conflict do nothing;
    if found then return next _event; end if;
  end loop;
  update diascope.diascope_effect_cursors set position = _sequence
  where name = _name and type = any(_types) and position < _sequence;
end $$`;
