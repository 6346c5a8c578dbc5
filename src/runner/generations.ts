import { unknownName } from '../common/errors.js';
import type { Executor } from '../db/database.js';
import { type StoreTables, storeShape } from '../db/store-tables.js';
import { pausedSql } from './paused.js';

/** One build of a read model, with storage, checkpoints and dead letters of its own. */
export type Generation = Readonly<StoreTables['diascope_generations']>;

const COLUMNS = storeShape('diascope_generations').columns.flatMap(({ name }) =>
  name === 'paused' ? [] : (name as keyof Generation),
);

async function selectGenerations(db: Executor, where: string, parameters: unknown[] = []): Promise<Generation[]> {
  const { dialect } = db;
  const rows = await db.rows(
    `select ${COLUMNS.map((name) => `g.${name}`)}, ${pausedSql(dialect)}
     from ${dialect.table('diascope_generations')} g where ${where} order by g.id`,
    parameters,
  );
  const names = [...COLUMNS, 'paused'];
  return rows.map((row) => Object.fromEntries(names.map((name, index) => [name, row[index]])) as Generation);
}

/** The live and building generations of every read model in the store. */
export function generationsInUse(db: Executor): Promise<Generation[]> {
  return selectGenerations(db, "g.state <> 'retired'");
}

/** Whether the store has lost one of the generations that were in use `before`. It retires them, and deletes none. */
export async function hasLostGeneration(
  db: Executor,
  before: readonly Generation[],
  now: readonly Generation[],
): Promise<boolean> {
  const isAmong = (all: readonly Pick<Generation, 'id' | 'created_at'>[], { id, created_at }: Generation): boolean =>
    all.some((each) => each.id === id && each.created_at === created_at);
  const gone = before.filter((generation) => !isAmong(now, generation));
  if (gone.length === 0) return false;
  const ids = gone.map(({ id }) => id);
  const stored = await db.all(
    db.sql.selectFrom('diascope_generations').select(['id', 'created_at']).where('id', 'in', ids),
  );
  return gone.some((generation) => !isAmong(stored, generation));
}

/** The live and building generations of one read model. */
export async function generationsOf(db: Executor, name: string): Promise<Generation[]> {
  return (await generationsInUse(db)).filter((generation) => generation.name === name);
}

/** As {@link generationsOf}, for a name that the store must have, though this process need not define it. */
export async function generationsNamed(db: Executor, name: string): Promise<Generation[]> {
  const all = await generationsInUse(db);
  const named = all.filter((generation) => generation.name === name);
  if (named.length > 0) return named;
  const known = all.map((generation) => generation.name);
  throw unknownName('UNKNOWN_READ_MODEL', 'stored read model', name, known);
}

export async function liveGeneration(db: Executor, name: string): Promise<Generation | undefined> {
  // The last condition is that of the partial index.
  return (
    await selectGenerations(db, `g.name = ${db.dialect.parameter(1)} and g.state = 'live' and g.state <> 'retired'`, [
      name,
    ])
  )[0];
}
