import { DiascopeError } from '../../../common/errors.js';
import { awaitToken, type FreshnessContext, type FreshnessOptions } from '../../../runner/freshness.js';
import { liveGeneration } from '../../../runner/generations.js';
import { isGenerationOf, refuseSilentChange } from '../../../runner/read-model.js';
import { cannotExplain } from '../explain/explain-row.js';
import { spaceName } from './spaces.js';
import type { TargetModel } from './target-model.js';
import { TargetSource } from './target-source.js';

/** For this long, reads do not ask the database again where the rows are. */
const TRUST_MS = 1000;

interface Place {
  readonly space: string;
  readonly mark: number;
  readonly source: TargetSource;
  readonly foundAt: number;
}

/** The live rows of a table in a store. Each read is checked against the store's mark, so lost rows are never served as absent. */
export class TargetRows {
  readonly model: TargetModel;
  readonly #app: FreshnessContext;
  #place: Place | undefined;
  /** A search that began before this was last raised may end after it, with the place of an earlier generation. */
  #doubts = 0;

  constructor(app: FreshnessContext, model: TargetModel) {
    this.#app = app;
    this.model = model;
    // What this process does itself, such as a reset, shows at once.
    app.db.signals.on('progress', () => this.#forget());
  }

  async isStale(tenant: string, options: FreshnessOptions): Promise<boolean> {
    const isFresh = await awaitToken(this.#app, this.model, tenant, options);
    this.#forget();
    return !isFresh;
  }

  async read<Result>(work: (source: TargetSource) => Promise<Result>): Promise<Result> {
    for (let attempt = 1; attempt <= 3; attempt++) {
      const known = this.#place;
      // A mark of 0 cannot tell a space that has been dropped.
      const place = known?.mark && performance.now() - known.foundAt < TRUST_MS ? known : await this.#find();
      const result = await work(place.source);
      if ((await this.model.store.mark(place.space)) >= place.mark) return result;
      this.#forget();
    }
    throw this.#refilling();
  }

  async explain(): Promise<never> {
    throw cannotExplain(this.model.plan);
  }

  #forget(): void {
    this.#place = undefined;
    this.#doubts++;
  }

  async #find(): Promise<Place> {
    const { model } = this;
    const [foundAt, doubts] = [performance.now(), this.#doubts];
    const generation = await liveGeneration(this.#app.db, model.name);
    if (generation) refuseSilentChange(model, generation);
    if (!generation || !isGenerationOf(model, generation))
      throw new DiascopeError('TABLE_NOT_READY', `The store has no version ${model.version} of ${model.name}.`);
    const space = await model.space(generation.id);
    if (!space) return this.#find();
    if (space.position < space.full_at) throw this.#refilling();
    const name = spaceName(space);
    const place = { space: name, mark: space.mark, source: new TargetSource(model, name), foundAt };
    if (doubts === this.#doubts) this.#place = place;
    return place;
  }

  #refilling(): DiascopeError {
    const { name, target } = this.model;
    return new DiascopeError(
      'TABLE_NOT_READY',
      `The store "${target}" lacks rows of ${name}, until a worker has filled it again.`,
    );
  }
}
