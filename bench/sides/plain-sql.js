// The table that the peers and the hand-written loop fill.
export const CREATE_ITEMS = `create table items (
  tenant text, item text, version bigint, title text, status text, points integer, primary key (tenant, item))`;

export const KEEP_NEWEST = `on conflict (tenant, item) do update
  set version = excluded.version, title = excluded.title, status = excluded.status, points = excluded.points
  where items.version < excluded.version`;

export const UPSERT_SQLITE = `insert into items values (?, ?, ?, ?, ?, ?) ${KEEP_NEWEST}`;
/** A named statement, which the server plans once. */
export const UPSERT_POSTGRES = {
  name: 'upsert',
  text: `insert into items values ($1, $2, $3, $4, $5, $6) ${KEEP_NEWEST}`,
};

export const valuesOf = (tenant, data) => [tenant, data.item, data.version, data.title, data.status, data.points];
