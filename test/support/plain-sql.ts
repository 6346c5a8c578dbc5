import Sqlite from 'better-sqlite3';
import pg from 'pg';

/** Runs one statement as an application would, on a connection of its own, with the store's tables in reach by their bare names. */
export async function plainSql(target: string, sql: string): Promise<any[]> {
  if (!target.startsWith('postgres')) {
    const db = new Sqlite(target);
    try {
      const statement = db.prepare(sql);
      if (statement.reader) return statement.all();
      statement.run();
      return [];
    } finally {
      db.close();
    }
  }
  const client = new pg.Client({ connectionString: target, options: '-c search_path=diascope,public' });
  await client.connect();
  try {
    return (await client.query(sql)).rows;
  } finally {
    await client.end();
  }
}
