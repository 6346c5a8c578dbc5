import type { Transaction } from '../../db/database.js';
import { MAX_ERASED_EVENTS, type MadeErasure, type MarkedEvent } from '../../db/history.js';
import type { Tag } from '../../events/tags.js';
import type { Doubt, Erasure, HolderResult, Receiver, RowKeys } from '../../log/data-holder.js';
import { refuseErasure } from '../../log/moved-tenants.js';
import { changeRules, readPosition } from '../../log/position.js';
import type { TaggedLog } from '../../log/tagging/tagged-log.js';
import { rulesOf } from '../../read-models/kinds.js';
import { fenceGeneration } from '../../runner/checkpoints.js';
import { type Generation, generationsInUse } from '../../runner/generations.js';
import { downstreamOf, inputsOf, isDerived } from '../../runner/graph/edges.js';
import type { Graph } from '../../runner/graph/graph.js';
import { typesRead } from '../../runner/read-model.js';
import { type ErasedEvent, eraseEvents, tagMatcher } from './erase-events.js';
import { taskOwnerOf } from './erasure-tasks.js';
import type { Erased, PendingErasure } from './erasure-types.js';
import { forgetMessages, type Holders, loadReceivers } from './holders.js';
import { Reach } from './reach.js';
import type { TagCheck } from './untagged-events.js';

/** A generation or a receiver that must forget, with the keys that are concerned if they are known. */
export interface Reached {
  /** The `generation` of its task. */
  readonly id: number;
  readonly rowKeys: RowKeys;
}

export interface Begun {
  readonly erased: Erased;
  /** Parked messages on which an operator must decide. */
  readonly doubts: Doubt[];
  /** The types of which an event may have been missed, for lack of its identifiers. */
  readonly untagged: PendingErasure[];
  /** The erased events, if there are any, by which it shows if a failover undoes the erasure. */
  readonly emptied: Omit<MadeErasure, 'id'> | undefined;
}

export interface ErasingParts {
  readonly tagged: TaggedLog;
  readonly tagCheck: TagCheck | undefined;
  readonly graph: Graph;
  readonly holders: Holders;
  /** From `tablesOfOwnCode`. */
  readonly ownTables: ReadonlySet<number>;
}

export interface ErasureScope {
  /** The id of the move that removes its copy of the tenant in this way. */
  readonly move?: string | undefined;
  /** Erases just these sequences, and nothing that only a selector could find. */
  readonly only?: readonly number[];
}

/**
 * Erases all that the store was given, as opposed to what it made of that. Gives the generations that must be
 * recomputed, and the receivers that were sent their rows. The caller records those in the same transaction.
 */
