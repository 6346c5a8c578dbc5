// Carries changed rows through the graph, inside the transaction that changes them.
//
//   a writer reports rows ─▶ before the commit, each dependent in order ─▶ applies them, and reports its own rows
//                         │                                             └▶ or adds them to its backlog, if this process
//                         └▶ then each subscriber                          cannot run it or it already has a backlog
//
// A transaction locks a dependent's checkpoint before it gives it changes, and holds that lock until it commits. So
// whoever has the lock sees inputs whose committed changes have all been applied or are in the backlog.

import { allEnded } from '../../common/all-ended.js';
import { groupBy } from '../../common/group-by.js';
import type { Transaction } from '../../db/database.js';
import { isSameRow } from '../../db/row-map.js';
import type { Row, RowShape } from '../../db/row-shape.js';
import { bytesOfRow } from '../../db/wide-rows.js';
import {
  ALL_PARTITIONS,
  type Checkpoint,
  lockCheckpoints,
  PARTITIONS,
  partitionOf,
  readPositions,
  storeCheckpoints,
} from '../checkpoints.js';
import type { ChangeReporter } from '../consumer.js';
import { type Generation, generationsInUse } from '../generations.js';
import { addToBacklog } from './backlog.js';
import {
  type ChangedRows,
  type Derivation,
  type DerivationContext,
  mergeChanges,
  type RowChange,
  rowOf,
  type Subscriber,
} from './change-set.js';
import { downstreamOf, hasMissedChanges, inputsOf } from './edges.js';
import type { Graph } from './graph.js';
import { InputRows } from './input-rows.js';

/** Past this many bytes of reported rows, they are passed on without waiting for the commit. */
const MAX_PENDING_BYTES = 64 * 2 ** 20;

/** The most dependents that are left running while later ones take their changes. Each holds rows in memory. */
const MAX_SIDE_BY_SIDE = 3;

/** A generation that a transaction may change, as the graph stood when that was last asked. */
export interface GraphNode {
  readonly generation: Generation;
  readonly inputs: readonly number[];
  /** Undefined for a generation that reads the log, and for a derived one that this process cannot run. */
  readonly derivation: Derivation | undefined;
  readonly subscribers: readonly Subscriber[];
}

/** The generation and all that depends on it. Its checkpoints must be locked. */
export async function loadDownstream(tx: Transaction, graph: Graph, id: number): Promise<GraphNode[]> {
  const inUse = await generationsInUse(tx);
  const nodes: GraphNode[] = [];
  for (const generation of [...inUse.filter((each) => each.id === id), ...downstreamOf(inUse, [id])]) {
    const derivation = await graph.derivation(tx, generation, inUse);
    const isWritten = generation.state === 'live' && (derivation || generation.id === id);
    const subscribers = isWritten ? await subscribersOf(tx, graph, generation) : [];
    nodes.push({ generation, inputs: inputsOf(generation), derivation, subscribers });
  }
  return nodes;
}

async function subscribersOf(tx: Transaction, graph: Graph, generation: Generation): Promise<Subscriber[]> {
  const subscribers: (Subscriber | undefined)[] = [];
  for (const consumer of graph.consumers) subscribers.push(await consumer(tx, generation));
  return subscribers.filter((subscriber) => subscriber !== undefined);
}

/** Tells the subscribers that a swap has made `generation` live. */
export async function reportReset(tx: Transaction, graph: Graph, generation: Generation): Promise<void> {
  for (const subscriber of await subscribersOf(tx, graph, generation))
    await subscriber(tx, { table: generation.name, position: undefined, rows: 'reset' });
}

