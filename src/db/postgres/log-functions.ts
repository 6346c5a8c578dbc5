import { findDocumentSql } from '../document-rows.js';
import { SCAN_BYTES, scanFields, tenantTypesSql } from '../log-store.js';
import { stampSql } from '../stamps.js';
import { notifySql } from './notifications.js';

// Functions keep their plans behind a pooler too. A plan made while the log was empty must still use the indexes.
const INDEXED_PLANS = 'set enable_seqscan = off set jit = off';
export const FIXED_PLANS = `${INDEXED_PLANS} set enable_bitmapscan = off set enable_incremental_sort = off
  set plan_cache_mode = force_generic_plan`;

const markAt = (sequence: string): string =>
  `coalesce((select time from diascope.diascope_events where sequence = ${sequence}), 0)`;
/** The position that the calling process has seen. Where the store does not have it, a function does nothing. */
const KNOWN = '_known_store text, _known_head bigint, _known_mark bigint';
/** Sets `head` and `_mark`, which is that of the known head. The two heads are mostly the same, and one lookup then does. */
const FIND_HEAD = `
  select e.sequence, e.time into head, _mark from diascope.diascope_events e order by e.sequence desc limit 1;
  head := coalesce(head, 0);
  _mark := coalesce(_mark, 0);
  if head <> _known_head then _mark := ${markAt('_known_head')}; end if;`;
const SELECTOR = 'tenant text, after bigint, types text[], tags text[], "tagHashes" bigint[]';

/** Comparing both columns at once keeps the planner off the index by type. */
export const typesOfTenant = (tenant: string): string =>
  tenantTypesSql(
    'diascope.diascope_events e',
    tenant,
    (type) => `(e.tenant, e.type) > (kinds.tenant, ${type}) and e.tenant <= kinds.tenant`,
  );

/** Sequences that match one selector, in no order, among which are the first `_limit` that do. */
const MATCH = `
create function diascope.diascope_match(
  _tenant text, _after bigint, _types text[], _tags text[], _hashes bigint[], _limit integer
) returns setof bigint language plpgsql stable as $$
declare
  _rarest bigint := _hashes[1];
  _near bigint[];
begin
  if cardinality(_hashes) > 1 then
    select h into _rarest from unnest(_hashes) h order by (
      select sequence from diascope.diascope_tags where hash = h and sequence > _after order by 1 limit 1 offset 63
    ) desc nulls first limit 1;
  end if;
  if _rarest is not null then
    return query
      select t.sequence from diascope.diascope_tags t, lateral (
        select tenant, type, tags from diascope.diascope_events where sequence = t.sequence offset 0
      ) e
      where t.hash = _rarest and t.sequence > _after and e.tenant = _tenant and e.tags is not null
        and (_types is null or e.type = any(_types))
        and not exists (select from unnest(_tags) tag where strpos(e.tags, tag) = 0)
      order by t.sequence limit _limit;
    return;
  end if;
  if _types is null then
    _types := array(${typesOfTenant('_tenant')});
  end if;
  -- A page for each of many types is mostly thrown away. Where the wanted events lie close, the log itself is cheaper.
  if cardinality(_types) > 4 and _limit > 100 then
    _near := array(
      select sequence from (
        select sequence, tenant, type from diascope.diascope_events
        where sequence > _after and sequence <= _after + cardinality(_types)::bigint * _limit / 4 and payload is not null
        order by sequence offset 0
      ) e where e.tenant = _tenant and e.type = any(_types) limit _limit);
    if cardinality(_near) = _limit then
      return query select unnest(_near);
      return;
    end if;
  end if;

  -- Comparing and ordering by all three columns leaves the planner no index but the one that has them.
  -- The type has one lower bound only: given another, the scan would start there, at the type's first event.
  return query
    select e.sequence from unnest(_types) kind, lateral (
      select sequence from diascope.diascope_events
      where tenant = any(array[_tenant]) and (type, sequence) > (kind, _after) and type <= kind
        and payload is not null
      order by tenant, type, sequence limit _limit
    ) e;
end $$`;

const CHANGES = `unnest(_doc_generations, _doc_tenants, _doc_types, _doc_ids, _doc_expected, _doc_versions, _doc_payloads)
  with ordinality c(generation, tenant, type, id, expected, version, payload, n)`;
const CHANGED_DOCUMENT = `diascope.diascope_documents d
  where d.generation = c.generation and d.tenant = c.tenant and d.type = c.type and d.id = c.id`;

