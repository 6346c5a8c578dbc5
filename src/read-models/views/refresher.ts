// load a snapshot → check its code fingerprint → replay what came after it → save by compare-and-swap.
// Whatever shows that the snapshot cannot be continued leads to one more pass, from the first event.

import { TimeSlice } from '../../common/time-slice.js';
import { labelOf } from './define-view.js';
import { ProjectionCursorUnavailableError, ProjectionIntegrityError } from './errors.js';
import type { EventPage, ProjectionEventSource } from './event-source.js';
import type { ProjectionResult } from './query.js';
import { ReducerFingerprint, ReducerFingerprints } from './reducer-fingerprints.js';
import { Replay } from './replay.js';
import type { ProjectionSnapshot, ProjectionSnapshotStore } from './snapshot-store.js';
import { upgradedData } from './upgrade.js';
import type { ViewTarget } from './view-target.js';

/** A read that changes nothing is not worth a write, until the snapshot's time or cursor has fallen this far behind. */
const RESAVE_AFTER_MS = 1000;
const RESAVE_AFTER_EVENTS = 100;
/** An event that waits to be sampled keeps its whole page in memory, so a longer replay reads its samples again at the end. */
const MAX_HELD_PAGES = 4;
const STORE_CHANGED = 'The store was replaced while its events were being read. Try again.';

/** A state that is still encoded, so that callers can share it. */
export interface Outcome extends Pick<ProjectionResult, 'source' | 'eventsApplied' | 'ageSeconds'> {
  readonly snapshot: Pick<ProjectionSnapshot, 'storeId' | 'cursor' | 'data'>;
}

interface Pass {
  readonly content: Parameters<ViewTarget['seal']>[0];
  readonly eventsApplied: number;
  readonly eventsRead: number;
}

export class Refresher {
  readonly #source: ProjectionEventSource;
  readonly #store: ProjectionSnapshotStore;
  readonly #now: () => number;
  readonly #fingerprints: ReducerFingerprints;
  readonly #refreshes = new Coalescer<Outcome>();
  #storeId: string | undefined;

  constructor(source: ProjectionEventSource, store: ProjectionSnapshotStore, now: () => number) {
    this.#source = source;
    this.#store = store;
    this.#now = now;
    this.#fingerprints = new ReducerFingerprints(source, store);
  }

  /** A state that includes everything committed before this call. */
  refresh(target: ViewTarget): Promise<Outcome> {
    return this.#refreshes.run(target.keyText, () => this.#refresh(target));
  }

