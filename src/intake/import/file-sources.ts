// The ids that an import makes begin with a hash of the file's name and of all its records. So a file that has grown is
// known by those ids alone: for each record, the store is asked for an id that an import ending there would have made.

import { createHash } from 'node:crypto';
import type { Database } from '../../db/database.js';
import { findStoredIds } from '../../log/stored-ids.js';
import type { EarlierImport, FileOutline } from './earlier-imports.js';
import { contentSource, importId } from './import-id.js';
import { RunSampler } from './overlap.js';

/** After a find, the records behind it are asked about again. Starting small keeps that cheap in a file that grew often. */
const FIRST_STEP = 16;

/** An event that needs an id. */
interface Unnamed {
  readonly ordinal: number;
  readonly tenant: string;
}

interface Ending {
  /** That of the last event up to the end of this record. */
  readonly ordinal: number;
  /** The first of the record's events that needs an id. */
  readonly unnamed: Unnamed | undefined;
  /** The source of an import that ended here. */
  readonly source: string;
}

/** Finds the source of each event of an input: that of the earliest import that had it, or else the whole input's. */
export class FileSources {
  readonly #db: Database;
  readonly #fileName: string | undefined;
  readonly #mayHaveGrown: boolean;
  readonly #digest = createHash('sha256');
  /** The earlier imports that the input begins with, by their last event. */
  readonly #earlier: (Ending & EarlierImport)[] = [];
  readonly #sampler = new RunSampler<Unnamed>();
  #unasked: Ending[] = [];
  /** The first event without an id behind those imports. The next import stored it before any other of its own. */
  #first: Unnamed | undefined;

  constructor(db: Database, fileName: string | undefined, mayHaveGrown: boolean) {
    this.#db = db;
    this.#fileName = fileName;
    this.#mayHaveGrown = mayHaveGrown && fileName !== undefined;
  }

  /** `allUnnamed` are the record's events that need an id. */
  add(text: string, ordinal: number, allUnnamed: readonly Unnamed[]): void {
    this.#digest.update(`${text}\n`);
    for (const each of allUnnamed) this.#sampler.add(each);
    const [unnamed] = allUnnamed;
    if (this.#mayHaveGrown && (unnamed || this.#first || this.#unasked.length > 0))
      this.#unasked.push({ ordinal, unnamed, source: this.#sourceSoFar() });
  }

  /** Looks for imports that ended at one of the records added since the last call. */
  async findEarlier(): Promise<void> {
    const endings = this.#unasked.splice(0);
    for (let start = 0, step = FIRST_STEP; start < endings.length; ) {
      this.#first ??= endings[start]?.unnamed;
      if (!this.#first) {
        start++;
        continue;
      }
      const { tenant, ordinal } = this.#first;
      const asked = endings.slice(start, start + step);
      const keys = asked.map(({ source }) => ({ tenant, id: importId(source, ordinal) }));
      const stored = (await findStoredIds(this.#db, keys)).get(tenant);
      const found = keys.findIndex(({ id }) => stored?.has(id));
      if (found >= 0) {
        this.#earlier.push({ ...(asked[found] as Ending), tenant });
        this.#first = undefined;
      }
      [start, step] = found < 0 ? [start + step, step * 4] : [start + found + 1, FIRST_STEP];
    }
  }

  /** Call it once the whole input has been added and looked for. */
  finish(): (ordinal: number) => string {
    const [earlier, whole] = [this.#earlier, this.#sourceSoFar()];
    let at = 0;
    return (ordinal) => {
      // Events are asked for in order, once in each pass over the input.
      if (ordinal <= (earlier[at - 1]?.ordinal ?? 0)) at = 0;
      while (ordinal > (earlier[at]?.ordinal ?? ordinal)) at++;
      return earlier[at]?.source ?? whole;
    };
  }

  /** Call it with `finish`. Undefined for a pipe, and if no event needs a new id. */
  outline(): FileOutline | undefined {
    const [fileName, sample, sourceOf] = [this.#fileName, this.#sampler.sample, this.finish()];
    const start = this.#mayHaveGrown ? this.#first : sample[0]?.[1];
    if (fileName === undefined || !start) return undefined;
    return {
      fileName,
      earlier: this.#earlier,
      own: { ...start, source: this.#sourceSoFar() },
      sample: sample.map(([index, { tenant, ordinal }]) => ({
        tenant,
        id: importId(sourceOf(ordinal), ordinal),
        index,
      })),
    };
  }

  #sourceSoFar(): string {
    return contentSource(this.#fileName, this.#digest.copy().digest('hex'));
  }
}
