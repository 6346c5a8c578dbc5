// What one would write for this one table: it validates nothing, keeps no checkpoint and knows no other event.
import Database from 'better-sqlite3';
import pg from 'pg';
import { seconds } from '../harness/timing.js';
import { CREATE_ITEMS, KEEP_NEWEST, UPSERT_SQLITE, valuesOf } from './plain-sql.js';
import { checkRows, writesOf } from './workload.js';

const PAGE = 20_000;

function newestOfEachKey(page) {
  const newest = new Map();
  for (const [, tenant, payload] of page) {
    const data = JSON.parse(payload);
    const key = `${tenant}\0${data.item}`;
    const rival = newest.get(key);
    if (rival !== undefined && rival.version >= data.version) continue;
    data.tenant = tenant;
    newest.set(key, data);
  }
  return [...newest.values()];
}

export function openSqlite(path) {
  const db = new Database(path);
  for (const setting of ['journal_mode = wal', 'synchronous = full', 'cache_size = -64000']) db.pragma(setting);
  return db;
}

const sqlite = {
  fill(database, workload) {
    const db = openSqlite(database);
    db.exec(
      `create table log (sequence integer primary key, tenant text, payload text); ${CREATE_ITEMS} without rowid`,
    );
    const append = db.prepare('insert into log (tenant, payload) values (?, ?)');
    db.transaction(() => {
      for (const { tenant, list } of writesOf(workload))
        for (const data of list) append.run(tenant, JSON.stringify(data));
    })();
    db.close();
  },

  async catchUp(database, workload) {
    const db = openSqlite(database);
    const pageAfter = db.prepare(`select * from log where sequence > ? order by sequence limit ${PAGE}`).raw();
    const upsert = db.prepare(UPSERT_SQLITE);
    const write = db.transaction((rows) => {
      for (const row of rows) upsert.run(valuesOf(row.tenant, row));
    });
    const time = await seconds(() => {
      let page = pageAfter.all(0);
      while (page.length > 0) {
        write(newestOfEachKey(page));
        page = pageAfter.all(page.at(-1)[0]);
      }
    });
    checkRows(db.prepare('select * from items').all(), workload);
    db.close();
    return time;
  },
};

const postgres = {
  async fill(database, workload) {
    const pool = new pg.Pool({ connectionString: database });
    await pool.query(`create table log (sequence serial primary key, tenant text, payload text); ${CREATE_ITEMS}`);
    for (const { tenant, list } of writesOf(workload)) {
      const payloads = list.map((data) => JSON.stringify(data));
      await pool.query('insert into log (tenant, payload) select $1, unnest($2::text[])', [tenant, payloads]);
    }
    await pool.end();
  },

  async catchUp(database, workload) {
    const pool = new pg.Pool({ connectionString: database });
    await pool.query('select 1');
    const text = `select * from log where sequence > $1 order by sequence limit ${PAGE}`;
    const pageAfter = async (sequence) => (await pool.query({ text, values: [sequence], rowMode: 'array' })).rows;
    const upsert = `insert into items select * from json_populate_recordset(null::items, $1) ${KEEP_NEWEST}`;
    const time = await seconds(async () => {
      let page = await pageAfter(0);
      let lastWrite;
      while (page.length > 0) {
        const nextPage = pageAfter(page.at(-1)[0]);
        const rows = JSON.stringify(newestOfEachKey(page));
        await lastWrite;
        lastWrite = pool.query(upsert, [rows]);
        page = await nextPage;
      }
      await lastWrite;
    });
    checkRows((await pool.query('select * from items')).rows, workload);
    await pool.end();
    return time;
  },
};

export const projecting = { sqlite, postgres };
