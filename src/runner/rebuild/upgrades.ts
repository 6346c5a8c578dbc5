import { hasCode } from '../../common/errors.js';
import type { Mutex } from '../../common/mutex.js';
import type { Transaction } from '../../db/database.js';
import { inShortTransactions } from '../../db/short-transactions.js';
import { AHEAD_OF_LOG } from '../checkpoints.js';
import { BRIEF, type Effort, findCodeChange } from '../fingerprint/stored-fingerprint.js';
import type { Followers } from '../followers.js';
import type { Generation } from '../generations.js';
import { DerivedWriter, isBehind } from '../graph/derived.js';
import { isOutdated } from '../graph/edges.js';
import { withInputs } from '../graph/graph.js';
import type { Job } from '../job.js';
import {
  codeChangedError,
  isGenerationOf,
  type ReadModel,
  refuseDowngrade,
  refuseSilentChange,
} from '../read-model.js';
import type { RebuildRequest } from './begin.js';
import { rebuild } from './rebuild.js';
import { isBeingRebuilt } from './rebuild-record.js';
import type { RebuildResult } from './rebuild-types.js';
import type { BuildContext } from './replay.js';

const POLL_MS = 1000;
/** A refused version waits for an operator. A process checks on it at this interval, and does not build it again. */
const REFUSED_POLL_MS = 60_000;
/** The least time between two searches for more samples. */
const SAMPLING_MS = 10_000;
/** A search takes at most this long, and the next one waits for this many times as long as it took. */
const LONGEST_SAMPLING_MS = 500;
const SAMPLING_REST_FACTOR = 50;
/** What all the read models together may add to `close()`. */
const CLOSING_SAMPLING_MS = 500;

export interface MigrateOptions {
  /** Swaps a version in although it parks events that the old one has applied, which is otherwise refused. */
  readonly acceptLoss?: boolean | undefined;
  readonly onProgress?: ((progress: { position: number; head: number }) => void) | undefined;
  readonly signal?: AbortSignal | undefined;
}

function positionsTo(onProgress: MigrateOptions['onProgress']): RebuildRequest['onProgress'] {
  return (progress) => progress.phase === 'listing' || onProgress?.(progress);
}

/** Keeps one read model's live generation in step with this process's definition of it. */
export class Upgrades {
  readonly model: ReadModel;
  readonly #context: BuildContext;
  readonly #followers: Followers;
  /** The generation whose fingerprint this process's code last matched. */
  #checked: number | undefined;
  #sampledAt: string | undefined;
  #refusedUntil = 0;
  #nextSamplingAt = 0;
  /** False in a process that only reads, which must leave the fingerprint alone. */
  #isInUse = false;
  readonly #rebuilds: Mutex;
  /** Whether this process has built its version from the start, so that the dead letters are those of its own code. */
  #hasBuilt = false;

  constructor(context: BuildContext, followers: Followers, model: ReadModel) {
    this.#context = context;
    this.#followers = followers;
    this.model = model;
    this.#rebuilds = context.graph.rebuildMutex(model);
  }

