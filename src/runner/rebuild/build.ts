// Takes the new generations of one rebuild to their swap. No worker follows them: whoever rebuilds drives them, with
// their own code.
//
//   replay the log ─▶ backfill what derives from it ─▶ take in what came meanwhile ─▶ swap all in one transaction
//        ▲                                                                             │ a checkpoint has moved
//        └─────────────── stand by while another process is getting on with it ◀───────┘

import { setTimeout as sleep } from 'node:timers/promises';
import { DiascopeError, hasCode } from '../../common/errors.js';
import type { Transaction } from '../../db/database.js';
import { isUnavailable } from '../../db/database-error.js';
import { inShortTransactions } from '../../db/short-transactions.js';
import { TailLeftError } from '../batch-group.js';
import { CheckpointMovedError, loadCheckpoints, lowestPosition } from '../checkpoints.js';
import { isEventFault } from '../consumer.js';
import { BRIEF, findCodeChange } from '../fingerprint/stored-fingerprint.js';
import { type Generation, generationsInUse, generationsOf, liveGeneration } from '../generations.js';
import type { Derivation } from '../graph/change-set.js';
import { DerivedWriter } from '../graph/derived.js';
import { inputsOf, isDerived, withUpstream } from '../graph/edges.js';
import { type DerivedModel, isGenerationOf, type ReadModel } from '../read-model.js';
import { beginDerived, type Member, type RebuildRequest, supersededError } from './begin.js';
import type { BuildContext, Replay } from './replay.js';
import { swap } from './swap.js';

const STAND_BY_MS = 1000;
const SWAP_ATTEMPTS = 10;

export class Build {
  readonly #context: BuildContext;
  /** The read model whose rebuild was asked for. */
  readonly #subject: ReadModel;
  readonly #models: readonly ReadModel[];
  readonly #replays: readonly Replay[];
  readonly #request: RebuildRequest;
  #derived: readonly Member<DerivedModel>[] = [];

  constructor(
    context: BuildContext,
    subject: ReadModel,
    models: readonly ReadModel[],
    replays: readonly Replay[],
    request: RebuildRequest,
  ) {
    this.#context = context;
    this.#subject = subject;
    this.#models = models;
    this.#replays = replays;
    this.#request = request;
  }