/** What a table's writer reports to. It remembers who listens, so a table that nobody follows pays for no query. */
export function changeReporter(graph: Graph, generation: number): ChangeReporter {
  let nodes: readonly GraphNode[] | undefined;
  /** Dependents follow the table's position too, but subscribers hear only of rows. */
  async function propagation(tx: Transaction, mayHaveRows: boolean): Promise<Propagation | undefined> {
    nodes ??= await loadDownstream(tx, graph, generation);
    return nodes.length > 1 || (mayHaveRows && nodes[0]?.subscribers.length) ? Propagation.of(tx, nodes) : undefined;
  }
  return {
    moved: async (tx, from, position, hasEvents) => (await propagation(tx, hasEvents))?.moved(from, position),
    changed: async (tx, shape, rows) => (await propagation(tx, true))?.report(generation, shape, rows),
    forget() {
      nodes = undefined;
    },
  };
}

const propagations = new WeakMap<Transaction, Propagation>();

/** Passes on all that `tx` has reported so far. That happens by itself before the commit. */
export async function flushChanges(tx: Transaction): Promise<void> {
  await propagations.get(tx)?.flush();
}

/**
 * Locks the dependents of all that a batch group has moved, which otherwise could not begin until the server had done its
 * deferred writes. Other transactions gain nothing by it, and a swap has yet to lock further inputs, which come first.
 */
export async function lockDependents(tx: Transaction): Promise<void> {
  if (tx.deferring) await propagations.get(tx)?.lock();
}

/** The changes of one transaction, on their way through the graph. */
export class Propagation {
  readonly #tx: Transaction;
  readonly #inputRows: InputRows;
  readonly #nodes = new Map<number, GraphNode>();
  /** By dependent, the changes of its inputs that it has yet to take. */
  readonly #inboxes = new Map<number, ChangedRows[]>();
  /** By generation, its own changes that its subscribers have yet to hear of. */
  readonly #unheard = new Map<number, ChangedRows[]>();
  /** The checkpoints that `tx` has locked and may change, each with its values as stored. */
  readonly #locked = new Map<number, { checkpoint: Checkpoint; stored: Row }>();
  /** By generation that reads the log, the positions that `tx` has moved its partitions to. */
  readonly #moved = new Map<number, Map<number, number>>();
  readonly #partitions = new Map<unknown, number>();
  #pendingBytes = 0;

  private constructor(tx: Transaction) {
    this.#tx = tx;
    this.#inputRows = new InputRows(tx);
    tx.beforeCommit(async () => {
      await this.flush();
      // Only a full collection clears a WeakMap's entry whose value refers to its key.
      propagations.delete(tx);
    });
  }

  static of(tx: Transaction, nodes: readonly GraphNode[]): Propagation {
    const propagation = propagations.get(tx) ?? new Propagation(tx);
    propagations.set(tx, propagation);
    for (const node of nodes) propagation.#nodes.set(node.generation.id, node);
    return propagation;
  }

  moved(from: readonly Checkpoint[], position: number): void {
    for (const { generation, partition, position: earlier } of from) {
      const positions = this.#moved.get(generation) ?? new Map<number, number>();
      this.#moved.set(generation, positions.set(partition, Math.max(earlier, position)));
    }
  }

