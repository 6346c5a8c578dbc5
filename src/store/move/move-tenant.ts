// Each store records where the move stands, and every step can be repeated. So a run that is killed is simply run again.
//
//   source   copying ─────────────────▶ frozen ─────────────────▶ moved ──────────────▶ removed
//   target     arriving: events, check    the rest, check, fold     arrived              settled
//
// The source takes writes until it is frozen, and the target from when the tenant has arrived, so never do both. Until
// the source says `moved`, it has the tenant whole, and the move can be cancelled.

import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { show } from '../../common/text.js';
import type { Executor, Transaction } from '../../db/database.js';
import { UNOWNED } from '../../db/document-rows.js';
import { arrivingTenant, loadMove, type Move, READERS_NOTICE_MS } from '../../log/moved-tenants.js';
import { checkTenant } from '../../log/names.js';
import { readPosition } from '../../log/position.js';
import { holdStreams } from '../../outbound/feeds/delivery/hold-streams.js';
import { carryLearnedTimes } from '../../outbound/timers/learned-times.js';
import { resetWatches } from '../../read-models/tables/live/change-log.js';
import { dropSnapshots } from '../../read-models/views/adapters/sql-snapshot-store.js';
import { loadTasks } from '../erasure/erasure-tasks.js';
import type { PendingErasure } from '../erasure/erasure-types.js';
import { carryEffects } from './move-effects.js';
import { checkEvents, copyEvents, countEvents, releaseIds } from './move-events.js';
import { copyLedgers, forgetLedgers, resendFeeds } from './move-feeds.js';
import { catchUpTarget, copyInputs, modelsToRefold, refoldTarget } from './move-inputs.js';
import { refuseLosses } from './move-losses.js';
import { admitParked, carryParked } from './move-parked.js';
import {
  changeState,
  changingState,
  expectState,
  type MoveProgress,
  type MoveRun,
  type MoveStore,
  mismatch,
  refused,
} from './move-state.js';

export interface MoveOptions {
  /** Stops the move where it is. Run it again to carry on. */
  readonly signal?: AbortSignal | undefined;
  readonly onProgress?: ((progress: MoveProgress) => void) | undefined;
}

export interface MoveResult {
  readonly tenantId: string;
  /** What the target now has of the tenant: its events, erased ones included, and the documents that no projector owns. */
  readonly events: number;
  readonly documents: number;
  /** Its input from the outbox or a source that is parked in the target. */
  readonly parked: number;
  /** The source's read models that still hold the tenant's rows. A worker that defines them removes those. */
  readonly pending: readonly PendingErasure[];
}

const LEAVING: readonly Move['state'][] = ['copying', 'frozen', 'moved'];

export async function moveTenant(
  source: MoveStore,
  target: MoveStore,
  tenant: string,
  { signal = new AbortController().signal, onProgress }: MoveOptions = {},
): Promise<MoveResult> {
  checkTenant(tenant);
  const { id, state } = await beginOrResume(source, target, tenant);
  const report = (progress: MoveProgress): void => {
    onProgress?.(progress);
    signal.throwIfAborted();
  };
  const run: MoveRun = { id, tenant, source, target, signal, report };
  if (state === 'copying' || state === 'frozen') await copy(run);
  let pending: readonly PendingErasure[] = [];
  if (state !== 'removed') {
    await carryEffects(run);
    await carryParked(run);
    await changeState(target.db, run, ['arriving', 'arrived'], async (tx) => {
      await dropSnapshots(tx, tenant);
      await carryLearnedTimes(source.db, tx, tenant);
      await holdStreams(tx);
    });
    await admitParked(target, tenant);
    report({ phase: 'removing' });
    await sleep(READERS_NOTICE_MS, undefined, { signal });
    // A watch whose result is empty sees no row go, and learns of the move only by a query.
    await resetWatches(source.db);
    pending = await removeCopy(source, run);
    // The signal wakes the tenant's subscriptions, which then end.
    await changeState(source.db, run, ['moved', 'removed'], async (tx) => tx.notify('log'));
  }
  if ((await loadMove(target.db, tenant))?.id === id) await changeState(target.db, run, ['arrived', 'settled']);
  await carryParked(run);
  const parked = await admitParked(target, tenant);
  const [events, documents] = [await countEvents(target.db, tenant), await countDocuments(target.db, tenant)];
  return { tenantId: tenant, events, documents, parked, pending };
}

