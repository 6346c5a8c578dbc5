// Work on a derived generation that no write to its inputs sets off: filling it, and applying its backlog.
//
//   building: backfill the source page by page ─▶ swap ─▶ live: takes each change ◀─▶ has a backlog
//        ▲                                                  │ an input is replaced without it, or the backlog overflows
//        └───────────────────── rebuilt ◀───────────── outdated

import type { Transaction } from '../../db/database.js';
import { keyedPages } from '../../db/keyed-pages.js';
import type { RowShape } from '../../db/row-shape.js';
import { bytesOfRow } from '../../db/wide-rows.js';
import { type Checkpoint, fenceGeneration } from '../checkpoints.js';
import type { Generation } from '../generations.js';
import { takeBacklog } from './backlog.js';
import { type Derivation, type DerivationContext, mergeChanges } from './change-set.js';
import { loadDownstream, Propagation } from './changes.js';
import { hasMissedChanges, inputsOf } from './edges.js';
import type { Graph } from './graph.js';

/** One transaction does about this much of a backfill or of a backlog, since the inputs' writers wait for it. */
const ROWS_PER_STEP = 2000;
const BYTES_PER_STEP = 2 ** 20;

/** A derived generation that a transaction has locked. No change to its inputs can commit meanwhile. */
export class DerivedWriter {
  readonly generation: Generation;
  readonly derivation: Derivation;
  readonly context: DerivationContext;
  readonly #checkpoints: readonly Checkpoint[];

  private constructor(generation: Generation, derivation: Derivation, changes: Propagation, locked: Checkpoint[]) {
    this.generation = generation;
    this.derivation = derivation;
    this.context = changes.contextOf(generation.id);
    this.#checkpoints = changes.adopt(locked);
  }

  /** Undefined when the generation is gone or outdated, or this process cannot run it. */
  static async lock(tx: Transaction, graph: Graph, id: number): Promise<DerivedWriter | undefined> {
    const checkpoints = await fenceGeneration(tx, id);
    const nodes = await loadDownstream(tx, graph, id);
    const [own] = nodes;
    if (own?.generation.id !== id || !own.derivation) return undefined;
    if (checkpoints.some(({ position }) => hasMissedChanges(position))) return undefined;
    return new DerivedWriter(own.generation, own.derivation, Propagation.of(tx, nodes), checkpoints);
  }

  get isOutdated(): boolean {
    return this.#checkpoints.some(({ position }) => hasMissedChanges(position));
  }

  /** Applies the backlog of all tenants or of one, until `limit` rows are done. False when some may be left. */
  async applyBacklog({
    tenant,
    limit = Number.POSITIVE_INFINITY,
  }: {
    tenant?: string;
    limit?: number;
  } = {}): Promise<boolean> {
    let count = 0;
    for (const checkpoint of this.#checkpoints) {
      for await (const writes of takeBacklog(this.context.tx, checkpoint, this.derivation.inputs, tenant)) {
        await this.derivation.apply(this.context, mergeChanges(writes), writes);
        for (const { rows } of writes) count += rows.length;
        if (count >= limit) return false;
      }
    }
    return true;
  }

  /** Does a bounded part of the backlog, and then of the backfill. False while more of either is left. */
  async step(): Promise<boolean> {
    // A page shows the source as it is now, so the changes up to now must first reach the rows before it.
    if (!(await this.applyBacklog({ limit: ROWS_PER_STEP }))) return false;
    const filledTo = this.#checkpoints[0]?.filled_to;
    if (!filledTo) return true;
    const source = this.derivation.inputs[0] as RowShape;
    let [cursor, count, bytes]: [string | null, number, number] = [null, 0, 0];
    for await (const page of keyedPages(this.context.tx, source, { after: JSON.parse(filledTo) })) {
      const last = page.findIndex((row) => {
        bytes += bytesOfRow(row);
        return ++count === ROWS_PER_STEP || bytes >= BYTES_PER_STEP;
      });
      const rows = last < 0 ? page : page.slice(0, last + 1);
      await this.derivation.add(this.context, rows);
      if (last < 0) continue;
      cursor = JSON.stringify(rows.at(-1)?.slice(0, source.keyLength));
      break;
    }
    for (const checkpoint of this.#checkpoints) checkpoint.filled_to = cursor;
    return cursor === null;
  }
}

/** Whether a derived generation stands behind its inputs, or has a backlog. */
export function isBehind(generation: Generation, checkpoints: readonly Checkpoint[]): boolean {
  const inputs = checkpoints.filter((each) => inputsOf(generation).includes(each.generation));
  return checkpoints.some(
    ({ generation: id, partition, position, backlog }) =>
      id === generation.id &&
      (backlog || inputs.every((input) => input.partition !== partition || input.position > position)),
  );
}
