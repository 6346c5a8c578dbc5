// The table that the peers and the hand-written loop fill.
export const CREATE_ITEMS = `create table items (
  tenant text, item text, version bigint, title text, status text, points integer, primary key (tenant, item))`;

const TYPES = { tenant: 'text', item: 'text', version: 'bigint', title: 'text', status: 'text', points: 'integer' };

export const KEEP_NEWEST = `on conflict (tenant, item) do update
  set version = excluded.version, title = excluded.title, status = excluded.status, points = excluded.points
  where items.version < excluded.version`;

export const UPSERT_SQLITE = `insert into items values (?, ?, ?, ?, ?, ?) ${KEEP_NEWEST}`;

export const valuesOf = (tenant, data) => [tenant, data.item, data.version, data.title, data.status, data.points];

/** Keeps an event in `newest` if it is the newest so far of its row. */
export function keepNewest(newest, tenant, data) {
  const key = `${tenant}\0${data.item}`;
  const rival = newest.get(key);
  if (rival !== undefined && rival.version >= data.version) return;
  data.tenant = tenant;
  newest.set(key, data);
}

const ROWS_PER_STATEMENT = { sqlite: 200, postgres: 20_000 };

const upsertOf = {
  sqlite: (rows) => ({
    text: `insert into items values ${rows.map(() => '(?, ?, ?, ?, ?, ?)')} ${KEEP_NEWEST}`,
    values: rows.flatMap((row) => valuesOf(row.tenant, row)),
  }),
  // Splitting one text for each column costs both ends less than arrays or JSON do. No value holds the separator.
  postgres: (rows) => ({
    text: `insert into items select * from unnest(${Object.values(TYPES).map((type, n) => `string_to_array($${n + 1}, chr(31))::${type}[]`)}) ${KEEP_NEWEST}`,
    values: Object.keys(TYPES).map((name) => rows.map((row) => row[name]).join('\x1f')),
  }),
};

/** The fastest write that we know: the rows in key order, many to a statement. */
export function* upserts(kind, newest) {
  const keys = [...newest.keys()].sort();
  for (let start = 0; start < keys.length; start += ROWS_PER_STATEMENT[kind])
    yield upsertOf[kind](keys.slice(start, start + ROWS_PER_STATEMENT[kind]).map((key) => newest.get(key)));
}

/** Diascope's keys sort by code point too, which is faster than a language's order. */
export const CREATE_ITEMS_POSTGRES = CREATE_ITEMS.replace(/(tenant|item) text/g, '$& collate "C"');