/** Gives the tenant back to the source, and removes what the target has of it. False if no move was under way. */
export async function cancelMove(
  source: MoveStore,
  target: MoveStore,
  tenant: string,
  { signal = new AbortController().signal }: MoveOptions = {},
): Promise<boolean> {
  checkTenant(tenant);
  const cancelled = await changingState(source.db, async (tx) => {
    const move = await loadMove(tx, tenant);
    if (!move || !LEAVING.includes(move.state)) return undefined;
    if (move.state === 'moved')
      throw refused(tenant, 'the target has taken it over. Finish the move, and then move it back');
    await deleteMove(tx, tenant);
    if (move.state === 'frozen') {
      await resendFeeds(tx, tenant);
      await holdStreams(tx);
    }
    return move;
  });
  const copy = await loadMove(target.db, tenant);
  const isOurs = copy?.id === cancelled?.id || copy?.peer === (await readPosition(source.db)).storeId;
  const hasCopy = copy?.state === 'arriving' && isOurs;
  if (hasCopy) {
    const back = { id: copy.id, tenant, source: target, target: source, signal, report() {} };
    await carryParked(back);
    await removeCopy(target, back);
    await changeState(target.db, back, ['arriving', 'removed']);
  }
  await admitParked(source, tenant);
  return cancelled !== undefined || hasCopy;
}

/** Gives the source's record of the move, once both stores have one. */
async function beginOrResume(source: MoveStore, target: MoveStore, tenant: string): Promise<Move> {
  const [from, to] = [await readPosition(source.db), await readPosition(target.db)];
  if (from.storeId === to.storeId) throw refused(tenant, 'the source and the target are the same store');
  const [own, other] = [await loadMove(source.db, tenant), await loadMove(target.db, tenant)];
  if (own?.state === 'removed') {
    if (other?.state === 'settled' || (other?.state === 'arrived' && other.id === own.id)) return own;
    throw refused(tenant, `it has left the source, for the store ${own.peer}`);
  }
  const isResumed = own !== undefined && LEAVING.includes(own.state);
  if (isResumed && own.id === other?.id) return own;
  if (isResumed && (own.state !== 'copying' || own.peer !== to.storeId))
    throw refused(tenant, `it is being moved to the store ${own.peer}, and the target has no record of that move`);

  await checkTarget(target.db, tenant);
  if ((await source.accessRecord.rulesExist()) && !(await target.accessRecord.rulesExist()))
    throw refused(
      tenant,
      'the source has access rules and the target has none, so it would show every row to the right `read`',
    );
  await modelsToRefold({ tenant, source, target });
  if (!isResumed) await source.log.outbox.takeIn(tenant);
  const id = isResumed ? own.id : randomUUID();
  if (!isResumed) {
    await changingState(source.db, async (tx) => {
      await checkSettled(tx, tenant, 'source', 'settled');
      if ((await countEvents(tx, tenant)) === 0 && !(await hasData(tx, tenant)))
        throw refused(tenant, 'the source has nothing of it');
      await addMove(tx, { tenant, id, state: 'copying', peer: to.storeId });
    });
  }
  await changingState(target.db, async (tx) => {
    await checkTarget(tx, tenant);
    await addMove(tx, { tenant, id, state: 'arriving', peer: from.storeId });
  });
  return expectState(source.db, { id, tenant }, 'copying');
}

async function checkTarget(db: Executor, tenant: string): Promise<void> {
  const arriving = await arrivingTenant(db);
  if (arriving !== undefined)
    throw refused(tenant, `the target is taking in ${show(arriving)}. Finish or cancel that move first`);
  await checkSettled(db, tenant, 'target', 'settled', 'removed');
  if (await hasData(db, tenant)) throw refused(tenant, 'the target already has data of a tenant with this id');
}

