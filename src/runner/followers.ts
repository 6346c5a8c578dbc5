import { Mutex } from '../common/mutex.js';
import type { Database } from '../db/database.js';
import { type Checkpoint, loadCheckpoints } from './checkpoints.js';
import { COMPARE_ONLY, findCodeChange } from './fingerprint/stored-fingerprint.js';
import { Follower } from './follower.js';
import { type Generation, generationsInUse, hasLostGeneration } from './generations.js';
import { discardsAhead } from './parking.js';
import { isGenerationOf, type ReadModel } from './read-model.js';

/** A follower for each live generation that this process's definitions can apply events to. */
export class Followers {
  /** The generations that were in use at the last refresh. */
  generations: readonly Generation[] = [];
  checkpoints: readonly Checkpoint[] = [];
  /** Called after each refresh, whoever asked for it. */
  onRefresh: (() => void) | undefined;
  readonly #db: Database;
  readonly #models: readonly ReadModel[];
  readonly #ofOtherCode = new Set<number>();
  /** The store's ID at the last refresh. */
  #storeId: string | undefined;
  #byGeneration = new Map<number, Follower>();
  readonly #refreshes = new Mutex();

  constructor(db: Database, models: readonly ReadModel[]) {
    this.#db = db;
    this.#models = models;
  }

  get all(): Follower[] {
    return [...this.#byGeneration.values()];
  }

  /** The followers of the named read models, or of all. */
  named(names?: readonly string[]): Follower[] {
    return this.all.filter(({ generation }) => names?.includes(generation.name) ?? true);
  }

  /** The followers whose read models are not paused. */
  active(names?: readonly string[]): Follower[] {
    return this.named(names).filter(({ generation }) => !generation.paused);
  }

  /** Whether this process defines the read model as it is live. */
  canRead(name: string): boolean {
    const live = this.generations.find((generation) => generation.name === name && generation.state === 'live');
    return live !== undefined && this.#models.some((model) => isGenerationOf(model, live));
  }

  /** The definition with which this process may write the generation, as far as the last refresh tells. */
  writerOf(generation: Generation): ReadModel | undefined {
    if (this.#ofOtherCode.has(generation.id)) return undefined;
    return this.#models.find((model) => isGenerationOf(model, generation));
  }

  /** Learns what other processes have done to generations and checkpoints. */
  refresh(): Promise<Generation[]> {
    return this.#refreshes.take(() => this.#load());
  }

  async #load(): Promise<Generation[]> {
    if (this.#models.length === 0) return [];
    // Checkpoints come first: a pause or a discard that the later reads miss has fenced them, and so is not ignored.
    const checkpoints = await loadCheckpoints(this.#db);
    const generations = await generationsInUse(this.#db);
    const storeId = this.#db.history.newest?.storeId;
    if (await hasLostGeneration(this.#db, this.generations, generations)) {
      // A follower may hold an id that is another generation's by now.
      await this.#db.history.reportLoss(this.#storeId);
      this.#byGeneration.clear();
      this.generations = [];
      return this.#load();
    }
    this.#storeId = storeId;
    const discards = await discardsAhead(this.#db);
    const followers = new Map<number, Follower>();
    for (const generation of generations) {
      const model = this.writerOf(generation);
      const own = checkpoints.filter((checkpoint) => checkpoint.generation === generation.id);
      if (!model || model.inputs || generation.state !== 'live' || own.length === 0) continue;
      if (await this.#isOfOtherCode(model, generation)) continue;
      const isNew = own.every(({ position }) => position === 0);
      const follower =
        this.#byGeneration.get(generation.id) ?? new Follower(generation, model.consumer(generation, isNew));
      follower.generation = generation;
      if (!follower.pass) follower.discarded = discards.get(generation.id);
      follower.adopt(own);
      followers.set(generation.id, follower);
    }
    this.#byGeneration = followers;
    this.generations = generations;
    this.checkpoints = checkpoints;
    this.onRefresh?.();
    return generations;
  }

  /** Checks the code fingerprint of a generation that was swapped in after this process started. */
  async #isOfOtherCode({ codeCheck }: ReadModel, { id }: Generation): Promise<boolean> {
    if (this.generations.length === 0 || this.#byGeneration.has(id)) return false;
    if (await findCodeChange(this.#db, codeCheck, id, COMPARE_ONLY)) this.#ofOtherCode.add(id);
    return this.#ofOtherCode.has(id);
  }
}
