import { crc32 } from 'node:zlib';
import { DiascopeError } from '../common/errors.js';
import type { Executor, Transaction } from '../db/database.js';
import type { Dialect } from '../db/dialect.js';
import type { PipelinedTransaction } from '../db/pipelined.js';
import type { Row } from '../db/row-shape.js';
import { type StoreTables, storeShape } from '../db/store-tables.js';

/** At `position`, every event of the partition's tenants up to it is applied or parked. Each change raises `revision`. */
export type Checkpoint = StoreTables['diascope_checkpoints'];

const CHECKPOINTS = storeShape('diascope_checkpoints');

/** The position of a generation that the log's own commits keep up to date, so that the runner has nothing to apply. */
export const AHEAD_OF_LOG = 2 ** 52;

/** Somebody else moved or fenced a checkpoint, and nothing was written. */
export class CheckpointMovedError extends DiascopeError {
  constructor() {
    super('CHECKPOINT_MOVED', 'Another worker moved the checkpoint.');
  }
}

/** The checkpoints of one generation, or of all, in order of generation and partition. */
export function loadCheckpoints(db: Executor, generation?: number): Promise<Checkpoint[]> {
  if (generation === undefined) return selectCheckpoints(db, 'true', []);
  return selectCheckpoints(db, `generation = ${db.dialect.parameter(1)}`, [generation]);
}

async function selectCheckpoints(db: Executor, where: string, parameters: unknown[], lock = ''): Promise<Checkpoint[]> {
  const rows = await db.rows(
    `select generation, partition, position, revision, backlog, has_parked, filled_to
     from ${db.dialect.table(CHECKPOINTS.table)} where ${where} order by generation, partition ${lock}`,
    parameters,
  );
  return rows.map(([generation, partition, position, revision, backlog, has_parked, filled_to]) => {
    const checkpoint: Record<keyof Checkpoint, unknown> = {
      generation,
      partition,
      position,
      revision,
      backlog,
      has_parked,
      filled_to,
    };
    return checkpoint as Checkpoint;
  });
}

/**
 * Compare-and-swap. It comes first in its transaction, whose row locks then keep every other writer out. It compares
 * positions too, because a database that has lost batches reaches their revisions again.
 */
export async function moveCheckpoints(
  tx: Transaction,
  checkpoints: readonly Checkpoint[],
  position: number,
): Promise<void> {
  const moved = await tx.rows(...compareAndSwap(tx.dialect, checkpoints, position));
  if (moved.length !== checkpoints.length) throw new CheckpointMovedError();
  tx.notify('progress');
}

/** As {@link moveCheckpoints}, without waiting. If it fails, so does the transaction's next read or its commit. */
export function queueCheckpointMove(
  tx: PipelinedTransaction,
  checkpoints: readonly Checkpoint[],
  position: number,
): void {
  tx.expectRows(
    ...compareAndSwap(tx.dialect, checkpoints, position),
    checkpoints.length,
    () => new CheckpointMovedError(),
  );
  tx.notify('progress');
}

/** The statement gives a row for each checkpoint that it moves. */
function compareAndSwap(
  { table, parameter, oneOf }: Dialect,
  checkpoints: readonly Checkpoint[],
  position: number,
): [sql: string, parameters: unknown[]] {
  const generations = oneOf('generation', parameter(3), [...new Set(checkpoints.map(({ generation }) => generation))]);
  const partitions = oneOf('partition', parameter(4), [...new Set(checkpoints.map(({ partition }) => partition))]);
  const unchanged = oneOf(
    "(generation || ' ' || partition || ' ' || revision || ' ' || position)",
    parameter(5),
    checkpoints.map(
      ({ generation, partition, revision, position }) => `${generation} ${partition} ${revision} ${position}`,
    ),
  );
  return [
    `update ${table('diascope_checkpoints')} set revision = revision + 1,
       position = case when position < ${parameter(1)} then ${parameter(2)} else position end
     where ${generations.sql} and ${partitions.sql} and ${unchanged.sql} returning 1`,
    [position, position, generations.parameter, partitions.parameter, unchanged.parameter],
  ];
}

/**
 * For whoever changes a generation outside the runner. No batch of it commits until `tx` ends, and those that were
 * already begun are begun again.
 */