async function checkSettled(db: Executor, tenant: string, side: string, ...states: Move['state'][]): Promise<void> {
  const move = await loadMove(db, tenant);
  if (move && !states.includes(move.state))
    throw refused(
      tenant,
      `the ${side} has an unfinished move of it, with the store ${move.peer}. Run that again first`,
    );
  if ((await loadTasks(db)).some((task) => task.tenant === tenant && task.state !== 'lingering'))
    throw refused(tenant, `the ${side} has an unfinished erasure of it. Run \`diascope run --once\` there first`);
}

/** Copies and checks the tenant. Its last step records in the source that the tenant has moved. */
async function copy(run: MoveRun): Promise<void> {
  const { tenant, source, target } = run;
  // The bulk is copied, checked and folded while the tenant works, so that it is frozen only for the rest.
  await copyEvents(run);
  const bulk = await checkEvents(run);
  await catchUpTarget(run);
  // What these have parked says nothing until they have been folded again.
  const refolded = (await modelsToRefold(run)).map(([{ name }]) => name);
  await refuseLosses(run, refolded);
  await source.log.outbox.takeIn(tenant);
  await copyEvents(run);

  await changeState(source.db, run, ['copying', 'frozen']);
  await copyEvents(run);
  const { events } = await checkEvents(run, bulk);
  await catchUpTarget(run);
  await copyInputs(run);
  await refoldTarget(run);
  await refuseLosses(run);
  await copyLedgers(run);

  const { began_at } = await expectState(target.db, run, 'arriving');
  const copies = [await countEvents(target.db, tenant, began_at), await countDocuments(target.db, tenant)];
  await changeState(source.db, run, ['frozen', 'moved'], async (tx) => {
    const originals = [await countEvents(tx, tenant), await countDocuments(tx, tenant)];
    if (originals[0] !== events || String(originals) !== String(copies))
      throw mismatch(tenant, `it has ${copies.join(' events and ')} documents, of ${originals.join(' and ')}`);
  });
}

/** An erasure removes the rows, documents and snapshots. The ledgers go first, so that the feeds send no tombstones. */
async function removeCopy(store: MoveStore, run: MoveRun): Promise<readonly PendingErasure[]> {
  const { id, tenant, signal } = run;
  await forgetLedgers(store, tenant);
  const { pending } = await store.erasures.erase(tenant, { all: true }, { signal }, id);
  for (let more = true; more; signal.throwIfAborted()) {
    more = await store.db.transaction(async (tx) => {
      await expectState(tx, run, 'moved', 'arriving');
      return releaseIds(tx, run);
    });
  }
  return pending;
}

async function addMove(tx: Transaction, move: Pick<Move, 'tenant' | 'id' | 'state' | 'peer'>): Promise<void> {
  const { head } = await readPosition(tx);
  await deleteMove(tx, move.tenant);
  await tx.run(tx.sql.insertInto('diascope_moves').values({ ...move, began_at: head, position: 0, purges: null }));
}

async function deleteMove(tx: Transaction, tenant: string): Promise<void> {
  await tx.run(tx.sql.deleteFrom('diascope_moves').where('tenant', '=', tenant));
}

async function hasData(db: Executor, tenant: string): Promise<boolean> {
  const events = db.sql.selectFrom('diascope_events').select('tenant').where('payload', 'is not', null);
  const listings = db.sql.selectFrom('diascope_listings').select('tenant');
  const found = [
    ...(await db.all(events.where('tenant', '=', tenant).limit(1))),
    ...(await db.all(listings.where('tenant', '=', tenant).limit(1))),
  ];
  return found.length > 0 || (await countDocuments(db, tenant)) > 0;
}

async function countDocuments(db: Executor, tenant: string): Promise<number> {
  const own = db.sql.selectFrom('diascope_documents').where('generation', '=', UNOWNED).where('tenant', '=', tenant);
  return (await db.all(own.select(({ fn }) => fn.countAll<number>().as('count'))))[0]?.count ?? 0;
}
