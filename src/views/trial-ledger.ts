import { LRUCache } from 'lru-cache';
import type { ViewDefinition } from './define-view.js';
import type { ProjectionEventSource } from './event-source.js';
import type { ReducerTrial } from './reducer-trial.js';
import { sha256 } from './sha256.js';
import type { ProjectionSnapshot, ProjectionSnapshotStore } from './snapshot-store.js';
import type { ViewTarget } from './view-target.js';

/** Remembers which samples this host's reducers have passed, so that each set is tried once. It holds digests only. */
export class TrialLedger {
  readonly #source: ProjectionEventSource;
  readonly #store: ProjectionSnapshotStore;
  readonly #passed = new LRUCache<string, true>({ max: 20_000 });
  readonly #cleared = new Set<ViewDefinition>();

  constructor(source: ProjectionEventSource, store: ProjectionSnapshotStore) {
    this.#source = source;
    this.#store = store;
  }

  hasPassed(target: ViewTarget, snapshot: ProjectionSnapshot): boolean {
    return !this.#source.pick || this.#passed.get(idOf(target, snapshot)) === true;
  }

  record(target: ViewTarget, snapshot: ProjectionSnapshot): void {
    this.#passed.set(idOf(target, snapshot), true);
  }

  /** Whether today's reducers may go on from the snapshot. */
  async passes(target: ViewTarget, snapshot: ProjectionSnapshot, trial: ReducerTrial): Promise<boolean> {
    const verdict = await trial.run(this.#source);
    if (verdict === 'same') this.record(target, snapshot);
    // A higher snapshotVersion announces the change, and upgradeSnapshot makes up for it.
    else if (verdict === 'changed' && target.isOlder(snapshot)) return true;
    else if (verdict === 'changed') await this.#clear(target.view);
    return verdict === 'same';
  }

  /**
   * The view's other snapshots come from the same code, though their own samples may not show it. Only once, or else an
   * old and a new release would clear each other's work for as long as both run.
   */
  async #clear(view: ViewDefinition): Promise<void> {
    if (this.#cleared.has(view)) return;
    await this.#store.prune?.({ view, refreshedBefore: Number.MAX_SAFE_INTEGER });
    this.#cleared.add(view);
  }
}

function idOf(target: ViewTarget, { storeId, samples }: ProjectionSnapshot): string {
  return sha256(target.keyText + storeId + samples);
}