const INSERT_EVENTS =
  'insert into diascope.diascope_events (sequence, time, occurred_at, tenant, type, id, tags, payload)';

const FINISH = `
  if current_setting('synchronous_commit') = 'off' then perform set_config('synchronous_commit', 'on', true); end if;
  -- Unlike PERFORM, a condition needs no plan to be started.
  if (${notifySql('log', '_origin')}) is null then end if;`;

/**
 * Every statement after the lock takes a new snapshot, and so sees all that the previous holder committed. The head is
 * read from the events, so the locked row is never rewritten and cannot bloat behind a long transaction.
 */
const COMMIT = `
create function diascope.diascope_commit(
  _store text, _rules bigint, _time bigint, _origin text,
  _tenants text[], _types text[], _ids text[], _occurred bigint[], _tags text[], _payloads text[],
  _tag_hashes bigint[], _tag_offsets bigint[], _unused_tenants text[], _unused_ids text[],
  _unmatched text, _unmatched_hashes bigint[], _unmatched_afters bigint[],
  _doc_generations bigint[], _doc_tenants text[], _doc_types text[], _doc_ids text[],
  _doc_expected text[], _doc_versions text[], _doc_payloads text[], _stamp bigint, ${KNOWN},
  out store_id text, out rules bigint, out head bigint, out id_taken boolean, out matched json, out conflicts json
) language plpgsql volatile ${FIXED_PLANS} as $$
declare
  _mark bigint;
begin
  select s.store_id, s.rules into store_id, rules from diascope.diascope_store s for update;
  ${FIND_HEAD}
  if store_id <> _known_store or _mark <> _known_mark then
    store_id := null;
    return;
  end if;
  id_taken := false;
  if _unused_ids is not null then
    id_taken := exists (
      select from unnest(_unused_tenants, _unused_ids) u(tenant, id), lateral (
        select from diascope.diascope_events e where e.tenant = u.tenant and e.id = u.id limit 1
      ) e
    );
  end if;
  if _unmatched is not null then
    -- Most conditions hold because nothing newer has their first tag, and then they need not even be parsed.
    select json_agg(s.n - 1) into matched
    from (select unnest(_unmatched_hashes) as hash, unnest(_unmatched_afters) as after,
      generate_series(1, cardinality(_unmatched_afters)) as n) s
    where s.hash is null
      or (select true from diascope.diascope_tags t where t.hash = s.hash and t.sequence > s.after limit 1);
  end if;
  if matched is not null then
    select json_agg(s.ordinality - 1) into matched
    from rows from (json_to_recordset(_unmatched::json) as (${SELECTOR})) with ordinality s
    where case when s.ordinality - 1 in (select value::bigint from json_array_elements_text(matched))
      then exists (select from diascope.diascope_match(s.tenant, s.after, s.types, s.tags, s."tagHashes", 1)) end;
  end if;
  if _doc_ids is not null then
    select json_agg(c.n - 1) into conflicts from ${CHANGES}
    where c.expected is distinct from (select d.version from ${CHANGED_DOCUMENT});
  end if;
  if store_id <> _store or rules <> _rules or id_taken or matched is not null or conflicts is not null then return; end if;

  if _doc_ids is not null then
    insert into diascope.diascope_documents (generation, tenant, type, id, version, payload)
    select c.generation, c.tenant, c.type, c.id, c.version, c.payload from ${CHANGES}
    where c.version is not null and c.version is distinct from c.expected
    on conflict (generation, tenant, type, id) do update set version = excluded.version, payload = excluded.payload;
    if array_position(_doc_versions, null) is not null then
      delete from diascope.diascope_documents where ctid = any(array(
        select (select d.ctid from ${CHANGED_DOCUMENT}) from ${CHANGES} where c.version is null and c.expected is not null
      ));
    end if;
  end if;
  if _stamp is not null then
    ${stampSql((name) => `diascope.${name}`, '_stamp').join(';\n')};
  end if;
  ${INSERT_EVENTS}
  -- A list of one stands for every event, and a list that ends early gives nulls.
  select sequence, _time, occurred, coalesce(tenant, _tenants[1]), coalesce(type, _types[1]), id,
    nullif(coalesce(tags, _tags[1]), ''), payload
  from (
    select head + generate_series(1, cardinality(_ids)) as sequence, unnest(_occurred) as occurred,
      unnest(_tenants) as tenant, unnest(_types) as type, unnest(_ids) as id, unnest(_tags) as tags, unnest(_payloads) as payload
  ) e;
  if _tag_hashes is not null then
    insert into diascope.diascope_tags (hash, sequence) select unnest(_tag_hashes), head + unnest(_tag_offsets);
  end if;
  ${FINISH}
end $$`;

