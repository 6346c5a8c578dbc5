import { LRUCache } from 'lru-cache';
import { sha256 } from '../../common/digest.js';
import type { StoredEvent } from '../../events/envelope.js';
import { CodeFingerprint, type Sample } from '../../runner/fingerprint/code-fingerprint.js';
import { FIRST_PER_KIND } from '../../runner/fingerprint/sampler.js';
import { EVENT_INPUTS } from '../../runner/fingerprint/stored-fingerprint.js';
import type { ReadInputs } from '../../runner/fingerprint/timed-run.js';
import { applyEvent } from './apply-event.js';
import type { ViewDefinition } from './define-view.js';
import type { ProjectionEventSource } from './event-source.js';
import type { ProjectionSnapshot, ProjectionSnapshotStore } from './snapshot-store.js';
import { decodeState, encodeState } from './state-codec.js';
import { type Comparison, ViewHistory } from './view-history.js';
import type { ViewTarget } from './view-target.js';

/** Of the samples' text, which is roughly a hundredth of what a fingerprint takes in memory. */
const MAX_CACHED_LENGTH = 500_000;
/** Every sample decodes and encodes the state that it starts from, so that state stops growing here. */
const MAX_STATE_LENGTH = 4000;

/** The first events of a snapshot as one history, and samples of those after them. */
export class ReducerFingerprint {
  readonly history: ViewHistory;
  readonly sampled: CodeFingerprint<StoredEvent>;

  constructor(target: ViewTarget) {
    this.history = new ViewHistory(target);
    this.sampled = sampledReducers(target);
  }

  /** Every read loads and checks this text, so it is short: digests, and the steps between sequences. */
  get text(): string {
    const { sequences, outcome, isOpen } = this.history;
    const { samples } = this.sampled;
    const outcomes = sha256(samples.map(([, , each]) => each).join());
    const sampled = toSteps(samples.map(([sequence]) => sequence));
    return [`#${outcomes}`, sampled, outcome, toSteps(sequences), isOpen ? 'open' : ''].join();
  }

  offer(event: StoredEvent, data: unknown): void {
    // The first of each type make the state that later samples start from.
    if (!this.history.isOpen || this.sampled.wouldBeFirst(event)) this.sampled.offer(event, data);
  }

  /** Adopts the fingerprint of a snapshot, as far as today's reducers agree with it. */
  async compare(text: string, read: ReadInputs<StoredEvent>): Promise<Comparison> {
    const [, sampled, outcome = '', sequences, open] = text.split(',');
    const history = await this.history.verify({ sequences: fromSteps(sequences), outcome, isOpen: !!open }, read);
    if (history !== 'same') return history;
    const stored = fromSteps(sampled).map((sequence): Sample => [sequence, '', '']);
    const { hasGaps, isPartial } = await this.sampled.verify(stored, read);
    if (hasGaps) return 'missing';
    return isPartial || this.text === text ? 'same' : 'changed';
  }
}

function toSteps(sequences: readonly number[]): string {
  return sequences.map((sequence, index) => (sequence - (sequences[index - 1] ?? 0)).toString(36)).join(' ');
}

function fromSteps(text: string | undefined): number[] {
  let sequence = 0;
  return (text ? text.split(' ') : []).map((step) => {
    sequence += Number.parseInt(step, 36);
    return sequence;
  });
}

/**
 * A reducer needs a state. So the first few events of each type form a short history of their own, and every sampled event
 * is reduced into the state that this history has reached by then.
 */
function sampledReducers(target: ViewTarget): CodeFingerprint<StoredEvent> {
  const { reducers } = target.view;
  const counts = new Map<string, number>();
  let state = target.initial;
  return new CodeFingerprint<StoredEvent>({
    ...EVENT_INPUTS,
    data: (event) => reducers.get(event.type)?.event.decode(event),
    outcome(event) {
      const count = (counts.get(event.type) ?? 0) + 1;
      counts.set(event.type, count);
      const reducer = reducers.get(event.type);
      const next = reducer && encodeState(applyEvent(target, reducer, decodeState(state), event));
      if (next && count <= FIRST_PER_KIND && next.length <= MAX_STATE_LENGTH) state = next;
      return next;
    },
  });
}