  async report(generation: number, shape: RowShape, rows: readonly RowChange[]): Promise<void> {
    const queues: [Map<number, ChangedRows[]>, number][] = [];
    for (const [id, { inputs, subscribers }] of this.#nodes) {
      if (inputs.includes(generation)) queues.push([this.#inboxes, id]);
      else if (id === generation && subscribers.length > 0) queues.push([this.#unheard, id]);
    }
    if (rows.length > 0) this.#inputRows.forget(shape);
    if (rows.length === 0 || queues.length === 0) return;
    const write = { generation, shape, rows };
    for (const [queue, id] of queues) queue.set(id, [...(queue.get(id) ?? []), write]);
    this.#pendingBytes += rows.reduce(addBytes, 0);
    if (this.#pendingBytes > MAX_PENDING_BYTES) await this.#deliver();
  }

  /** Takes over checkpoints of a derived generation that `tx` has locked, and gives the ones to change. */
  adopt(checkpoints: readonly Checkpoint[]): Checkpoint[] {
    return checkpoints.map((checkpoint) => {
      const key = keyOf(checkpoint.generation, checkpoint.partition);
      const held = this.#locked.get(key) ?? { checkpoint, stored: Object.values(checkpoint) };
      this.#locked.set(key, held);
      return held.checkpoint;
    });
  }

  contextOf(id: number): DerivationContext {
    return {
      inputs: this.#inputRows,
      tx: this.#tx,
      checkpointOf: (tenant) => this.#checkpoint(id, this.#partitionOf(tenant)) as Checkpoint,
      hasParked: () => [...ALL_PARTITIONS].some((partition) => this.#checkpoint(id, partition)?.has_parked),
      report: (shape, rows) => this.report(id, shape, rows),
    };
  }

  async flush(): Promise<void> {
    await this.#deliver();
    await this.#advance();
    const changed = [...this.#locked.values()].filter(
      (held) => !isSameRow(Object.values(held.checkpoint), held.stored),
    );
    this.#locked.clear();
    this.#moved.clear();
    await storeCheckpoints(
      this.#tx,
      changed.map(({ checkpoint }) => checkpoint),
    );
  }

  /** A derivation that reports many rows calls this again. That is safe, since each call empties what it takes. */
  async #deliver(): Promise<void> {
    this.#pendingBytes = 0;
    await this.lock();
    await this.#giveAll();
    this.#inputRows.forgetAll();
    for (const [id, { generation, subscribers }] of this.#nodes) {
      const rows = mergeChanges(take(this.#unheard, id)).get(id);
      const moved = this.#moved.get(id);
      const changes = rows && { table: generation.name, position: moved && Math.max(...moved.values()), rows };
      if (changes) for (const subscriber of subscribers) await subscriber(this.#tx, changes);
    }
  }

  /**
   * A dependent that nothing follows disturbs no other, and its inputs have had their turn. So where statements travel
   * together it runs beside the later ones: they share round trips, and one computes while another waits for the server.
   */
  async #giveAll(): Promise<void> {
    const dependents = this.#dependents();
    const running: Promise<void>[] = [];
    try {
      for (const node of dependents) {
        const { id } = node.generation;
        const writes = take(this.#inboxes, id);
        if (writes.length === 0) continue;
        const isFollowed = node.subscribers.length > 0 || dependents.some(({ inputs }) => inputs.includes(id));
        const giving = this.#give(node, writes);
        if (isFollowed || !this.#tx.deferring) await giving;
        else {
          // Its failure is met at a later wait.
          giving.catch(() => {});
          if (running.push(giving) > MAX_SIDE_BY_SIDE) await running.shift();
        }
      }
    } finally {
      await allEnded(running);
    }
  }

  /** Locks, for every dependent, each partition that has changes or a new position on their way to it. */
  async lock(): Promise<void> {
    const partitions = new Set<number>();
    for (const positions of this.#moved.values()) for (const partition of positions.keys()) partitions.add(partition);
    for (const { checkpoint } of this.#locked.values()) partitions.add(checkpoint.partition);
    for (const { rows } of partitions.size < PARTITIONS ? [...this.#inboxes.values()].flat() : [])
      for (const tenant of byTenant(rows).keys()) partitions.add(this.#partitionOf(tenant));
    const lacking = this.#dependents()
      .map(({ generation }) => generation.id)
      .filter((id) => [...partitions].some((partition) => !this.#checkpoint(id, partition)));
    if (lacking.length > 0) this.adopt(await lockCheckpoints(this.#tx, lacking, [...partitions]));
  }

  async #give({ generation: { id, paused }, derivation }: GraphNode, writes: readonly ChangedRows[]): Promise<void> {
    const direct: ChangedRows[] = [];
    for (const write of writes) {
      const runs: (readonly RowChange[])[] = [];
      for (const [tenant, rows] of byTenant(write.rows)) {
        const checkpoint = this.#checkpoint(id, this.#partitionOf(tenant));
        if (!checkpoint || hasMissedChanges(checkpoint.position)) continue;
        if (derivation && !paused && !checkpoint.backlog) runs.push(rows);
        else {
          // Rows that change in place belong to events that the checkpoint has passed, so it no longer vouches for those.
          if (!this.#hasMoved(checkpoint.partition)) checkpoint.position = 0;
          await addToBacklog(this.#tx, checkpoint, tenant, { ...write, rows });
        }
      }
      if (runs.length > 0)
        direct.push(runs.length === byTenant(write.rows).size ? write : { ...write, rows: runs.flat() });
    }
    if (direct.length > 0) await derivation?.apply(this.contextOf(id), mergeChanges(direct));
  }

  /** A derived partition that has taken all its changes stands where the slowest of its inputs does. */
  async #advance(): Promise<void> {
    const current = [...this.#locked.values()]
      .map(({ checkpoint }) => checkpoint)
      .filter(({ generation, position, backlog, filled_to }) => {
        const { paused } = (this.#nodes.get(generation) as GraphNode).generation;
        return !hasMissedChanges(position) && !backlog && filled_to === null && !paused;
      })
      .sort((a, b) => a.generation - b.generation);
    const inputsFor = ({ generation }: Checkpoint): readonly number[] => this.#nodes.get(generation)?.inputs ?? [];
    const known = (id: number, partition: number): number | undefined =>
      this.#moved.get(id)?.get(partition) ?? this.#checkpoint(id, partition)?.position;
    const unknown = current.flatMap((each) => inputsFor(each).filter((id) => known(id, each.partition) === undefined));
    const stored = await readPositions(this.#tx, [...new Set(unknown)]);
    for (const checkpoint of current) {
      const { partition, position } = checkpoint;
      const positions = inputsFor(checkpoint).map((id) => known(id, partition) ?? stored.get(id)?.[partition] ?? 0);
      checkpoint.position = Math.max(position, Math.min(...positions));
    }
  }

  #dependents(): GraphNode[] {
    const derived = [...this.#nodes.values()].filter(({ inputs }) => inputs.length > 0);
    return derived.sort((a, b) => a.generation.id - b.generation.id);
  }

  #hasMoved(partition: number): boolean {
    return [...this.#moved.values()].some((positions) => positions.has(partition));
  }

  #checkpoint(generation: number, partition: number): Checkpoint | undefined {
    return this.#locked.get(keyOf(generation, partition))?.checkpoint;
  }

  #partitionOf(tenant: unknown): number {
    const partition = this.#partitions.get(tenant) ?? partitionOf(tenant as string, PARTITIONS);
    this.#partitions.set(tenant, partition);
    return partition;
  }
}

function addBytes(sum: number, { before, after }: RowChange): number {
  return sum + (before ? bytesOfRow(before) : 0) + (after ? bytesOfRow(after) : 0);
}

const tenantsOfWrites = new WeakMap<readonly RowChange[], ReadonlyMap<string, readonly RowChange[]>>();

/** It is worked out once, however many dependents take the rows. */
function byTenant(rows: readonly RowChange[]): ReadonlyMap<string, readonly RowChange[]> {
  const tenantOf = (change: RowChange): string => rowOf(change)[0] as string;
  let grouped = tenantsOfWrites.get(rows);
  if (grouped) return grouped;
  const first = rows[0] && tenantOf(rows[0]);
  grouped =
    first && rows.every((change) => tenantOf(change) === first) ? new Map([[first, rows]]) : groupBy(rows, tenantOf);
  tenantsOfWrites.set(rows, grouped);
  return grouped;
}

function keyOf(generation: number, partition: number): number {
  return generation * PARTITIONS + partition;
}

function take(queues: Map<number, ChangedRows[]>, id: number): ChangedRows[] {
  const writes = queues.get(id) ?? [];
  queues.delete(id);
  return writes;
}
