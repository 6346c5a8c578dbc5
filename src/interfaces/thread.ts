// The entry of a worker thread. It loads the config, and then folds the ranges that `runner/threads` posts to it.

import { statSync } from 'node:fs';
import { Session } from 'node:inspector';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { VERSION } from '../common/version.js';
import type { Table } from '../read-models/tables/define/define-table.js';
import { TableModel } from '../read-models/tables/table-model.js';
import { Graph } from '../runner/graph/graph.js';
import { RangeFold } from '../runner/threads/range-fold.js';
import type { ThreadData, ThreadMessage } from '../runner/threads/threads.js';
import { loadConfig } from './cli/load-config.js';

const port = parentPort as MessagePort;
const { diascopeConfig, loadedAt, version } = workerData as ThreadData;
if (version !== VERSION)
  throw new Error(`${diascopeConfig} imports Diascope ${VERSION}, and this process runs ${version}.`);
const { tables = [] } = await loadConfig(diascopeConfig);

/** Only the inspector lists the modules that Node.js has imported itself. Those that the loader has compiled are in the cache. */
function loadedFiles(): string[] {
  const files = [diascopeConfig, ...Object.keys(createRequire(import.meta.url).cache)];
  const session = new Session();
  session.connect();
  session.on('Debugger.scriptParsed', ({ params: { url } }) => {
    if (url.startsWith('file:')) files.push(fileURLToPath(url));
  });
  session.post('Debugger.enable');
  session.disconnect();
  return files;
}

for (const file of loadedFiles()) {
  const changedAt = Math.floor(statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0);
  if (changedAt > loadedAt) throw new Error(`${file} has changed since this process loaded it.`);
}

const graph = new Graph();
const models = (tables as Table[])
  .filter(({ kind, store }) => kind === 'table' && store === undefined)
  .map((table) => new TableModel(table, graph));
let range: RangeFold | undefined;

function answer(message: ThreadMessage): unknown {
  if ('page' in message) return range?.add(message.page);
  const ended = range?.end();
  range = 'start' in message ? new RangeFold(models, message.start) : undefined;
  return ended;
}

port.on('message', (message: ThreadMessage) => port.postMessage(answer(message)));
port.postMessage('loaded');
