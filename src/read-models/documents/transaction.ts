// The HTTP client imports this file, so it must run without Node.

import { backoffMs } from '../../common/backoff.js';
import { checkOptions } from '../../common/check-options.js';
import { DiascopeError, hasCode, messageOf } from '../../common/errors.js';
import { show } from '../../common/text.js';
import type { EventType } from '../../events/define-event.js';
import type { NewEvent, StoredEvent, Tags } from '../../events/envelope.js';
import type { EventCatalog } from '../../events/event-catalog.js';
import type { AppendCondition } from '../../log/append-condition.js';
import type { Basis } from '../../log/basis.js';
import type { DocumentChanges, DocumentConflictError, DocumentKey } from '../../log/document-changes.js';
import type { EventQuery, QueryItem, TagPair } from '../../log/event-query.js';
import {
  type DecodedEvent,
  decodeAll,
  type HistoryOptions,
  historyQuery,
  type PageReader,
  readAll,
} from '../../log/history.js';
import { type DocumentTypeOrName, type StoredDocument, toDocumentType } from './document-type.js';
import { TransactionTurns } from './transaction-turns.js';

/** What a transaction needs of one tenant's store, in the process or over HTTP. */
export interface TransactionStore<Written extends object, Event extends Pick<StoredEvent, 'sequence'> = StoredEvent> {
  /** The app or client. Those of its transactions that conflict take turns. */
  readonly origin: object;
  /** A client has only one, and does not know its name. */
  readonly tenant?: string;
  /** The definitions by which the store will match the events that a transaction appends. A client has none. */
  readonly catalog?: Pick<EventCatalog, 'storedTypesOf' | 'withDerivedTags'>;
  /** The revision of the store's rules, which an attempt notes before it reads. */
  revision?(): number;
  readonly read: PageReader<Event>;
  readDocument(type: string, id: string): Promise<StoredDocument | undefined>;
  /** A conflict is a `DiascopeError` with the code `CONDITION_FAILED` or `DOCUMENT_CONFLICT`. */
  append(
    events: readonly NewEvent[],
    options: { conditions?: readonly AppendCondition[]; documents?: DocumentChanges; signal?: AbortSignal },
    basis: ReadSoFar,
  ): Promise<Written>;
}

/** What an attempt was made of: the events that it has read. */
type ReadSoFar = Basis & { readonly sequences: number[] };

export interface TransactionOptions {
  /** How many times the callback may run. 20 by default. */
  readonly attempts?: number | undefined;
  /** Gives up before the next attempt, or withdraws a commit that still waits for its turn. */
  readonly signal?: AbortSignal | undefined;
}

const CONFLICTS = ['CONDITION_FAILED', 'DOCUMENT_CONFLICT'];
const MAX_PAUSE_MS = 250;

type AnyAttempt = TransactionAttempt<Pick<StoredEvent, 'sequence'>>;
const turnsByOrigin = new WeakMap<object, TransactionTurns<AnyAttempt>>();

/** Runs `decide` and commits what it did as one write, from the start again for as long as that meets a conflict. */
export async function runTransaction<Value, Written extends object, Event extends Pick<StoredEvent, 'sequence'>>(
  store: TransactionStore<Written, Event>,
  decide: (tx: Transaction<Event>) => Value | Promise<Value>,
  given: TransactionOptions = {},
): Promise<Written & { readonly value: Value }> {
  checkOptions(given, ['attempts', 'signal'], 'INVALID_ARGUMENT');
  const { attempts = 20, signal } = given;
  if (!Number.isInteger(attempts) || attempts < 1) {
    throw new DiascopeError('INVALID_ARGUMENT', `attempts must be a whole number from 1, but is ${show(attempts)}.`);
  }
  const turns = turnsByOrigin.get(store.origin) ?? new TransactionTurns<AnyAttempt>();
  turnsByOrigin.set(store.origin, turns);
  const self = {};
  try {
    for (let attempt = 1; ; attempt++) {
      signal?.throwIfAborted();
      const tx = new TransactionAttempt(store);
      const value = await decide(tx);
      const { events, ...options } = await tx.end();
      await turns.giveWay(self, tx, signal);
      try {
        return Object.assign(await store.append(events, { ...options, signal }, tx.basis), { value });
      } catch (cause) {
        if (!hasCode(cause, ...CONFLICTS)) throw cause;
        if (attempt === attempts) throw outOfAttempts(attempts, cause, options.documents);
        tx.noteConflict(cause, options.documents);
      }
      // The winner may be in another process. The pause is random, so that the two do not meet again.
      if (!(await turns.take(self, tx, signal)))
        await new Promise((resolve) => setTimeout(resolve, backoffMs(attempt, 1, MAX_PAUSE_MS, 1)));
    }
  } finally {
    turns.leave(self);
  }
}