export async function eraseSources(
  tx: Transaction,
  { tagged, tagCheck, graph, holders, ownTables }: ErasingParts,
  tenant: string,
  wanted: readonly Tag[],
  { move, only }: ErasureScope,
): Promise<Begun & { reached: Reached[] }> {
  await tx.lockSchema();
  await refuseErasure(tx, tenant, move);
  const generations = await generationsInUse(tx);
  // No live batch that has read the events commits, nor parks one.
  for (const each of generations) if (each.state === 'live' && !isDerived(each)) await fenceGeneration(tx, each.id);
  const reach = new Reach(graph, wanted.length === 0 ? [] : generations, ownTables);
  let oldest: Pick<MadeErasure, 'sequence' | 'mark'> | undefined;
  const marked: MarkedEvent[] = [];
  const types = new Map<string, number>();
  let deadLetters = 0;
  const results: HolderResult[] = [];
  const hasTags = tagMatcher(tenant, wanted);
  const beforeErasing = async (events: readonly ErasedEvent[]): Promise<void> => {
    for (const { sequence, time } of events) {
      if (!oldest || sequence < oldest.sequence) oldest = { sequence, mark: time };
      if (marked.length <= MAX_ERASED_EVENTS) marked.push([sequence, time]);
    }
    await reach.add(tx, events);
    const tags = events.map((event) => event.tags);
    for (const holder of holders) await holder.beforeErasing?.(tx, tenant, tags);
  };
  const eraseAfter = async (after: number): Promise<boolean> => {
    const ids = generations.map(({ id }) => id);
    const found = await eraseEvents(tx, tenant, wanted, after, ids, beforeErasing, only);
    for (const [type, count] of found.types) types.set(type, (types.get(type) ?? 0) + count);
    deadLetters += found.deadLetters;
    return found.types.size > 0;
  };
  const eraseHeld = async (foundEvents: boolean, isRepeat: boolean): Promise<void> => {
    const matches: Erasure['matches'] = (entry) => hasTags(entry.tags) || hasTags(tagged.withTags(entry).tags);
    const erasure: Erasure = { tenant, wanted, foundEvents, isRepeat, isMove: move !== undefined, matches };
    for (const holder of holders)
      if (holder.erase !== 'later' && (!only || holder.needsNoSelector)) results.push(await holder.erase(tx, erasure));
  };
  const head = Math.min((await readPosition(tx)).head, tagCheck?.head ?? Number.POSITIVE_INFINITY);
  await eraseHeld(await eraseAfter(0), false);
  // Appends have gone on so far, and some may have been made of the erased data. Those that have committed are erased
  // too. The others now wait, and then have their basis checked.
  await changeRules(tx);
  const untagged = (await tagCheck?.finish(tx)) ?? [];
  if (await eraseAfter(head)) await eraseHeld(true, true);
  const lostInput = new Set(results.flatMap(({ readModels = [] }) => readModels));

  const isReached = (generation: Generation): boolean => {
    if (isDerived(generation)) {
      // The rows that were derived from a generation that is gone may be of any events.
      const inputs = inputsOf(generation).map((id) => generations.find((each) => each.id === id));
      return inputs.some((input) => (input ? isReached(input) : types.size > 0 || lostInput.size > 0));
    }
    if (!rulesOf(generation).keepsData) return false;
    // One that this process does not define may read any type.
    const model = graph.definitionOf(generation);
    const read = model?.inputs ? undefined : model?.types;
    return lostInput.has(generation.name) || (read ? read.some((type) => types.has(type)) : types.size > 0);
  };
  const stale = generations.filter(isReached);
  const keysOf = ({ id, name }: Generation): RowKeys => (lostInput.has(name) ? undefined : reach.keysOf(id));
  if (stale.length > 0) await forgetMessages(tx, holders, tenant);
  const receivers = await loadReceivers(tx, holders);
  const former = receivers.length > 0 ? await formerReaders(tx, generations, [...types.keys()]) : [];
  const mayHoldOldRows = async (receiver: Receiver): Promise<boolean> =>
    types.size + lostInput.size > 0 &&
    (receiver.tables.some((table) => former.includes(table)) || receiver.mayHoldEarlierRows(tx, tenant));
  const toCorrect = await reachedReceivers(receivers, stale, keysOf, mayHoldOldRows);

  const count = (name: keyof NonNullable<HolderResult['counts']>): number =>
    sum(results.map(({ counts }) => counts?.[name] ?? 0));
  const erased = {
    events: sum(types.values()),
    types: Object.fromEntries(types),
    listings: count('listings'),
    deadLetters: deadLetters + count('deadLetters'),
    snapshots: count('snapshots'),
    documents: count('documents'),
    readModels: [...new Set(stale.map(({ name }) => name))],
  };
  return {
    erased,
    // A move's removal must never be repeated by itself, since the move may have been lost with it.
    emptied: oldest && {
      ...oldest,
      events: move === undefined && marked.length <= MAX_ERASED_EVENTS ? marked : undefined,
    },
    doubts: results.flatMap(({ doubts = [] }) => doubts),
    untagged,
    reached: [...stale.map((each) => ({ id: each.id, rowKeys: keysOf(each) })), ...toCorrect],
  };
}

/**
 * The read models of which a retired generation read one of the types, and those that are derived from them. A tombstone
 * that was sent then may still have the values.
 */
async function formerReaders(
  tx: Transaction,
  inUse: readonly Generation[],
  types: readonly string[],
): Promise<string[]> {
  const all = tx.sql.selectFrom('diascope_generations').select(['name', 'shape']).distinct();
  const retired = await tx.all(all.where('state', '=', 'retired').where('kind', '=', 'table'));
  const names = retired.filter((each) => types.some((type) => typesRead(each)?.has(type))).map(({ name }) => name);
  const successors = inUse.filter(({ name }) => names.includes(name)).map(({ id }) => id);
  return [...names, ...downstreamOf(inUse, successors).map(({ name }) => name)];
}

async function reachedReceivers(
  receivers: readonly Receiver[],
  stale: readonly Generation[],
  keysOf: (table: Generation) => RowKeys,
  mayHoldOldRows: (receiver: Receiver) => Promise<boolean>,
): Promise<Reached[]> {
  const reached: Reached[] = [];
  for (const receiver of receivers) {
    const id = taskOwnerOf(receiver);
    const [own, ...children] = receiver.tables.map((table) =>
      stale.find(({ name, state }) => name === table && state === 'live'),
    );
    // Nothing says which records once listed a child.
    if (children.some(Boolean)) reached.push({ id, rowKeys: undefined });
    else if (own) reached.push({ id, rowKeys: keysOf(own) });
    else if (receiver.mayHoldLostRows || (await mayHoldOldRows(receiver))) reached.push({ id, rowKeys: new Set() });
  }
  return reached;
}

function sum(counts: Iterable<number>): number {
  return [...counts].reduce((total, count) => total + count, 0);
}
