import { userProject } from '../support/user-project.js';

export const EVENTS = 24_000;

/**
 * Its first mapper sleeps on the main thread until a worker thread has mapped an event, so that even this short log is a
 * large backlog on any machine. `IN_THREAD` is code that a thread runs for each event `e`, whose output is `row`.
 */
const CONFIG = `
import { appendFileSync, existsSync } from 'node:fs';
import { isMainThread, threadId } from 'node:worker_threads';
import { column, defineConfig, defineEvent, defineTable, delta, each, fullState, group, lookup } from 'diascope';
import { z } from 'zod';
import { BAD } from './titles.js';

export const Saved = defineEvent('saved', z.object({ n: z.int(), id: z.int(), version: z.int(), team: z.int(), title: z.string() }));
export const Renamed = defineEvent('renamed', z.object({ team: z.int(), name: z.string() }));

const inThread = new Function('e', 'row', 'existsSync', process.env.IN_THREAD ?? '');
let isSlow = process.env.SLOW !== undefined;
let hasMapped = false;

function map(e) {
  if (isMainThread && isSlow && e.n > 1100) {
    isSlow = !existsSync('mapped');
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, Number(process.env.SLOW));
  }
  if (!isMainThread && !hasMapped) appendFileSync('mapped', threadId + '\\n');
  hasMapped = true;
  if (e.title === BAD) throw new Error('No bad titles, as in event ' + e.n);
  const row = { team: e.team, title: e.title };
  if (!isMainThread) inThread(e, row, existsSync);
  return row;
}

export const tasks = defineTable('tasks', {
  key: { id: column.integer() },
  groups: {
    task: group({ version: 'version', owns: { team: column.integer(), title: column.text() }, on: [fullState(Saved, map)] }),
    saves: group({ owns: { saves: column.integer() }, on: [delta(Saved, () => ({ saves: 1 }))] }),
    team: lookup({ by: 'team', version: 'log', owns: { name: column.text() }, on: [fullState(Renamed, (e) => ({ name: e.name }))] }),
  },
});

export const words = defineTable('words', {
  key: { id: column.integer(), word: column.text() },
  groups: { words: group({ version: 'version', owns: {}, on: [each(Saved, (e) => [{ word: e.title.slice(-1) }])] }) },
});

export default defineConfig({ tables: [tasks, words], threads: 2 });
`;

/** `run ACTION` on the store at `DATABASE` prints the rows, the dead letters and the warnings. */
const PROGRAM = `
import { appendFileSync, existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { open } from 'diascope';
import config, { Renamed, Saved, tasks, words } from './diascope.config.js';

const [action] = process.argv.slice(2);
const warnings = [];
const logger = { info() {}, error() {}, warn: ({ err }) => err && warnings.push(err.message) };
const configModule = process.env.SLOW && (process.env.MODULE ?? new URL('./diascope.config.js', import.meta.url));
const app = await open({ ...config, configModule, logger, database: process.env.DATABASE });
const acme = app.tenant('acme');

function eventAt(n) {
  if (n % 97 === 0) return Renamed({ team: n % 7, name: 'team ' + n });
  const saved = { n, id: n % 200, version: n, team: n % 7, title: n % 1009 === 0 ? 'bad' : 'title ' + n };
  // Two events repeat the newest version of their rows: one soon after it, and one a few thousand events later.
  if (n === 2000 || n === 16_000) Object.assign(saved, { id: 1000, version: 1 });
  if (n === 16_001) Object.assign(saved, { id: 1000, version: 2 });
  if (n === 23_000 || n === 23_001) Object.assign(saved, { id: 1001, version: 1 });
  // A page that has the scan's separator in a text must be read again, which a thread cannot do.
  const id = process.env.ODD_IDS && n > 6000 && n % 500 === 0 ? 'odd\\u001f' + n : undefined;
  return Saved(saved, { id, identifiers: { person: n % 200 === 5 ? 'ann' : 'others' } });
}

async function fill(from, to, eventOf = eventAt) {
  for (let start = from; start < to; start += 2000) await acme.append(Array.from({ length: 2000 }, (_, at) => eventOf(start + at)));
}

async function waitFor(file) {
  while (!existsSync(file)) await sleep(5);
}

if (action === 'failover') {
  await fill(0, 2000);
  appendFileSync('filled', '');
  await waitFor('copied');
  await fill(2000, ${EVENTS}, (n) => Saved({ n, id: n % 300, version: 1e6 + n, team: 0, title: 'lost' }));
  await app.start();
  await waitFor('gone-back');
  // The first call may meet a connection that the failover has closed.
  while (!(await acme.read({ limit: 1 }).catch(() => {})));
  await fill(2000, ${EVENTS});
  appendFileSync('refilled', '');
} else if (!process.env.IS_FILLED) await fill(0, ${EVENTS});
if (action === 'fill') process.exit();
if (action === 'edit') appendFileSync(process.env.EDITED, '// A newer release.');
if (action === 'rebuild') for (const { name } of config.tables) await app.rebuild(name);
if (action === 'erase') {
  await app.start();
  if (process.env.SLOW) await waitFor('mapped');
  await acme.erase({ identifiers: { person: 'ann' } });
}
const done = app.catchUp();
// Without threads, the slow mapper would take its time.
const hurry = setInterval(() => warnings.length > 0 && appendFileSync('mapped', ''), 10);
await done.finally(() => clearInterval(hurry));

const rows = async (table) => (await acme.table(table).query({ limit: 500 })).rows;
const { deadLetters } = await app.deadLetters.list({ limit: 500 });
const parked = deadLetters.map(({ name, id, code, message }) => [name, id, code, message].join(' ')).sort();
console.log(JSON.stringify({ result: { tasks: await rows(tasks), words: await rows(words), parked }, warnings }));
await app.close();
`;

export function threadsProject() {
  const project = userProject();
  project.write('diascope.config.js', CONFIG);
  project.write('titles.js', "export const BAD = 'bad';");
  project.write('main.js', PROGRAM);
  return project;
}
