import { randomUUID } from 'node:crypto';
import { DiascopeError, locate } from '../common/errors.js';
import { PAYLOAD_SLOT, VERSION_SLOT } from '../db/document-rows.js';
import type { EventRecord } from '../db/log-store.js';
import type { Row } from '../db/row-shape.js';
import type { NewEvent } from '../events/envelope.js';
import { type AppendCondition, type CheckedCondition, checkCondition } from './append-condition.js';
import type { Basis } from './basis.js';
import { checkChanges, type DocumentChange, type DocumentChanges, type DocumentVersions } from './document-changes.js';
import { LIMITS } from './limits.js';
import { checkRepeat, type EventualTags, erasedIdError, type StoredId } from './stored-ids.js';
import { toRecord } from './to-record.js';

export interface AppendOptions {
  readonly conditions?: readonly AppendCondition[] | undefined;
  /** Stored with the events, or neither is. */
  readonly documents?: DocumentChanges | undefined;
  /** Withdraws the append while it is still queued. An append that has begun completes. */
  readonly signal?: AbortSignal | undefined;
}

/** All that the queue of writes asks of an `AbortSignal`, which is costly to make for each request of a server. */
export type Withdrawal = Pick<AbortSignal, 'throwIfAborted'>;

export type WriteOptions = Omit<AppendOptions, 'signal'> & { readonly signal?: Withdrawal | undefined };

/** Where one event of an append stands in the log. */
export interface AppendedEvent {
  readonly id: string;
  readonly sequence: number;
  readonly time: Date;
  /** True when its id was already stored: the position is then that of the first. */
  readonly duplicate: boolean;
  /** Set on a duplicate whose first has been erased: the log holds nothing under this id, and never will. */
  readonly erased?: true;
}

type Positions = Map<string, Pick<StoredId, 'sequence' | 'time'> & { readonly payload?: string | null }>;

/** One append, checked, on its way through group commit. */
export class PendingWrite {
  readonly tenant: string;
  readonly signal: Withdrawal | undefined;
  /** The size of its payloads and tags, in UTF-16 units. */
  readonly size: number = 0;
  /** Its events that are not known to be stored, each id once. */
  fresh: EventRecord[] = [];
  /** Those of `fresh` whose ids the writer chose. */
  named: EventRecord[] = [];
  conditions: readonly CheckedCondition[];
  basis: Basis | undefined;
  /** Its changes to documents, unless they are known to have been made. */
  documents: readonly DocumentChange[];
  #changes: readonly DocumentChange[];
  readonly #records: EventRecord[] = [];
  /** A write with conditions or documents is a decision, which must not take effect if any of its events is left out. */
  readonly #isDecision: boolean;
  /** By id, once one of its events has turned out to be a repeat. */
  #positions: Positions | undefined;

  constructor(tenant: string, events: readonly NewEvent[], { conditions = [], documents, signal }: WriteOptions) {
    checkCount('events', events, LIMITS.eventsPerAppend);
    checkCount('conditions', conditions, LIMITS.conditionsPerAppend);
    this.tenant = tenant;
    this.signal = signal;
    const now = Date.now();
    const memo = {};
    let byId: Map<string, EventRecord> | undefined;
    for (let index = 0; index < events.length; index++) {
      const event = events[index] as NewEvent;
      try {
        const record = toRecord(tenant, event, now, memo);
        this.#records.push(record);
        this.size += record.payload.length + (record.tags?.length ?? 0);
        const first = event.id === undefined ? undefined : byId?.get(event.id);
        if (first) checkRepeat(first, record);
        else {
          this.fresh.push(record);
          if (event.id !== undefined) byId = (byId ?? new Map()).set(event.id, record);
        }
      } catch (error) {
        throw locate(error, `events[${index}]`);
      }
      if (this.size > LIMITS.bytesPerAppend) throw tooLarge(`holds more than ${LIMITS.bytesPerAppend} bytes`);
    }
    if (byId) this.named = [...byId.values()];
    this.conditions = conditions.map((condition, index) => {
      try {
        return checkCondition(tenant, condition);
      } catch (error) {
        throw locate(error, `conditions[${index}]`);
      }
    });
    this.#changes = documents === undefined ? [] : checkChanges(tenant, documents);
    this.documents = this.#changes;
    this.#isDecision = conditions.length + this.#changes.length > 0;
    for (const { payload } of this.documents) this.size += payload?.length ?? 0;
    if (this.size > LIMITS.bytesPerAppend) throw tooLarge(`holds more than ${LIMITS.bytesPerAppend} bytes`);
  }

