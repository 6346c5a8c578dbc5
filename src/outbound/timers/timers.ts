import { dropStorage } from '../../read-models/tables/store/generation-storage.js';
import type { Tables } from '../../read-models/tables/tables.js';
import { dropReadModel } from '../../runner/drop-read-model.js';
import { fenceWriters } from '../../runner/graph/edges.js';
import { retire } from '../../runner/rebuild/retire.js';
import type { Timer } from './define-timer.js';
import { learnTimers } from './learned-times.js';
import { type TimerHost, TimerJob } from './timer-job.js';
import { TimerModel } from './timer-model.js';

/** The timers of an open app. */
export class Timers {
  readonly models: readonly TimerModel[];
  readonly jobs: readonly TimerJob[];
  readonly #host: TimerHost;

  constructor(host: TimerHost, tables: Tables, timers: readonly Timer[]) {
    this.#host = host;
    this.models = timers.map((timer) => new TimerModel(timer, tables.model(timer.from.name)));
    this.jobs = this.models.map((model) => new TimerJob(host, model));
  }

  /** Records when the store first learned of each timer. Earlier times do not fire. */
  register(time: number): Promise<void> {
    const names = this.models.map(({ name }) => name);
    return learnTimers(this.#host.db, names, time);
  }

  /** Makes the store forget a timer that the config no longer has. The events that it appended stay. */
  drop(name: string): Promise<void> {
    const { db, runner } = this.#host;
    return dropReadModel(db, runner.models, name, {
      noun: 'stored timer',
      kinds: ['timer'],
      async remove(tx, generation) {
        await fenceWriters(tx, [generation.id]);
        await retire(tx, { drop: dropStorage }, generation);
        await tx.run(tx.sql.deleteFrom('diascope_timers').where('name', '=', name));
      },
    });
  }
}