function outOfAttempts(attempts: number, cause: unknown, documents: DocumentChanges): DiascopeError {
  const mayBeBlind = hasCode(cause, 'DOCUMENT_CONFLICT') && documents.create?.length;
  const advice = mayBeBlind ? ' A `save` only creates, unless a `get` of that document comes before it.' : '';
  const message = `The transaction met a conflict in each of ${attempts} attempts. The last: ${messageOf(cause)}${advice}`;
  return new DiascopeError('TRANSACTION_CONFLICT', message, { cause });
}

/** An event that this transaction appended. It has no place in the log yet. */
export interface PendingEvent extends NewEvent {
  readonly identifiers: Tags;
  readonly metadata: Tags;
  readonly sequence?: undefined;
  readonly time?: undefined;
}

export interface TransactionDocuments {
  /** The document's data as this transaction has left it so far. The commit holds only if nobody else has changed it. */
  get<Data = string>(type: DocumentTypeOrName<Data>, id: string): Promise<Data | undefined>;
  /** Replaces the version that `get` found. A document that was not read is created, and must not exist. */
  save<Data = string>(type: DocumentTypeOrName<Data>, id: string, data: NoInfer<Data>): void;
  /** Deletes the document, if it exists. */
  delete(type: DocumentTypeOrName<unknown>, id: string): void;
}

/** Collects one write. Nothing is locked, and nothing is stored before the callback returns. */
export interface Transaction<Event = StoredEvent> {
  /**
   * Every matching event: those of the log, then those that this transaction appended. The commit holds only if the
   * log has gained no other.
   */
  read(query: EventQuery, options?: { readonly afterSequence?: number }): Promise<(Event | PendingEvent)[]>;
  /**
   * Like `read`, for the events of these definitions, decoded and upcast.
   *
   * @example
   * const events = await tx.history([SeatBooked, SeatFreed], { identifiers: { seat: '12A' } });
   */
  history<Definition extends EventType>(
    definitions: readonly Definition[],
    options?: HistoryOptions,
  ): Promise<DecodedEvent<Definition, Event | PendingEvent>[]>;
  append(events: readonly NewEvent[]): void;
  readonly documents: TransactionDocuments;
}

interface Tracked extends DocumentKey {
  stored?: Promise<StoredDocument | undefined>;
  /** Null once deleted, and undefined while unchanged. */
  payload?: string | null;
}

class TransactionAttempt<Event extends Pick<StoredEvent, 'sequence'>> implements Transaction<Event> {
  readonly basis: ReadSoFar;
  readonly #store: TransactionStore<object, Event>;
  readonly #events: NewEvent[] = [];
  /** Those of `#events` whose tags have been derived so far. */
  readonly #pending: PendingEvent[] = [];
  /** By query and starting point. A later read of the same keeps the first one's condition, which is the stricter. */
  readonly #conditions = new Map<string, AppendCondition>();
  readonly #tracked = new Map<string, Tracked>();
  /** The document that it only read, and whose change failed its commit. */
  #lostOver: string | undefined;
  #ended = false;

  readonly documents: TransactionDocuments = {
    get: async (typeOrName, id) => {
      const type = toDocumentType(typeOrName);
      const tracked = this.#track(type.type, id);
      const stored = tracked.payload === undefined ? await this.#load(tracked) : undefined;
      const payload = tracked.payload === undefined ? stored?.payload : tracked.payload;
      return typeof payload === 'string' ? type.decode(payload) : undefined;
    },
    save: (typeOrName, id, data) => {
      const type = toDocumentType(typeOrName);
      const payload = type.encode(data);
      if (typeof payload !== 'string') {
        throw new DiascopeError('INVALID_DOCUMENT', 'A payload must be text. For JSON, use defineDocument().');
      }
      this.#track(type.type, id).payload = payload;
    },
    delete: (type, id) => {
      const tracked = this.#track(toDocumentType(type).type, id);
      tracked.payload = null;
      // Its version is needed only at the end, which reports a failure.
      this.#load(tracked).catch(() => {});
    },
  };

  constructor(store: TransactionStore<object, Event>) {
    this.#store = store;
    this.basis = { revision: store.revision?.(), sequences: [] };
  }

