// The target folds the tenant's events with its own code, and its consumers ask their sources anew. If it parks an event
// that the source had applied, the move would take that event out of the served rows, as a bad release would.

import type { Database } from '../../db/database.js';
import type { Row } from '../../db/row-shape.js';
import { storeShape } from '../../db/store-tables.js';
import { type Generation, generationsInUse } from '../../runner/generations.js';
import { deadLettersOf, findLoss } from '../../runner/rebuild/lost-events.js';
import { sequencesIn } from './move-events.js';
import { type MoveRun, refused } from './move-state.js';

const SEQUENCE = storeShape('diascope_dead_letters').columns.findIndex(({ name }) => name === 'sequence');

/** Throws `MOVE_REFUSED` if a read model of the target has parked events that its namesake in the source has applied. */
export async function refuseLosses(run: MoveRun, except: readonly string[] = []): Promise<void> {
  const sources = await liveGenerations(run.source.db);
  for (const { id, name } of await liveGenerations(run.target.db)) {
    const live = sources.find((generation) => generation.name === name);
    if (!live || except.includes(name)) continue;
    const loss = await findLoss(run.source.db, live, inSource(run, deadLettersOf(run.target.db, id)));
    if (!loss) continue;
    const { count, first } = loss;
    throw refused(
      run.tenant,
      `${name} has parked ${count === 1 ? 'an event' : `${count} events`} in the target that it had applied in the ` +
        `source (${first.type}, ${first.code}). Retry or discard them with \`diascope dead-letters\` in the target ` +
        'and run the move again, or cancel it',
    );
  }
}

async function liveGenerations(db: Database): Promise<Generation[]> {
  return (await generationsInUse(db)).filter(({ state }) => state === 'live');
}

/** The tenant's among the target's dead letters, under the sequences that their events have in the source. */
async function* inSource(
  { tenant, source, target }: MoveRun,
  pages: ReturnType<typeof deadLettersOf>,
): AsyncGenerator<Row[]> {
  for await (const page of pages) {
    const deadLetters = new Map(page.map((row) => [row[SEQUENCE] as number, row]));
    const originals = await sequencesIn(source.db, target.db, tenant, [...deadLetters.keys()]);
    yield [...originals].map(([copy, original]) => (deadLetters.get(copy) as Row).with(SEQUENCE, original));
  }
}
