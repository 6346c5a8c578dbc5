import { fork } from 'node:child_process';
import { once } from 'node:events';
import { settle, withDatabase } from './databases.js';
import { onRelease, RELEASE } from './release.js';

/** Runs one step of one side in a new process, so that no side inherits another's heap or compiled code. */
async function inOwnProcess(task) {
  const child = fork(new URL('./step.js', import.meta.url), [JSON.stringify(task)], { stdio: ['ignore', 2, 2, 'ipc'] });
  let figures;
  child.on('message', (message) => {
    figures = message;
  });
  const [code, signal] = await once(child, 'close');
  if (code !== 0 || !figures)
    throw new Error(`${task.side ?? 'The row'} failed in ${task.step} (${signal ?? `exit code ${code}`})`);
  return figures;
}

/** Gives `work` the task with a new database, which has been prepared if `isPrepared`. */
function onNewDatabase(row, { module, side, quick, isPrepared }, work) {
  return withDatabase(row.database, async (database) => {
    const task = { module, row: row.name, side, context: { database, kind: row.database, quick } };
    if (isPrepared) {
      await inOwnProcess({ ...task, step: 'prepare' });
      await settle(row.database, database);
    }
    return work(task);
  });
}

function measureSide(row, name, quick) {
  const [module, side] = name === RELEASE ? [onRelease(row.module), Object.keys(row.sides)[0]] : [row.module, name];
  return onNewDatabase(row, { module, side, quick, isPrepared: row.sides[side].prepare !== undefined }, (task) =>
    inOwnProcess({ ...task, step: 'measure' }),
  );
}

/** The figures of our side and of each side that a target names, run by run. They take turns, in an order that reverses each time. */
export function measureRow(row, { runs, quick }) {
  const sides = [...new Set([Object.keys(row.sides)[0], ...row.targets.flatMap(({ against }) => against ?? [])])];
  const inTurns = async (measure) => {
    const results = Object.fromEntries(sides.map((side) => [side, []]));
    for (let run = 0; run < runs; run++) {
      for (const side of run % 2 ? sides.toReversed() : sides) results[side].push(await measure(side));
    }
    return results;
  };
  if (!row.prepare) return inTurns((side) => measureSide(row, side, quick));
  if (sides.includes(RELEASE)) throw new Error('Its sides share a store, which the release cannot open.');
  return onNewDatabase(row, { module: row.module, quick, isPrepared: true }, (task) =>
    inTurns((side) => inOwnProcess({ ...task, side, step: 'measure' })),
  );
}
