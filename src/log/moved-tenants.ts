// What the rest of a store must know of tenants that move between stores. The move itself is in src/store/move.

import { DiascopeError } from '../common/errors.js';
import { show } from '../common/text.js';
import type { Database, Executor, Transaction } from '../db/database.js';
import type { LogPosition } from '../db/log-store.js';
import type { StoreTables } from '../db/store-tables.js';
import { changeRules, isSameLog } from './position.js';
import { markedPosition } from './store-reference.js';

export type Move = StoreTables['diascope_moves'];

export const TENANT_MOVED = 'TENANT_MOVED';

/** In these states a store takes no write of the tenant, and its feeds say nothing of it. */
const CLOSED: readonly Move['state'][] = ['frozen', 'moved', 'removed', 'arriving'];

const INCOMING: readonly Move['state'][] = ['arriving', 'arrived', 'settled'];

/** The name that owns the erased events which a move leaves behind. It is no tenant. */
export const leftBehindBy = (move: string): string => `diascope.moved ${move}`;

export const isLeftBehind = (name: string): boolean => /^diascope\.moved [\da-f-]{36}$/.test(name);

/** How long a reader trusts what it knows of the moves. A move waits this long before it removes anything. */
export const READERS_NOTICE_MS = 500;

/** A move that has yet to finish, as one of its stores sees it. */
export interface MoveStatus {
  readonly tenantId: string;
  /** `copying`, `frozen` or `moved` in the source, and `arriving` or `arrived` in the target. */
  readonly state: string;
  /** The other store's ID when the move began. */
  readonly peerStoreId: string;
}

export function unfinishedMoves(db: Executor): Promise<MoveStatus[]> {
  const moves = db.sql.selectFrom('diascope_moves').select(['tenant as tenantId', 'state', 'peer as peerStoreId']);
  return db.all(moves.where('state', 'not in', ['removed', 'settled']).orderBy('tenant'));
}

/** Tells a read that found nothing whether that is because its tenant has moved away. Such reads share one lookup. */
export class Departures {
  readonly #db: Executor;
  #askedAt = Number.NEGATIVE_INFINITY;
  #closed: Promise<Map<string, Move['state']>> | undefined;

  constructor(db: Executor) {
    this.#db = db;
  }

  async refuse(tenant: string): Promise<void> {
    if (!this.#closed || performance.now() - this.#askedAt >= READERS_NOTICE_MS) {
      this.#askedAt = performance.now();
      this.#closed = closedTenants(this.#db);
      this.#closed.catch(() => {
        this.#closed = undefined;
      });
    }
    if (!(await this.#closed).has(tenant)) return;
    // The tenant may have moved back since the last lookup.
    const state = (await loadMove(this.#db, tenant))?.state;
    if (state === 'moved' || state === 'removed') throw movedError(tenant, state);
  }
}

export async function loadMove(db: Executor, tenant: string): Promise<Move | undefined> {
  return (await db.all(db.sql.selectFrom('diascope_moves').selectAll().where('tenant', '=', tenant)))[0];
}

/**
 * Whether a reader of the tenant's events can go on from `sequence` of `store`. A tenant that has moved here since may have
 * been here before, and its events would then come again under new sequences.
 */
export async function canResume(
  db: Database,
  tenant: string | undefined,
  found: LogPosition,
  store: string,
  sequence = 0,
): Promise<boolean> {
  if (!(await isSameLog(db.history, found, store, sequence))) return false;
  const seen = markedPosition(store)?.head ?? sequence;
  if (tenant === undefined || sequence === 0 || seen >= found.head) return true;
  const move = await loadMove(db, tenant);
  return !move || !INCOMING.includes(move.state) || seen > move.began_at || found.head === move.began_at;
}

export async function closedTenants(db: Executor): Promise<Map<string, Move['state']>> {
  const states = CLOSED.map((state) => `'${state}'`);
  const sql = `select tenant, state from ${db.dialect.table('diascope_moves')} where state in (${states})`;
  return new Map((await db.rows(sql, [])) as [string, Move['state']][]);
}

/** For a transaction that fills or empties the store. Writers then look at the closed tenants again, if there are any. */
export async function announceClosed(tx: Transaction): Promise<void> {
  if ((await closedTenants(tx)).size > 0) await changeRules(tx);
}

export async function arrivingTenant(db: Executor): Promise<string | undefined> {
  return (await db.all(db.sql.selectFrom('diascope_moves').select('tenant').where('state', '=', 'arriving')))[0]
    ?.tenant;
}

/** For a change that does not go through the writer. The caller holds the log's lock. */
export async function refuseClosed(db: Executor, tenant: string): Promise<void> {
  const move = await loadMove(db, tenant);
  if (move && CLOSED.includes(move.state)) throw movedError(tenant, move.state);
}

/** An erasure could not reach the copy in the other store. The caller holds `tx.lockSchema()`, as a move does to begin. */
export async function refuseErasure(db: Executor, tenant: string, byMove: string | undefined): Promise<void> {
  const move = await loadMove(db, tenant);
  const isAllowed = byMove === undefined ? !move || !['copying', ...CLOSED].includes(move.state) : move?.id === byMove;
  if (!isAllowed) throw movedError(tenant, move?.state ?? 'removed');
}

export function movedError(tenant: string, state: Move['state']): DiascopeError {
  const problem =
    state === 'moved' || state === 'removed'
      ? 'has moved to another store. Send this to the store that has it now'
      : `is being moved ${state === 'arriving' ? 'to' : 'from'} this store. Try again, at its new store, once \`diascope move-tenant\` has finished`;
  return new DiascopeError(TENANT_MOVED, `The tenant ${show(tenant)} ${problem}.`);
}