  get members(): Member[] {
    return [...this.#replays, ...this.#derived];
  }

  /** Resolves once the generations are live, or another process has swapped one of them in. */
  async run(): Promise<void> {
    const { db, graph, signal } = this.#context;
    try {
      await this.#indexEarlyIfRefused();
      for (let attempt = 1; await this.#reload(); ) {
        let isSwapping = false;
        try {
          for (const replay of this.#replays) await replay.fill();
          if (!(await this.#fillDerived())) return;
          isSwapping = true;
          for (const { name, lifecycle } of this.#models)
            for (const each of await generationsOf(db, name)) await lifecycle.clearForSwap?.(db, each);
          for (const replay of this.#replays) await replay.closeIn();
          for (const { generation } of this.#derived) await this.#catchUp(generation);
          this.#replays[0]?.report('swapping');
          signal.throwIfAborted();
          const options = { ...this.#request, subject: this.#subject.name };
          return await db.transaction((tx) => swap(tx, this.#context, this.#replays, this.#derived, options));
        } catch (error) {
          if (error instanceof TailLeftError) continue;
          if (error instanceof CheckpointMovedError) await this.#standBy();
          else if (!isSwapping || !isTransient(error) || attempt++ === SWAP_ATTEMPTS) throw error;
        }
      }
    } finally {
      for (const { generation } of this.#derived) graph.building.delete(generation.id);
    }
  }

  /**
   * The indexes that derived read models need are made fastest on a full table. But a value that is too long for one has
   * had its event parked, and would now be stored and keep the index from being made. They must then be there first.
   */
  async #indexEarlyIfRefused(): Promise<void> {
    const { db } = this.#context;
    const derived = this.#models.filter((model) => model.inputs !== undefined);
    if (derived.length === 0 || this.#replays.length === 0) return;
    const live = (await generationsInUse(db)).filter(({ state }) => state === 'live');
    const replaced = live
      .filter(({ name }) => this.#replays.some(({ model }) => model.name === name))
      .map(({ id }) => id);
    const refused = db.sql.selectFrom('diascope_dead_letters').select('sequence').where('code', '=', 'DATA_REFUSED');
    if ((await db.all(refused.where('generation', 'in', [0, ...replaced]).limit(1))).length === 0) return;
    const newest = [...this.#replays.map(({ generation }) => generation), ...live];
    for (const model of derived) {
      const own = live.find(({ name }) => name === model.name);
      const inputs = model.inputs.map((input) => newest.find((each) => isGenerationOf(input, each)));
      if (own && inputs.every((input) => input !== undefined))
        await this.#addIndexes(model, model.derivation(own, inputs));
    }
  }

  async #addIndexes({ name }: DerivedModel, derivation: Derivation): Promise<void> {
    const { db, signal } = this.#context;
    for (const index of derivation.indexes(db.dialect)) {
      await db.addIndex(index, signal).catch((cause: unknown) => {
        if (!hasCode(cause, 'DATA_REFUSED')) throw cause;
        const problem = `${name} needs an index on the \`by\` columns of a relation, and a stored value is too long for it.`;
        const advice =
          "List those columns in their table's `indexes` and raise its version, so that the event is parked.";
        throw new DiascopeError('DATA_REFUSED', `${problem} ${advice}`, { cause });
      });
    }
  }

  /** False when there is nothing left to do. */
  async #fillDerived(): Promise<boolean> {
    const { db, graph } = this.#context;
    const models = this.#models.filter((model) => model.inputs !== undefined);
    if (models.length === 0) return true;
    const request = { ...this.#request, restart: this.#request.restart && this.#derived.length === 0 };
    const derived = await beginDerived(db, this.#subject, models, this.#replays, request);
    if (!derived) return false;
    for (const { generation } of this.#derived) graph.building.delete(generation.id);
    for (const { generation } of derived) graph.building.add(generation.id);
    this.#derived = derived;
    // Adding a dependent has fenced the generations that it reads.
    if (!(await this.#reload())) return false;
    for (const { model, generation } of derived) {
      const inUse = await generationsInUse(db);
      const derivation = await graph.derivation(db, generation, inUse);
      if (!derivation) throw new CheckpointMovedError();
      const inputs = inUse.filter(({ id }) => inputsOf(generation).includes(id));
      await this.#addIndexes(model, derivation);
      await this.#awaitInputs(
        generation,
        withUpstream(
          inUse,
          inputs.map(({ id }) => id),
        ),
      );
      await this.#catchUp(generation);
      await findCodeChange(db, model.codeCheck, generation.id, BRIEF);
      await db.transaction(async (tx) => model.lifecycle.finish?.(tx, generation));
    }
    return true;
  }

  /** A table that is new to the store may be far behind. The swap must not take readers back to where it stands. */
  async #awaitInputs({ name }: Generation, upstream: readonly Generation[]): Promise<void> {
    const { db, advance } = this.#context;
    const positionOf = async (id: number): Promise<number> => lowestPosition(await loadCheckpoints(db, id));
    const served = await liveGeneration(db, name);
    for (const input of upstream.filter((each) => each.state === 'live' && !isDerived(each)))
      if (served && (await positionOf(input.id)) < (await positionOf(served.id))) await advance(input.name);
  }

  async #catchUp({ id }: Generation): Promise<void> {
    const { db, graph, signal } = this.#context;
    await inShortTransactions(db, signal, async (tx: Transaction) => {
      const writer = await DerivedWriter.lock(tx, graph, id);
      if (writer?.generation.state !== 'building') throw new CheckpointMovedError();
      return writer.step();
    });
  }

  /** False when another process has swapped one of the generations in. */
  async #reload(): Promise<boolean> {
    for (const replay of this.#replays) if (!(await replay.reload())) return false;
    const own = this.#derived.find(({ model }) => model === this.#subject)?.generation;
    const stored = own && (await generationsOf(this.#context.db, own.name)).find(({ id }) => id === own.id);
    if (own && !stored) throw supersededError(own.name);
    return stored?.state !== 'live';
  }

  /** Waits for as long as the checkpoints keep moving. */
  async #standBy(): Promise<void> {
    const { signal } = this.#context;
    const revisions = (): string => this.#replays.map(({ follower }) => follower.checkpoints[0]?.revision).join();
    for (let seen: string | undefined; (await this.#reload()) && seen !== revisions(); ) {
      seen = revisions();
      this.#replays[0]?.report('folding');
      await sleep(STAND_BY_MS, undefined, { signal }).catch(() => {});
      signal.throwIfAborted();
    }
  }
}

/**
 * Whether the swap may succeed later: a long reader holds a lock, or a shared scan must first park one of the last
 * events.
 */
function isTransient(error: unknown): boolean {
  return isEventFault(error) || isUnavailable(error);
}