  get job(): Job {
    const step = async (): Promise<boolean> => {
      await this.#unlessRefused(() => this.upgrade());
      if (performance.now() >= this.#nextSamplingAt) await this.#sample(LONGEST_SAMPLING_MS);
      return false;
    };
    return { name: this.model.name, phase: 'delivery', pollMs: POLL_MS, step };
  }

  /** Throws when the definition has changed at the same version, or else under `dev` rebuilds. */
  async check(dev: boolean): Promise<void> {
    const live = this.#live;
    if (!live) return;
    try {
      refuseSilentChange(this.model, live);
      if (isGenerationOf(this.model, live) && this.#checked !== live.id) await this.#checkCode(live, BRIEF);
      this.#isInUse = true;
    } catch (error) {
      if (!dev || !hasCode(error, 'DEFINITION_CHANGED')) throw error;
      await this.rebuild({ source: false });
    }
  }

  /** Whether this process has a higher version than the one that serves, and no other has one higher still. */
  get isDue(): boolean {
    return this.#live !== undefined && this.#live.version < this.model.version && !this.#newer;
  }

  /** Applies a derived read model's backlog, and rebuilds one that has missed changes. It goes by the last refresh. */
  async repair(): Promise<void> {
    const { db, graph, signal } = this.#context;
    const { generations, checkpoints } = this.#followers;
    const live = this.#repairable;
    if (!live) return;
    if (isOutdated(live, generations, checkpoints)) await this.#unlessRefused(() => this.fill());
    else if (isBehind(live, checkpoints)) {
      const step = async (tx: Transaction): Promise<boolean> =>
        (await DerivedWriter.lock(tx, graph, live.id))?.step() ?? true;
      await inShortTransactions(db, undefined, async (tx: Transaction) => signal.aborted || step(tx));
      await this.#followers.refresh();
    }
  }

  /** Builds a derived read model that has missed changes, as one has that was added to tables with rows. */
  async fill({ onProgress, signal, acceptLoss }: MigrateOptions = {}): Promise<boolean> {
    const { generations, checkpoints } = this.#followers;
    const live = this.#repairable;
    if (!live || !isOutdated(live, generations, checkpoints)) return false;
    const isDone = ({ id }: Generation): boolean => id !== live.id;
    await this.rebuild({ isDone, keepParked: true, acceptLoss, signal, onProgress: positionsTo(onProgress) });
    return true;
  }

  /** The live generation of a derived read model, if this process can compute it from its inputs as they are. */
  get #repairable(): Generation | undefined {
    const { graph } = this.#context;
    const { generations, checkpoints } = this.#followers;
    const live = this.#live;
    if (!this.model.inputs || !live || live.paused) return undefined;
    const inputs = withInputs(this.model).map(({ name }) =>
      generations.find((each) => each.name === name && each.state === 'live'),
    );
    // An input that is itself due for a rebuild takes this one along.
    const isReadable = (each: Generation | undefined): boolean =>
      !!each && !!graph.definitionOf(each) && (each === live || !isOutdated(each, generations, checkpoints));
    return inputs.every(isReadable) ? live : undefined;
  }

  /** Builds and swaps in a higher version. The source is not asked, since it may not be up while a release rolls out. */
  async upgrade({ onProgress, signal, acceptLoss }: MigrateOptions = {}): Promise<boolean> {
    const isDone = ({ version }: Generation): boolean => version >= this.model.version;
    if (!this.isDue) return false;
    // Otherwise each process of a release would make the others start again.
    const keepParked = this.#hasBuilt || (await isBeingRebuilt(this.#context.db, this.model.name));
    this.#hasBuilt ||= !keepParked;
    await this.rebuild({ source: false, isDone, keepParked, acceptLoss, signal, onProgress: positionsTo(onProgress) });
    return true;
  }

  /** Throws if a higher version keeps this process from applying events. */
  refuseOutdated(): void {
    const [live, newer] = [this.#live, this.#newer];
    if (newer && live?.version !== this.model.version) refuseDowngrade(this.model, newer);
  }

  /** Within this process, only one rebuild runs at a time among read models that are connected in the graph. */
  rebuild(request: RebuildRequest): Promise<RebuildResult> {
    return this.#rebuilds.take(async () => {
      const result = await rebuild(this.#context, this.model, request).catch((err: unknown) => {
        if (hasCode(err, 'REBUILD_REFUSED', 'SWAP_REFUSED'))
          this.#context.logger.error({ readModel: this.model.name, err }, 'A rebuild was refused');
        throw err;
      });
      this.#isInUse = true;
      await this.#followers.refresh();
      this.#context.logger.info({ readModel: result.name, generation: result.generation }, 'Rebuilt');
      return result;
    });
  }

  /** Resolves once no rebuild is under way, and the fingerprint covers what this process applied. */
  async settled(): Promise<void> {
    await this.#rebuilds.settled();
    const ms = CLOSING_SAMPLING_MS / Math.max(1, this.#followers.all.length);
    if (this.#isInUse) await this.#sample(ms).catch(() => {});
  }

  /** For a rebuild that nobody asked for. A refusal is logged and shows in status, and is not soon tried again. */
  async #unlessRefused(build: () => Promise<unknown>): Promise<void> {
    if (performance.now() < this.#refusedUntil) return;
    await build().catch((error: unknown) => {
      if (!hasCode(error, 'REBUILD_REFUSED')) throw error;
      this.#refusedUntil = performance.now() + REFUSED_POLL_MS;
    });
  }

  /** Extends the fingerprint, if events have been applied since that was last done. */
  async #sample(ms: number): Promise<void> {
    const live = this.#live;
    if (!live || !isGenerationOf(this.model, live)) return;
    const state = `${live.id} ${this.#progress()}`;
    if (state === this.#sampledAt) return;
    const start = performance.now();
    await this.#checkCode(live, { events: Number.POSITIVE_INFINITY, ms });
    const spentMs = performance.now() - start;
    // A check that ran out of time has more to do, though nothing new may be applied.
    this.#sampledAt = spentMs < ms ? state : undefined;
    if (this.#progress() > 0) this.#nextSamplingAt = start + Math.max(SAMPLING_MS, SAMPLING_REST_FACTOR * spentMs);
  }

  async #checkCode(live: Generation, effort: Effort): Promise<void> {
    const changed = await findCodeChange(this.#context.db, this.model.codeCheck, live.id, effort);
    if (changed) throw codeChangedError(this.model, changed);
    this.#checked = live.id;
  }

  /** Rises whenever the read model, or a table that it derives from, applies events. */
  #progress(): number {
    const followers = this.#followers.named(withInputs(this.model).map(({ name }) => name));
    // An atomic projector's checkpoint never moves, so it does not show whether events were applied.
    if (followers.some(({ position }) => position >= AHEAD_OF_LOG)) return performance.now();
    return followers.flatMap(({ checkpoints }) => checkpoints).reduce((sum, { position }) => sum + position, 0);
  }

  get #generations(): Generation[] {
    return this.#followers.generations.filter(({ name }) => name === this.model.name);
  }

  /** A generation of a higher version that serves, or is on its way to. */
  get #newer(): Generation | undefined {
    return this.#generations.find(({ version, refusal }) => version > this.model.version && refusal === null);
  }

  get #live(): Generation | undefined {
    return this.#generations.find(({ state }) => state === 'live');
  }
}