  async read(
    query: EventQuery,
    { afterSequence: start = 0 }: Pick<HistoryOptions, 'afterSequence'> = {},
  ): Promise<(Event | PendingEvent)[]> {
    this.#checkOpen();
    const { events, condition } = await readAll(this.#store.read, query, start);
    for (const { sequence } of events) this.basis.sequences.push(sequence);
    const key = JSON.stringify([query, start]);
    if (condition.afterSequence < (this.#conditions.get(key)?.afterSequence ?? Number.POSITIVE_INFINITY))
      this.#conditions.set(key, condition);
    return [...events, ...this.#appended(query)];
  }

  async history<Definition extends EventType>(
    definitions: readonly Definition[],
    options: HistoryOptions = {},
  ): Promise<DecodedEvent<Definition, Event | PendingEvent>[]> {
    const events = await this.read(historyQuery(definitions, options), { afterSequence: options.afterSequence });
    return decodeAll(definitions, events as PendingEvent[]) as DecodedEvent<Definition, Event | PendingEvent>[];
  }

  /** Whether committing this attempt would make the commit of `other` fail. */
  invalidates(other: AnyAttempt): boolean {
    if (this.#store.tenant !== other.#store.tenant) return false;
    for (const [key, { payload }] of this.#tracked) {
      // It may be a projector's, which those who read it change by their events.
      const mayChange = payload !== undefined || (key === other.#lostOver && this.#events.length > 0);
      if (mayChange && other.#tracked.has(key)) return true;
    }
    return [...other.#conditions.values()].some(
      ({ failIfEventsMatch = '*' }) => this.#appended(failIfEventsMatch).length > 0,
    );
  }

  noteConflict(error: unknown, { check }: DocumentChanges): void {
    const { operation, index } = error as DocumentConflictError;
    const lost = operation === 'check' ? check?.[index] : undefined;
    this.#lostOver = lost && keyOf(lost);
  }

  /** The events of this attempt that match. */
  #appended(query: EventQuery): PendingEvent[] {
    const { catalog } = this.#store;
    const widen = (item: QueryItem): QueryItem => ({
      ...item,
      types: item.types && (catalog?.storedTypesOf(item.types) ?? item.types),
    });
    for (const given of this.#events.slice(this.#pending.length)) {
      const event = catalog?.withDerivedTags(given) ?? given;
      this.#pending.push({ ...event, identifiers: event?.identifiers ?? {}, metadata: event?.metadata ?? {} });
    }
    return this.#pending.filter(
      (event) => typeof query === 'string' || query.some((item) => matches(widen(item), event)),
    );
  }

  append(events: readonly NewEvent[]): void {
    this.#checkOpen();
    if (!Array.isArray(events))
      throw new DiascopeError('INVALID_ARGUMENT', 'The events of an append must be an array.');
    for (const event of events) this.#events.push(event);
  }

  /** The write that commits it. One that changes nothing is checked only to show that several reads fit together. */
  async end(): Promise<{ events: NewEvent[]; conditions: AppendCondition[]; documents: DocumentChanges }> {
    this.#ended = true;
    const [create, replace, remove] = [[], [], []] as [
      (DocumentKey & { payload: string })[],
      StoredDocument[],
      (DocumentKey & { version: string })[],
    ];
    const check: (DocumentKey & { version: string | undefined })[] = [];
    for (const { type, id, stored, payload } of this.#tracked.values()) {
      // A read that failed has shown the callback nothing.
      const found = await (payload === undefined ? stored?.catch(() => null) : stored);
      if (found === null) continue;
      const version = found?.version;
      if (typeof payload === 'string') {
        if (version === undefined) create.push({ type, id, payload });
        else replace.push({ type, id, version, payload });
      } else if (payload === null && version !== undefined) remove.push({ type, id, version });
      else check.push({ type, id, version });
    }
    const changes = this.#events.length + create.length + replace.length + remove.length;
    const isChecked = changes > 0 || this.#conditions.size + check.length > 1;
    const conditions = isChecked ? [...this.#conditions.values()] : [];
    // The empty condition always holds. Like any other, it makes the write fail under an erased id.
    if (conditions.length === 0 && this.#events.some((event) => event?.id !== undefined)) conditions.push({});
    return {
      events: this.#events,
      conditions,
      documents: { create, replace, delete: remove, ...(isChecked && check.length > 0 && { check }) },
    };
  }

  #track(type: string, id: string): Tracked {
    this.#checkOpen();
    const key = keyOf({ type, id });
    const tracked = this.#tracked.get(key) ?? { type, id };
    this.#tracked.set(key, tracked);
    return tracked;
  }

  #load(tracked: Tracked): Promise<StoredDocument | undefined> {
    tracked.stored ??= this.#store.readDocument(tracked.type, tracked.id);
    return tracked.stored;
  }

  #checkOpen(): void {
    if (this.#ended) {
      throw new DiascopeError(
        'TRANSACTION_ENDED',
        'This transaction has ended. Await all its work inside the callback.',
      );
    }
  }
}

const keyOf = ({ type, id }: DocumentKey): string => JSON.stringify([type, id]);

function matches({ types, identifiers = [], metadata = [] }: QueryItem, event: PendingEvent): boolean {
  const hasAll = (pairs: readonly TagPair[], tags: Tags): boolean =>
    pairs.every(({ name, value }) => [tags[name]].flat().includes(value));
  return (
    (!types || types.includes(event.type)) && hasAll(identifiers, event.identifiers) && hasAll(metadata, event.metadata)
  );
}