  /** Whether the source was last seen to be the snapshot's store, as far as this host has seen it at all. */
  isOfThisStore(snapshot: ProjectionSnapshot): boolean {
    return (this.#storeId ?? snapshot.storeId) === snapshot.storeId;
  }

  /** Whether today's reducers would have made the snapshot, from events that the source still holds. */
  trusts(target: ViewTarget, snapshot: ProjectionSnapshot): Promise<boolean> {
    return this.#fingerprints.matches(target, snapshot);
  }

  async #refresh(target: ViewTarget): Promise<Outcome> {
    const loaded = await this.#store.load(target.key);
    const base = target.accept(loaded.snapshot);
    const warm = base && (await this.#continue(target, base));
    // After the fingerprint's check, which may have deleted the record; and before the events, which an erasure may change.
    const { revision } = base && !warm ? await this.#store.load(target.key) : loaded;
    const pass = warm ?? (await this.#replay(target, undefined));
    const { content, eventsApplied } = pass;
    if (!warm || isWorthSaving(target, base, pass)) {
      const snapshot = target.seal(content);
      // After a conflict this state is still right for its callers, and the winner's stays in the store.
      await this.#store.save(snapshot, revision);
    }
    return { snapshot: content, source: warm ? 'incremental' : 'cold', eventsApplied, ageSeconds: 0 };
  }

  async #continue(target: ViewTarget, base: ProjectionSnapshot): Promise<Pass | undefined> {
    if (!(await this.trusts(target, base))) return undefined;
    try {
      return await this.#replay(target, base);
    } catch (error) {
      if (error instanceof ProjectionCursorUnavailableError) return undefined;
      throw error;
    }
  }

  async #replay(target: ViewTarget, base: ProjectionSnapshot | undefined): Promise<Pass> {
    const { view, scope, parameters } = target;
    const { cursor = 0, subjectSequences = '[]' } = base ?? {};
    const data = base ? upgradedData(target, base) : target.initial;
    const refreshedAt = this.#now();
    const request = { view: { name: view.name, version: view.version }, parameters, eventFamilies: view.eventFamilies };
    const replay = new Replay(target, { data, cursor, subjectSequences });
    let hasNewSamples = !base || target.isOlder(base);
    let historyLength: number | undefined;
    let pages = 0;
    let storeId: string | undefined;
    let mark: string | undefined;
    let eventsRead = 0;
    for await (const page of this.#source.read({
      ...request,
      scope,
      after: cursor,
      ...(base?.mark && { mark: base.mark }),
    })) {
      this.#storeId = page.storeId;
      mark = page.mark ?? mark;
      storeId ??= base?.storeId ?? page.storeId;
      if (page.storeId !== storeId) throw new ProjectionCursorUnavailableError(STORE_CHANGED);
      if (this.#source.pick && !replay.fingerprint && (page.events.length > 0 || hasNewSamples)) {
        replay.fingerprint = base ? await this.#fingerprints.take(target, base) : new ReducerFingerprint(target);
        if (!replay.fingerprint) throw new ProjectionCursorUnavailableError();
        historyLength = replay.fingerprint.history.sequences.length;
        // No replay of the events leads to an upgraded state.
        if (base && target.isOlder(base)) replay.fingerprint.history.isOpen = false;
      }
      await this.#absorb(replay, page, scope.tenantId);
      eventsRead += page.events.length;
      if (page.events.length > 0 && ++pages > MAX_HELD_PAGES) replay.fingerprint?.sampled.release();
    }
    if (typeof storeId !== 'string')
      throw new ProjectionIntegrityError(labelOf(view), 'cursor-mismatch', 'the source gave no page with a storeId.');
    for (const subject of replay.repeats.scopes()) {
      for await (const { events } of this.#source.read({ ...request, scope: subject, after: 0 }))
        replay.repeats.clear(events);
    }
    const { misnumbered } = replay.repeats;
    if (misnumbered.length > 0)
      replay.repeats.passOver((await this.#source.reportMisnumbered?.(scope.tenantId, misnumbered)) ?? []);
    const { fingerprint } = replay;
    const end = replay.finish();
    if (fingerprint?.history.isOpen && replay.eventsApplied > 0) fingerprint.history.reach(end.data);
    if (
      (await fingerprint?.sampled.update(this.#fingerprints.pick)) ||
      fingerprint?.history.sequences.length !== historyLength
    )
      hasNewSamples = true;
    const samples = fingerprint && hasNewSamples ? fingerprint.text : (base?.samples ?? '{}');
    const content = { ...end, storeId, ...(mark && { mark }), refreshedAt, samples };
    if (fingerprint) this.#fingerprints.keep(target, content, fingerprint);
    return { content, eventsApplied: replay.eventsApplied, eventsRead };
  }

  async #absorb(replay: Replay, page: EventPage, tenantId: string): Promise<void> {
    const slice = new TimeSlice();
    const steps = replay.absorb(page, slice);
    for (let step = steps.next(); !step.done; ) {
      if (step.value === undefined) step = await slice.next().then(() => steps.next());
      else step = steps.next(await this.#source.erasedSubjectSequences?.(tenantId, step.value));
    }
  }
}

function isWorthSaving(target: ViewTarget, base: ProjectionSnapshot, pass: Pass): boolean {
  return (
    pass.eventsApplied > 0 ||
    pass.eventsRead >= RESAVE_AFTER_EVENTS ||
    Math.abs(pass.content.refreshedAt - base.refreshedAt) >= RESAVE_AFTER_MS ||
    target.isOlder(base)
  );
}

/**
 * Shares one run of some work among the callers of one key. Nobody joins a run that has begun, since it may have read
 * the log before that caller's write: later callers share the next run.
 */
class Coalescer<Result> {
  readonly #last = new Map<string, { readonly result: Promise<Result>; begun: boolean }>();

  run(key: string, work: () => Promise<Result>): Promise<Result> {
    const ahead = this.#last.get(key);
    if (ahead && !ahead.begun) return ahead.result;
    const begin = async (): Promise<Result> => {
      run.begun = true;
      try {
        return await work();
      } finally {
        if (this.#last.get(key) === run) this.#last.delete(key);
      }
    };
    const run = { begun: false, result: (ahead?.result ?? Promise.resolve()).then(begin, begin) };
    this.#last.set(key, run);
    return run.result;
  }
}