export async function fenceGeneration(tx: Transaction, generation: number): Promise<Checkpoint[]> {
  tx.notify('progress');
  // An update locks rows in no stated order, and so could deadlock with `lockCheckpoints` on a derived generation.
  if (!tx.dialect.hasOneWriter) {
    const derived = tx.sql.selectFrom('diascope_generations').select('id').where('inputs', 'is not', null);
    const own = tx.sql.selectFrom('diascope_checkpoints').select('partition').where('generation', '=', generation);
    await tx.all(
      own
        .where('generation', 'in', derived.where('id', '=', generation))
        .orderBy('partition')
        .forUpdate(),
    );
  }
  const checkpoints = await tx.all(
    tx.sql
      .updateTable('diascope_checkpoints')
      .set((column) => ({ revision: column('revision', '+', 1) }))
      .where('generation', '=', generation)
      .returningAll(),
  );
  return checkpoints.sort((a, b) => a.partition - b.partition);
}

/** Fences every generation, with revisions beyond any that a process can remember from writes that have been lost. */
export async function fenceAllGenerations(tx: Transaction): Promise<void> {
  tx.notify('progress');
  // Batches lock their rows in several steps, so locking all rows one by one would keep deadlocking with them.
  if (!tx.dialect.hasOneWriter)
    await tx.script([`lock table ${tx.dialect.table(CHECKPOINTS.table)} in exclusive mode`]);
  const leap = Date.now() * 1000;
  const checkpoints = tx.sql.updateTable('diascope_checkpoints');
  await tx.run(checkpoints.set((column) => ({ revision: column('revision', '+', 1) })));
  await tx.run(checkpoints.set({ revision: leap }).where('revision', '<', leap));
}

export function lowestPosition(checkpoints: readonly Checkpoint[]): number {
  return checkpoints.reduce((lowest, { position }) => Math.min(lowest, position), Number.POSITIVE_INFINITY);
}

/** Where a generation stands for one tenant. `checkpoints` are all of its own, in order. */
export function tenantPosition(checkpoints: readonly Checkpoint[], tenant: string): number {
  return (checkpoints[partitionOf(tenant, checkpoints.length)] as Checkpoint).position;
}

/** Locks some partitions of derived generations until `tx` ends, in the order of their keys, and gives their checkpoints. */
export function lockCheckpoints(
  tx: Transaction,
  generations: readonly number[],
  partitions: readonly number[],
): Promise<Checkpoint[]> {
  const { parameter, oneOf, hasOneWriter } = tx.dialect;
  const wanted = [oneOf('generation', parameter(1), generations), oneOf('partition', parameter(2), partitions)];
  const where = wanted.map(({ sql }) => sql).join(' and ');
  return selectCheckpoints(
    tx,
    where,
    wanted.map((each) => each.parameter),
    hasOneWriter ? '' : 'for update',
  );
}

/** For checkpoints that `tx` has locked. */
export async function storeCheckpoints(tx: Transaction, checkpoints: readonly Checkpoint[]): Promise<void> {
  if (checkpoints.length === 0) return;
  const rowOf = (checkpoint: Checkpoint): Row =>
    CHECKPOINTS.columns.map(({ name }) => checkpoint[name as keyof Checkpoint]);
  await tx.upsertRows(CHECKPOINTS, checkpoints.map(rowOf));
  tx.notify('progress');
}

/** By generation, the position of each of its partitions. */
export async function readPositions(db: Executor, generations: readonly number[]): Promise<Map<number, number[]>> {
  const positions = new Map(generations.map((id): [number, number[]] => [id, []]));
  if (generations.length === 0) return positions;
  const { sql, parameter } = db.dialect.oneOf('generation', db.dialect.parameter(1), generations);
  const select = `select generation, position from ${db.dialect.table(CHECKPOINTS.table)} where ${sql} order by partition`;
  for (const [id, position] of (await db.rows(select, [parameter])) as [number, number][])
    positions.get(id)?.push(position);
  return positions;
}

/** Tenants are spread over this many partitions. The number and the hash are part of the stored format. */
export const PARTITIONS = 16;
export const ALL_PARTITIONS: ReadonlySet<number> = new Set(Array(PARTITIONS).keys());

export function partitionCount({ partitioned }: { readonly partitioned: boolean }): number {
  return partitioned ? PARTITIONS : 1;
}

export function partitionOf(tenant: string, count: number): number {
  return crc32(tenant) % count;
}
