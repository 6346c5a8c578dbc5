// Reads and conditions that find events by what this process's definitions mean.
//
// A writer that lacks a tagger's code for a type puts each such event into that tagger's queue, in the same commit. A read
// or a condition on tags also asks for the events in its own tagger's queue, in the same statement. So it costs no round
// trip, and it cannot miss an event: if it meets a queued one, it tags the queue and asks again.

import type { Database } from '../../db/database.js';
import type { CommitOutcome, EventRecord, EventRow, LogCommit, ReadResult, Selector } from '../../db/log-store.js';
import { EventCatalog } from '../../events/event-catalog.js';
import { selects } from '../event-query.js';
import { LogEntry } from '../log-entry.js';
import { changeRules } from '../position.js';
import type { EventualTags } from '../stored-ids.js';
import { backfill, queued, retagged, retagQueued, type TagSource } from './retag.js';
import {
  findTagger,
  isBackfilled,
  isExpired,
  loadTaggers,
  queueOf,
  queuesOf,
  registerTagger,
  removeTagger,
  type Tagger,
  type TaggerList,
  updateTagger,
} from './taggers.js';
import { withWitnesses } from './witnesses.js';

/** How often a process that uses its tagger says so. */
const RENEW_MS = 60_000;
const POLL_MS = 1000;
/** After so many commits have met queued events, the other writers are held off for the next. */
const OPEN_ATTEMPTS = 2;
/** No store has this revision of its rules, so a commit under it stores nothing. */
const NO_REVISION = -1;
/** Every queued event has a list of tags, which may be empty, and so has this text. */
const ANY_TAGS = ['['];

interface Known extends TaggerList {
  readonly own: Tagger | undefined;
  readonly loadedAt: number;
  /** By stored type, the queues into which this process must put its events. */
  readonly queues: ReadonlyMap<string, readonly number[]>;
}

export class TaggedLog {
  source: TagSource = { catalog: new EventCatalog([]) };
  readonly #db: Database;
  readonly #withTags = new WeakMap<LogEntry, LogEntry>();
  #fingerprints: ReadonlyMap<string, string> = new Map();
  /** The stored events are sampled once, since this process's code does not change. */
  #hasSampled = false;
  #known: Known | undefined;
  #loading: Promise<Known> | undefined;

  constructor(db: Database, storeId: string) {
    this.#db = db;
    this.#known = { storeId, revision: 0, taggers: [], own: undefined, loadedAt: 0, queues: new Map() };
  }

  define(source: TagSource): void {
    this.source = source;
    this.#fingerprints = source.catalog.tagFingerprints();
    this.#hasSampled = false;
    if (this.#fingerprints.size > 0) this.#known = undefined;
  }

  /** Keeps the queue short, so that reads and commits rarely have to. */
  get jobs() {
    const step = async (): Promise<boolean> => this.#tagQueuedPage((await this.#current()).own as Tagger);
    return this.#fingerprints.size > 0
      ? [{ name: 'diascope.tags', phase: 'intake', pollMs: POLL_MS, step } as const]
      : [];
  }

  /** Registers this process's tagger if the store lacks it, and resolves once the older events have its tags. */
  async prepare(): Promise<void> {
    if (this.#fingerprints.size > 0) await this.load();
  }

  /** As {@link prepare}, but it always reads the store's taggers, and gives them. */
  load(): Promise<Known> {
    this.#loading ??= this.#load().finally(() => {
      this.#loading = undefined;
    });
    return this.#loading;
  }

  /** The selectors, with the older types that upcast to the ones that they name. */
  widen(selectors: readonly Selector[]): Selector[] {
    return selectors.map((selector) => {
      const types = selector.types && this.source.catalog.storedTypesOf(selector.types);
      return types === selector.types ? selector : { ...selector, types };
    });
  }

