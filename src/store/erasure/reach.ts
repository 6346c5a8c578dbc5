// Which rows or documents the erased events ever wrote to. The ones that a new fold changes would be too few, since a feed's
// receiver may hold an erased value that a later event has replaced. Where they cannot be told, all of the tenant's count.

import type { Executor, Snapshot } from '../../db/database.js';
import { readEventsAt } from '../../log/read-entries.js';
import { COMPARE_ONLY, findCodeChange } from '../../runner/fingerprint/stored-fingerprint.js';
import { type Generation, generationsInUse } from '../../runner/generations.js';
import type { Graph } from '../../runner/graph/graph.js';
import type { LogModel, TenantRecompute } from '../../runner/read-model.js';

const MAX_KEYS = 10_000;
const EVENTS_PER_READ = 100;

type Recomputing = LogModel & { readonly erasure: TenantRecompute };

/** This process's definition of a live generation, if that forgets by recomputing the tenant from the log. */
function recomputing(graph: Graph, generation: Generation): Recomputing | undefined {
  const model = generation.state === 'live' && graph.definitionOf(generation);
  return model && !model.inputs && typeof model.erasure === 'object' ? (model as Recomputing) : undefined;
}

/**
 * The ids of the tables' generations that this process's code would have made as they are. Other code may name other
 * keys, and only the named rows are folded again. It runs mappers, so call it before the erasure takes its locks.
 */
export async function tablesOfOwnCode(db: Snapshot, graph: Graph): Promise<Set<number>> {
  const ids = new Set<number>();
  for (const generation of await generationsInUse(db)) {
    const model = recomputing(graph, generation);
    if (model?.erasure.keepsToKeys && !(await findCodeChange(db, model.codeCheck, generation.id, COMPARE_ONLY)))
      ids.add(generation.id);
  }
  return ids;
}

export class Reach {
  /** By generation. One leaves this map when its keys can no longer be told. */
  readonly #known = new Map<number, Pick<LogModel, 'types'> & { erasure: TenantRecompute; keys: Set<string> }>();

  constructor(graph: Graph, generations: readonly Generation[], ownTables: ReadonlySet<number>) {
    for (const generation of generations) {
      const model = recomputing(graph, generation);
      if (model && (!model.erasure.keepsToKeys || ownTables.has(generation.id)))
        this.#known.set(generation.id, { types: model.types, erasure: model.erasure, keys: new Set() });
    }
  }

  /** Call it while the events still have their payloads. */
  async add(db: Executor, events: readonly { sequence: number }[]): Promise<void> {
    const sequences = events.map(({ sequence }) => sequence);
    while (sequences.length > 0 && this.#known.size > 0) {
      const entries = await readEventsAt(db, sequences.splice(0, EVENTS_PER_READ));
      for (const [id, { types, erasure, keys }] of this.#known) {
        const written = erasure.keysWrittenBy?.(entries.filter(({ type }) => types?.includes(type) ?? true));
        for (const key of written ?? []) keys.add(key);
        if (!written || keys.size > MAX_KEYS) this.#known.delete(id);
      }
    }
  }

  /** Undefined when they cannot be told. */
  keysOf(generation: number): ReadonlySet<string> | undefined {
    return this.#known.get(generation)?.keys;
  }
}
