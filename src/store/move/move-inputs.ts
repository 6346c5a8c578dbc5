// What a tenant has besides its events that cannot be computed from them. It is copied while the tenant is frozen.

import { UNOWNED } from '../../db/document-rows.js';
import { keyedPages } from '../../db/keyed-pages.js';
import type { Row, RowShape } from '../../db/row-shape.js';
import { storeShape } from '../../db/store-tables.js';
import { importsOf } from '../../intake/import/earlier-imports.js';
import { distinctNames } from '../../log/distinct-names.js';
import { loadOwners } from '../../read-models/documents/owners.js';
import { rulesOf } from '../../read-models/kinds.js';
import { type Purge, readPurges, recordPurge } from '../../read-models/tables/purge/purge-log.js';
import { type Generation, generationsInUse } from '../../runner/generations.js';
import type { ReadModel } from '../../runner/read-model.js';
import { refuseDuringRebuild } from '../../runner/rebuild/rebuild-record.js';
import { retireBuilding } from '../../runner/rebuild/retire.js';
import { refold } from '../erasure/refold.js';
import { positionMapper } from './move-events.js';
import { expectState, type MoveRun, mismatch, refused, updateMove, whileArriving } from './move-state.js';

const DOCUMENTS = storeShape('diascope_documents');
const BACKFILLED_EVENTS = storeShape('diascope_listings');
const DISCARDS = storeShape('diascope_discards');
const IMPORTS = storeShape('diascope_imports');
const ERASED_POSITIONS = storeShape('diascope_erased_positions');
const [PURGE, POSITION] = ['purge', 'position'].map((column) =>
  BACKFILLED_EVENTS.columns.findIndex(({ name }) => name === column),
) as [number, number];

/** By table: how many purges the target had, and the source's numbers of those that were added behind them. */
type CopiedPurges = Record<string, { readonly before: number; readonly numbers: readonly number[] }>;
type Stores = Pick<MoveRun, 'tenant' | 'source' | 'target'>;

export async function copyInputs(run: MoveRun): Promise<void> {
  const { tenant, source, target } = run;
  const positionOf = positionMapper(run, (await expectState(target.db, run, 'arriving')).began_at);
  const purges = await copyPurges(run, positionOf);
  for (const [name, { before, numbers }] of Object.entries(purges)) {
    for await (const page of keyedPages(source.db, BACKFILLED_EVENTS, { prefix: [name, tenant], measured: true })) {
      for (const row of page) {
        row[PURGE] = before + numbers.filter((number) => number <= (row[PURGE] as number)).length;
        row[POSITION] = await positionOf(row[POSITION] as number);
      }
      await copyRows(run, BACKFILLED_EVENTS, page);
    }
  }
  const discards: Row[] = [];
  for (const { name, sequence, discarded_at } of await discardsOf(run))
    discards.push([name, await positionOf(sequence), discarded_at]);
  await copyRows(run, DISCARDS, discards);
  await copyRows(run, IMPORTS, await importsOf(source.db, tenant));
  // These are keyed by a digest of tenant and subject. So the tenant's cannot be picked out, and the others do nothing.
  for await (const page of keyedPages(source.db, ERASED_POSITIONS)) await copyRows(run, ERASED_POSITIONS, page);
  for await (const page of keyedPages(source.db, DOCUMENTS, { prefix: [UNOWNED, tenant], measured: true }))
    await copyRows(run, DOCUMENTS, page);
}

/** Writes rows to the target, and reads them back. */
async function copyRows(run: MoveRun, shape: RowShape, rows: readonly Row[]): Promise<void> {
  if (rows.length === 0) return;
  await whileArriving(run, (tx) => tx.upsertRows(shape, rows));
  const copies = await run.target.db.loadRows(shape, rows);
  if (rows.some((row, index) => row.some((value, slot) => value !== copies[index]?.[slot])))
    throw mismatch(run.tenant, `a row of ${shape.table} is missing or changed`);
}