  /** For events that were handed over earlier: each that does not say when it occurred gets its own of `times`. */
  defaultTimes(times: readonly number[]): void {
    for (const [index, record] of this.#records.entries()) {
      if (record.occurredAt !== null) continue;
      record.occurredAt = times[index] as number;
      record.timeDefaulted = true;
    }
  }

  /** Whether it changes documents and has no event, whose sequence would show that the store has it. */
  get needsStamp(): boolean {
    return this.#records.length === 0 && this.#changes.some(({ operation }) => operation !== 'check');
  }

  /** Whether the stored documents could show that it was made before, or are needed to answer it as a repeat. */
  get mayRepeatDocuments(): boolean {
    if (this.#records.length === 0) return this.documents.some(({ chosen }) => chosen);
    return this.isRepeat && this.documents.length > 0;
  }

  /** Leaves out its documents if it is a repeat. `stored` holds the row of each. */
  dropRepeatedDocuments(stored: readonly (Row | undefined)[]): void {
    const made = this.documents.some(({ chosen, version }, at) => chosen && stored[at]?.[VERSION_SLOT] === version);
    if (!made && !this.isRepeat) return;
    // A document that has changed since gets a version that matches nothing, as the true one would by now.
    this.#changes = this.documents.map((change, at) => {
      const current = stored[at]?.[PAYLOAD_SLOT] === change.payload ? stored[at]?.[VERSION_SLOT] : randomUUID();
      return change.chosen ? change : { ...change, version: current as string };
    });
    this.documents = [];
    this.#dropChecks();
  }

  /** A repeat stores nothing, so what has happened since the first write must not fail it. */
  #dropChecks(): void {
    this.conditions = [];
    this.basis = undefined;
  }

  get versions(): DocumentVersions {
    const versions = { create: [] as { version: string }[], replace: [] as { version: string }[] };
    for (const { operation, version } of this.#changes)
      if (operation === 'create' || operation === 'replace') versions[operation].push({ version: version as string });
    return versions;
  }

  /** Leaves out the events that the log already has. Throws if one of their ids is stored with other content. */
  dropStored(stored: ReadonlyMap<string, StoredId>, eventualTags: EventualTags): void {
    for (const [index, record] of this.#records.entries()) {
      const first = stored.get(record.id);
      if (!first) continue;
      try {
        checkRepeat(first, record, eventualTags);
        if (first.payload === null && this.#isDecision) throw erasedIdError(record.id);
      } catch (error) {
        throw locate(error, `events[${index}]`);
      }
      this.#positions = (this.#positions ?? new Map()).set(record.id, first);
    }
    this.fresh = this.fresh.filter(({ id }) => !stored.has(id));
    this.named = this.named.filter(({ id }) => !stored.has(id));
    if (this.isRepeat) this.#dropChecks();
  }

  /** The ids of its events that were left out because they name erased events. */
  get erasedIds(): string[] {
    return [...(this.#positions ?? [])].flatMap(([id, { payload }]) => (payload === null ? id : []));
  }

  /** An event's place among those given. */
  indexOf(event: EventRecord): number {
    return this.#records.indexOf(event);
  }

  /** Whether it has events, and the log already has them all. */
  get isRepeat(): boolean {
    return this.#records.length > 0 && this.fresh.length === 0;
  }

  /** The position of each event as given, once `fresh` is stored after the sequence `after`. */
  appended(after: number, time: number): AppendedEvent[] {
    const positions: Positions | undefined =
      this.fresh.length < this.#records.length ? (this.#positions ?? new Map()) : undefined;
    const date = new Date(time);
    let sequence = after;
    return this.#records.map(({ id }) => {
      const first = positions?.get(id);
      if (first) {
        const repeat = { id, sequence: first.sequence, time: new Date(first.time), duplicate: true };
        return first.payload === null ? { ...repeat, erased: true } : repeat;
      }
      sequence++;
      positions?.set(id, { sequence, time });
      return { id, sequence, time: date, duplicate: false };
    });
  }
}

function checkCount(name: string, list: unknown, limit: number): void {
  if (!Array.isArray(list)) throw new DiascopeError('INVALID_ARGUMENT', `The ${name} of an append must be an array.`);
  if (list.length > limit) throw tooLarge(`has ${list.length} ${name}, and the limit is ${limit}`);
}

function tooLarge(problem: string): DiascopeError {
  return new DiascopeError('APPEND_TOO_LARGE', `This append ${problem}. Split it into several.`);
}