/**
 * The commonest commit, one event with nothing else to check, without the cost of arrays. It gives the head that it
 * found, or else null, and then `diascope_commit` can say why.
 */
const COMMIT_ONE = `
create function diascope.diascope_commit_one(
  _store text, _rules bigint, _time bigint, _origin text,
  _tenant text, _type text, _id text, _occurred bigint, _tags text, _payload text, _tag_hashes bigint[], _check_id boolean,
  ${KNOWN}
) returns bigint language plpgsql volatile ${INDEXED_PLANS} as $$
declare
  head bigint;
  _mark bigint;
  _hash bigint;
begin
  perform from diascope.diascope_store where store_id = _store and rules = _rules for update;
  if not found then return null; end if;
  ${FIND_HEAD}
  if _store <> _known_store or _mark <> _known_mark then return null; end if;
  if _check_id then
    if exists (select from diascope.diascope_events where tenant = _tenant and id = _id) then return null; end if;
  end if;
  ${INSERT_EVENTS} values (head + 1, _time, _occurred, _tenant, _type, _id, _tags, _payload);
  foreach _hash in array _tag_hashes loop
    insert into diascope.diascope_tags (hash, sequence) values (_hash, head + 1);
  end loop;
  ${FINISH}
  return head;
end $$`;

const READ = `
create function diascope.diascope_read(_selectors json, _limit integer) returns setof diascope.diascope_events
language plpgsql stable ${FIXED_PLANS} as $$
begin
  return query
    select e.* from (
      select distinct m from json_to_recordset(_selectors) s(${SELECTOR}),
        diascope.diascope_match(s.tenant, s.after, s.types, s.tags, s."tagHashes", _limit) m
      order by m limit _limit
    ) page, lateral (select * from diascope.diascope_events where sequence = page.m offset 0) e;
end $$`;

const TYPE_UNLESS_SOLE = "case when cardinality(_types) = 1 then '' else type end";

/** One pass does while no event is over its share of the limit. */
function scanOf(events: string, tenant = 'tenant'): string {
  const joined = `string_agg(concat_ws(_separator, ${scanFields(tenant, TYPE_UNLESS_SOLE)}), _separator)`;
  return `
    select count(*), coalesce(sum(${SCAN_BYTES}), 0), max(${SCAN_BYTES}), ${joined} filter (where ${SCAN_BYTES} <= _share)
    into count, bytes, _largest, text from ${events};
    if _largest > _share then
      text := null;
      if bytes <= _max_bytes then select ${joined} into text from ${events}; end if;
    end if;`;
}

const IN_RANGE = 'diascope.diascope_events where sequence > _after and sequence <= _until and payload is not null';

const SCAN = `
create function diascope.diascope_scan(
  _types text[], _after bigint, _until bigint, _max_bytes bigint, _separator text, _tenant text, ${KNOWN},
  out store_id text, out head bigint, out mark bigint, out count bigint, out bytes bigint, out text text
) language plpgsql stable ${INDEXED_PLANS} set max_parallel_workers_per_gather = 0 as $$
declare
  _share bigint := _max_bytes / greatest(_until - _after, 1);
  _largest integer;
begin
  select s.store_id, coalesce(last.sequence, 0), coalesce(last.time, 0) into store_id, head, mark
  from diascope.diascope_store s
  left join (select sequence, time from diascope.diascope_events order by sequence desc limit 1) last on true
  where _known_store is null or (s.store_id = _known_store and ${markAt('_known_head')} = _known_mark);
  if not found then return; end if;
  if _types is null then ${scanOf(IN_RANGE)}
  elsif _tenant is null then ${scanOf(`${IN_RANGE} and type = any(_types)`)}
  else ${scanOf(`${IN_RANGE} and tenant = _tenant and type = any(_types)`, "''")}
  end if;
end $$`;

const FIND_DOCUMENT = `
create function diascope.diascope_find_document(text, text, text, text, text)
returns table (store_id text, version text, payload text, projector text, shape text, unread_types text)
language plpgsql stable ${FIXED_PLANS} as $$
begin
  return query ${findDocumentSql(
    (name) => `diascope.${name}`,
    (position) => `$${position}`,
  )};
end $$`;

export const LOG_FUNCTIONS: readonly string[] = [FIND_DOCUMENT, MATCH, COMMIT, COMMIT_ONE, READ, SCAN];
