import type { OwnCommit } from './log-store.js';

/**
 * `log`: events were appended. `progress`: a read model moved or changed state. `outbox`: an append waits there.
 * `rows`: a watched table changed.
 */
export type Topic = 'log' | 'progress' | 'outbox' | 'rows';

export const TOPICS: readonly Topic[] = ['log', 'progress', 'outbox', 'rows'];

/** A `log` signal may name the commit that it is about. */
type Listener = (commit?: OwnCommit) => void;

/** Starts relaying other processes' commits to `signals`, and returns what stops it. */
export type SignalSource = (signals: Signals) => () => void;

/**
 * Hints that something may have changed. Whoever hears one looks at the database for the truth, so a spurious signal
 * costs a query, and a lost one is made up for by the source's polling.
 */
export class Signals {
  readonly #listeners = new Map(TOPICS.map((topic) => [topic, new Set<Listener>()]));
  readonly #source: SignalSource;
  #watchers = 0;
  #stopSource: (() => void) | undefined;

  constructor(source: SignalSource) {
    this.#source = source;
  }

  /** Hears this process's commits, and others' only while somebody watches. It holds no timer or connection. */
  on(topic: Topic, listener: Listener): () => void {
    this.#listeners.get(topic)?.add(listener);
    return () => void this.#listeners.get(topic)?.delete(listener);
  }

  /** Hears every process's commits, until the returned function is called. */
  watch(topic: Topic, listener: Listener): () => void {
    const off = this.on(topic, listener);
    if (this.#watchers++ === 0) this.#stopSource = this.#source(this);
    return () => {
      off();
      if (--this.#watchers === 0) this.#stopSource?.();
    };
  }

  emit(topic: Topic, commit?: OwnCommit): void {
    for (const listener of this.#listeners.get(topic) ?? []) listener(commit);
  }

  emitAll(): void {
    for (const topic of TOPICS) this.emit(topic);
  }
}