/** A purge is never deleted, since backfilled events refer to its number. So all are copied once, in one transaction. */
async function copyPurges(run: MoveRun, positionOf: (position: number) => Promise<number>): Promise<CopiedPurges> {
  const { tenant } = run;
  const tables = await tablesWithInputs(run);
  const positions = new Map<Purge, number>();
  for (const purge of [...tables.values()].flat()) positions.set(purge, await positionOf(purge.position));
  return whileArriving(run, async (tx, move) => {
    const copied: CopiedPurges = JSON.parse(move.purges ?? '{}');
    for (const [name, purges] of tables) {
      if (Object.hasOwn(copied, name)) continue;
      const before = (await readPurges(tx, name)).length;
      for (const [index, purge] of purges.entries()) {
        const position = positions.get(purge) as number;
        await recordPurge(tx, name, { ...purge, number: before + index + 1, position, tenant });
      }
      copied[name] = { before, numbers: purges.map(({ number }) => number) };
    }
    await updateMove(tx, tenant, { purges: JSON.stringify(copied) });
    return copied;
  });
}

/** The source's tables that have backfilled events of the tenant, or purges later than some of its input, with those purges. */
async function tablesWithInputs({ tenant, source: { db } }: Stores): Promise<Map<string, Purge[]>> {
  const tables = new Map<string, Purge[]>();
  const events = db.sql.selectFrom('diascope_events').where('tenant', '=', tenant);
  const [event] = await db.all(events.select(({ fn }) => fn.min('sequence').as('first')));
  const withBackfill = await distinctNames(db, 'diascope_listings', 'name');
  const purged = await db.all(db.sql.selectFrom('diascope_purges').select('name').distinct());
  for (const name of new Set([...withBackfill, ...purged.map((purge) => purge.name)])) {
    const backfilled = db.sql.selectFrom('diascope_listings').where('name', '=', name).where('tenant', '=', tenant);
    const [earliest] = await db.all(backfilled.select(({ fn }) => fn.min('purge').as('first')));
    const [firstEvent, firstBackfilled] = [event?.first ?? Infinity, earliest?.first ?? Infinity];
    const purges = (await readPurges(db, name)).filter(
      (purge) =>
        (purge.tenant ?? tenant) === tenant && (purge.position >= firstEvent || purge.number > firstBackfilled),
    );
    if (purges.length > 0 || Number.isFinite(firstBackfilled)) tables.set(name, purges);
  }
  return tables;
}

function discardsOf({ tenant, source: { db } }: Stores) {
  const discards = db.sql.selectFrom('diascope_discards as d').selectAll('d');
  return db.all(discards.innerJoin('diascope_events as e', 'e.sequence', 'd.sequence').where('e.tenant', '=', tenant));
}

/**
 * The target's read models that following the log does not make right: atomic projectors, which only a writer runs, and
 * those with backfilled events, purges or discards. Throws unless this process can fold them.
 */
export async function modelsToRefold(run: Stores): Promise<[ReadModel, Generation][]> {
  const { db, runner } = run.target;
  const names = new Set([
    ...(await loadOwners(db)).atomic.map(({ projector }) => projector),
    ...(await tablesWithInputs(run)).keys(),
    ...(await discardsOf(run)).map(({ name }) => name),
  ]);
  await runner.followers.refresh();
  const generations = (await generationsInUse(db)).filter(
    (each) => names.has(each.name) && each.state === 'live' && rulesOf(each).keepsData,
  );
  return generations.map((generation) => {
    const { name, version, paused } = generation;
    const model = runner.followers.writerOf(generation);
    if (!model) throw refused(run.tenant, `the target needs a config that has version ${version} of ${name}`);
    if (paused) throw refused(run.tenant, `${name} is paused in the target. Resume it`);
    return [model, generation];
  });
}

/** Brings the read models that this process defines for the target to its head. Publishers are left to its workers. */
export async function catchUpTarget({ target: { runner }, report }: MoveRun): Promise<void> {
  for (const model of runner.models) {
    report({ phase: 'folding' });
    if (!model.inputs && model.erasure !== 'keeps nothing') await runner.advance(model.name);
  }
}

export async function refoldTarget(run: MoveRun): Promise<void> {
  const { db, runner } = run.target;
  for (const [model, generation] of await modelsToRefold(run)) {
    run.report({ phase: 'folding' });
    // A generation that is being built may have passed the places of the copied inputs.
    await db.transaction(async (tx) => {
      await tx.lockSchema();
      await refuseDuringRebuild(tx, model.name);
      await retireBuilding(tx, model);
    });
    await refold(runner, model, { generation, tenant: run.tenant }, run.signal);
  }
}
