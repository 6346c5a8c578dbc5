// SQLite's file locks belong to the process, so two copies of SQLite in one process do not see each other's. Both would
// write at once, and the first to close would delete the write-ahead log that the other still commits to.

import { existsSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import Sqlite from 'better-sqlite3';
import { DiascopeError } from '../../common/errors.js';

/** The path of each loaded addon, by its file's identity. Links to one file are loaded once, and so are one copy. */
const copies = new Map<string, string>();
const connections = new Set<Sqlite.Database>();
const modules = createRequire(process.execPath).cache;
let isWatching = false;

/** Opens a file that other connections may share. It is closed at once if the process loads a second copy. */
export function openShared(path: string): Sqlite.Database {
  if (!isWatching) watchAddons();
  const refusal = secondCopyError();
  if (refusal) throw refusal;
  for (const each of connections) if (!each.open) connections.delete(each);
  const connection = new Sqlite(path, { timeout: 0 });
  connections.add(connection);
  return connection;
}

export function secondCopyError(): DiascopeError | undefined {
  if (copies.size < 2) return undefined;
  return new DiascopeError(
    'SECOND_SQLITE_COPY',
    `This process has loaded two copies of better-sqlite3, which would lose each other's writes: ${[...copies.values()].join(' and ')}. ` +
      'Install one, of version 12 or 13, and restart. `npm ls better-sqlite3` shows what needs each.',
  );
}

/**
 * Gives a check that the file's write-ahead log is still the one that is open. Another driver's SQLite cannot be seen to
 * load, but it deletes the log when it closes, and all that is committed afterwards would be lost.
 */
export function watchWriteAheadLog(file: string): () => void {
  // The log's index is deleted and created with it. Once the log's own times have been read, Linux stores new ones at
  // its next write, which makes the commit a third slower.
  const [log, index] = [`${file}-wal`, `${file}-shm`];
  const identify = (): number | false | undefined => existsSync(log) && statSync(index, { throwIfNoEntry: false })?.ino;
  const opened = identify();
  return () => {
    if (identify() === opened) return;
    throw new DiascopeError(
      'SECOND_SQLITE_COPY',
      `The write-ahead log of ${file} was deleted while the store was open, as by another copy of SQLite in this ` +
        'process. Reach the file only through the better-sqlite3 that Diascope uses, and restart.',
    );
  };
}

function watchAddons(): void {
  // Version 13 is built for Node-API 10, and crashes a process that lacks it.
  if (Number(process.versions.napi) < 10 && ownMajorVersion() === 13) {
    throw new Error(`better-sqlite3 13 needs Node.js 22. On ${process.version}, install better-sqlite3@12.`);
  }
  // The addon loads with the first connection.
  new Sqlite(':memory:').close();
  for (const [file, module] of Object.entries(modules)) noteAddon(file, module);
  // Only here is a new copy seen before it can open a file, while closing ours is still safe.
  const { dlopen } = process;
  process.dlopen = (...call) => {
    dlopen.apply(process, call);
    noteAddon(call[1], call[0]);
    if (copies.size > 1) for (const each of connections) each.close();
  };
  isWatching = true;
}

function ownMajorVersion(): number | undefined {
  const own = Object.values(modules).find((module) => module?.exports === Sqlite);
  return own && Number.parseInt(createRequire(own.filename)('better-sqlite3/package.json').version, 10);
}

function noteAddon(file: string, module: { exports?: object } | undefined): void {
  if (!file.endsWith('.node') || !Object.hasOwn(module?.exports ?? {}, 'StatementIterator')) return;
  const found = statSync(file, { bigint: true, throwIfNoEntry: false });
  copies.set(found ? `${found.dev} ${found.ino}` : file, file);
}
