import { fork } from 'node:child_process';
import { once } from 'node:events';
import { settle, withDatabase } from './databases.js';

/** Runs one step of one side in a new process, so that no side inherits another's heap or compiled code. */
async function inOwnProcess(task) {
  const child = fork(new URL('./step.js', import.meta.url), [JSON.stringify(task)], { stdio: ['ignore', 2, 2, 'ipc'] });
  let figures;
  child.on('message', (message) => {
    figures = message;
  });
  const [code, signal] = await once(child, 'close');
  if (code !== 0 || !figures) throw new Error(`${task.side} failed in ${task.step} (${signal ?? `exit code ${code}`})`);
  return figures;
}

function measureSide(row, side, quick) {
  return withDatabase(row.database, async (database) => {
    const task = { module: row.module, row: row.name, side, context: { database, kind: row.database, quick } };
    if (row.sides[side].prepare) {
      await inOwnProcess({ ...task, step: 'prepare' });
      await settle(row.database, database);
    }
    return inOwnProcess({ ...task, step: 'measure' });
  });
}

/** Each side's figures, run by run. The sides take turns, in an order that reverses each time. */
export async function measureRow(row, { runs, quick }) {
  const sides = Object.keys(row.sides);
  const results = Object.fromEntries(sides.map((side) => [side, []]));
  for (let run = 0; run < runs; run++) {
    for (const side of run % 2 ? sides.toReversed() : sides) results[side].push(await measureSide(row, side, quick));
  }
  return results;
}
