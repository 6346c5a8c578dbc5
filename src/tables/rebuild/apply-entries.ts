import type { LogEntry } from '../../log/log-entry.js';
import { isEventFault } from '../../runner/consumer.js';
import type { Transact } from '../../runner/rebuild/rebuild-types.js';
import type { Mapping } from '../fold/event-mapping.js';
import { Fold } from '../fold/fold.js';
import type { TableWriter } from '../store/table-writer.js';

export interface FoldTarget {
  readonly writer: TableWriter;
  readonly transact: Transact;
}

/** Applies entries that no checkpoint counts. One that fails is found by halving, and handed to `refuse`. */
export async function applyEntries(
  target: FoldTarget,
  mappings: ReadonlyMap<string, readonly Mapping[]>,
  entries: readonly LogEntry[],
  refuse: (entry: LogEntry, error: unknown) => void,
): Promise<void> {
  const fold = new Fold(target.writer.storage.plan, mappings);
  const taken = entries.filter((entry) => {
    try {
      fold.add(entry);
      return true;
    } catch (error) {
      refuse(entry, error);
      return false;
    }
  });
  try {
    if (taken.length > 0) await target.transact((tx) => target.writer.write(tx, fold));
  } catch (error) {
    if (!isEventFault(error)) throw error;
    if (taken.length === 1) return refuse(taken[0] as LogEntry, error);
    const half = taken.length >> 1;
    for (const part of [taken.slice(0, half), taken.slice(half)]) await applyEntries(target, mappings, part, refuse);
  }
}
