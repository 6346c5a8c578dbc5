import { readFileSync, writeFileSync } from 'node:fs';
import type { Memory, MemoryStore } from '../history.js';

const SAVE_AFTER_MS = 1000;

/** The files with changes to save. They share one listener, for a process that exits without closing its stores. */
const unsaved = new Set<HistoryFile>();

function saveAll(): void {
  for (const file of unsaved) file.save();
}

/**
 * A small file beside the store, which says how far the log has been. A store is copied back while no process has it
 * open, so only a file that stays in place can show the loss. Without the file the store works, and knows of no loss.
 */
export class HistoryFile implements MemoryStore {
  readonly #path: string;
  #unsaved: (() => Memory) | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(store: string) {
    this.#path = `${store}-history`;
  }

  load(): Memory | undefined {
    try {
      return JSON.parse(readFileSync(this.#path, 'utf8'));
    } catch {
      return undefined;
    }
  }

  changed(read: () => Memory): void {
    this.#unsaved = read;
    if (this.#timer) return;
    this.#timer = setTimeout(() => this.save(), SAVE_AFTER_MS).unref();
    if (unsaved.size === 0) process.on('exit', saveAll);
    unsaved.add(this);
  }

  save(): void {
    const memory = this.#unsaved?.();
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#unsaved = undefined;
    unsaved.delete(this);
    if (unsaved.size === 0) process.off('exit', saveAll);
    try {
      if (memory) writeFileSync(this.#path, JSON.stringify(memory), { mode: 0o600 });
    } catch {
      // The disk may be full, or the folder read-only. The next change tries again.
    }
  }
}