  /** The tags that a stored event has or will get. Undefined for a type whose events keep the tags they were given. */
  readonly eventualTags: EventualTags = (event) => {
    if (!this.#fingerprints.has(event.type) && !this.#known?.queues.has(event.type)) return undefined;
    return (event.tags ?? '') + JSON.stringify(this.source.catalog.missingTags(event).missing);
  };

  /** The entry as it will be once it is tagged. All who hold one entry share the work. */
  withTags(entry: LogEntry): LogEntry {
    if (!this.#fingerprints.has(entry.type)) return entry;
    let tagged = this.#withTags.get(entry);
    if (!tagged) {
      const tags = retagged(this.source.catalog, entry)?.tags;
      const { sequence, tenantId, type, id, time, occurredAtMs, payload } = entry;
      tagged = tags ? new LogEntry([sequence, tenantId, type, id, time.getTime(), occurredAtMs, tags, payload]) : entry;
      this.#withTags.set(entry, tagged);
    }
    return tagged;
  }

  /** As the log's own `read`, for selectors that start after one sequence. */
  async read(given: readonly Selector[], ...rest: RestOfRead): Promise<ReadResult> {
    if (!given.some(this.#dependsOnTags)) return this.#db.log.read(given, ...rest);
    let selectors = given;
    const isSelected = ([, tenantId, type, , , , tags]: EventRow): boolean =>
      selectors.some((selector) => selects(selector, { tenantId, type, tags }));
    for (let hasTagged = false; ; ) {
      const known = await this.#current();
      const page = await this.#db.log.read([...selectors, ...this.#queueSelectors(known, selectors)], ...rest);
      if (page.storeId !== known.storeId) this.#known = undefined;
      else if (page.rows.every(isSelected)) return page;
      else {
        while (await this.#tagQueuedPage(known.own as Tagger));
        if (hasTagged) {
          // Others queue events as fast as they are tagged, so this page is tagged here.
          const tagsOf = (row: EventRow) => this.withTags(new LogEntry(row)).tags;
          const rows = page.rows.map((row) => row.with(6, tagsOf(row)) as EventRow).filter(isSelected);
          if (rows.length > 0 || !page.hasMore) return { ...page, rows };
          selectors = selectors.map((selector) => ({ ...selector, after: (page.rows.at(-1) as EventRow)[0] }));
        }
        hasTagged = true;
      }
    }
  }

  /** As the log's own `commit`. */
  async commit(commit: LogCommit): Promise<CommitOutcome> {
    const dependsOnTags = commit.unmatched.some(this.#dependsOnTags);
    for (let attempt = 1; ; attempt++) {
      const known = (dependsOnTags ? this.#recent() : this.#known) ?? (await this.load());
      const rules = known.revision === commit.rules ? commit.rules : NO_REVISION;
      const isFenced = attempt > OPEN_ATTEMPTS && dependsOnTags && rules !== NO_REVISION && (await this.#fence(known));
      const outcome = await this.#db.log.commit({
        ...commit,
        rules: isFenced ? rules + 1 : rules,
        events: known.queues.size > 0 ? commit.events.map((event) => enqueue(event, known)) : commit.events,
        unmatched: dependsOnTags
          ? [...commit.unmatched, ...this.#queueSelectors(known, commit.unmatched)]
          : commit.unmatched,
      });
      const isKnown = outcome.rules === known.revision + Number(isFenced);
      if (!isKnown || outcome.storeId !== known.storeId) this.#known = undefined;
      const matched = outcome.matched.filter((index) => index < commit.unmatched.length);
      if (!isKnown || rules === NO_REVISION) {
        // Nothing was stored. A writer whose own revision is right would take this outcome for a success.
        if (outcome.rules !== commit.rules) return { ...outcome, matched };
      } else if (matched.length === outcome.matched.length) return isFenced ? { ...outcome, rules } : outcome;
      else while (await this.#tagQueuedPage(known.own as Tagger));
    }
  }

  readonly #dependsOnTags = ({ tags, types }: Selector): boolean =>
    tags.length > 0 && (types ? types.some((type) => this.#fingerprints.has(type)) : this.#fingerprints.size > 0);

  /** One for each tenant, which selects the queued events that its selectors might match once those are tagged. */
  #queueSelectors({ own }: Known, selectors: readonly Selector[]): Selector[] {
    const starts = new Map<string, number>();
    for (const { tenant, after } of selectors) starts.set(tenant, Math.min(after, starts.get(tenant) ?? after));
    const tagHashes = [queueOf(own as Tagger)];
    return Array.from(starts, ([tenant, after]) => ({ tenant, after, types: null, tags: ANY_TAGS, tagHashes }));
  }

  /** Says whether more may be waiting. */
  async #tagQueuedPage(own: Tagger): Promise<boolean> {
    const { sequences, hasMore } = await queued(this.#db, own);
    if (sequences.length > 0) await this.#db.transaction((tx) => retagQueued(tx, this.source, own, sequences));
    return hasMore;
  }

  /**
   * Empties the queue under the log's lock, and raises the revision of the rules. Every other writer must then load the
   * rules again, so a commit that follows at once gets in ahead of them. False if the rules had changed anyway.
   */
  #fence({ own, revision }: Known): Promise<boolean> {
    return this.#db.transaction(async (tx) => {
      await changeRules(tx);
      for (let more = true; more; ) {
        const { sequences, hasMore } = await queued(tx, own as Tagger);
        await retagQueued(tx, this.source, own as Tagger, sequences);
        more = hasMore;
      }
      return (await loadTaggers(tx)).revision === revision + 1;
    });
  }

  #recent(): Known | undefined {
    return this.#known && Date.now() - this.#known.loadedAt < RENEW_MS ? this.#known : undefined;
  }

  #current(): Known | Promise<Known> {
    return this.#recent() ?? this.load();
  }

  async #load(): Promise<Known> {
    const db = this.#db;
    for (;;) {
      const list = await loadTaggers(db);
      if (!this.#hasSampled) {
        this.#fingerprints = await withWitnesses(db, this.source.catalog, this.#fingerprints, list.taggers);
        this.#hasSampled = true;
      }
      const own = findTagger(list, this.#fingerprints);
      const isSuperseded = (tagger: Tagger): boolean =>
        tagger !== own && [...tagger.fingerprints.keys()].some((type) => this.source.catalog.find(type));
      const expired = list.taggers.filter(isExpired).find(isSuperseded);
      if (!own && this.#fingerprints.size > 0) await registerTagger(db, this.#fingerprints);
      else if (own && own.used_at < Date.now() - RENEW_MS) await updateTagger(db, own, { used_at: Date.now() });
      else if (own && !isBackfilled(own)) await backfill(db, this.source, own);
      else if (expired) await db.transaction((tx) => removeTagger(tx, expired));
      else {
        this.#known = { ...list, own, loadedAt: Date.now(), queues: queuesOf(list, this.#fingerprints) };
        return this.#known;
      }
    }
  }
}

type RestOfRead = Parameters<Database['log']['read']> extends [unknown, ...infer Rest] ? Rest : never;

function enqueue(event: EventRecord, known: Known): EventRecord {
  const queues = known.queues.get(event.type);
  return queues ? { ...event, tags: event.tags ?? '[]', tagHashes: [...event.tagHashes, ...queues] } : event;
}