/** Checks the fingerprints in snapshots against this host's reducers, and remembers the samples that have passed. */
export class ReducerFingerprints {
  readonly #source: ProjectionEventSource;
  readonly #store: ProjectionSnapshotStore;
  /** Digests of the sets of samples that have passed. */
  readonly #passed = new LRUCache<string, true>({ max: 20_000 });
  /** By snapshot key. With it, a refresh reads only the sampled events that another host has added. */
  readonly #cached = new LRUCache<string, { samples: string; fingerprint: ReducerFingerprint }>({
    maxSize: MAX_CACHED_LENGTH,
    sizeCalculation: ({ samples, fingerprint }) =>
      samples.length + Math.ceil((MAX_STATE_LENGTH + (fingerprint.history.keptState?.length ?? 0)) / 100),
  });
  readonly #cleared = new Set<ViewDefinition>();
  readonly pick: ReadInputs<StoredEvent> = async (sequences) => (await this.#source.pick?.(sequences)) ?? [];

  constructor(source: ProjectionEventSource, store: ProjectionSnapshotStore) {
    this.#source = source;
    this.#store = store;
  }

  /** Whether today's reducers may go on from the snapshot. */
  async matches(target: ViewTarget, snapshot: ProjectionSnapshot): Promise<boolean> {
    if (!this.#source.pick || this.#cached.get(target.keyText + snapshot.storeId)?.samples === snapshot.samples)
      return true;
    if (this.#passed.get(idOf(target, snapshot))) return true;
    const fingerprint = await this.take(target, snapshot);
    if (fingerprint && !target.isOlder(snapshot)) this.keep(target, snapshot, fingerprint);
    return fingerprint !== undefined;
  }

  /** The snapshot's fingerprint, for the caller alone to extend. Undefined if the snapshot must not be continued. */
  async take(target: ViewTarget, snapshot: ProjectionSnapshot): Promise<ReducerFingerprint | undefined> {
    const key = target.keyText + snapshot.storeId;
    const cached = this.#cached.get(key);
    this.#cached.delete(key);
    if (cached?.samples === snapshot.samples) return cached.fingerprint;
    // Without a fingerprint there is no telling which reducers made the snapshot, and a replay is always right.
    if (!snapshot.samples.startsWith('#')) return target.isOlder(snapshot) ? new ReducerFingerprint(target) : undefined;
    if (cached && (await cached.fingerprint.compare(snapshot.samples, this.pick)) === 'same') return cached.fingerprint;
    const fingerprint = new ReducerFingerprint(target);
    const verdict = await fingerprint.compare(snapshot.samples, this.pick);
    if (verdict === 'same') return fingerprint;
    // A higher snapshotVersion announces the change, and upgradeSnapshot makes up for it.
    if (verdict === 'changed' && target.isOlder(snapshot)) return new ReducerFingerprint(target);
    if (verdict === 'changed') await this.#clear(target.view);
    return undefined;
  }

  /** Remembers that the snapshot has this host's fingerprint. */
  keep(
    target: ViewTarget,
    snapshot: Pick<ProjectionSnapshot, 'storeId' | 'samples'>,
    fingerprint: ReducerFingerprint,
  ): void {
    this.#passed.set(idOf(target, snapshot), true);
    this.#cached.set(target.keyText + snapshot.storeId, { samples: snapshot.samples, fingerprint });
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

function idOf(target: ViewTarget, { storeId, samples }: Pick<ProjectionSnapshot, 'storeId' | 'samples'>): string {
  return sha256(target.keyText + storeId + samples);
}
