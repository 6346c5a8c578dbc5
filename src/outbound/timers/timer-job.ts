// Fires one timer. The ids of its events make that happen once: the lease only spares two workers the same work.
//
//   a time is due ─▶ the table applies the log ─▶ read the due rows ─▶ append ─▶ the table applies that ─▶ mark them fired

import { isDeepStrictEqual } from 'node:util';
import { refusePromise } from '../../common/callbacks.js';
import { DiascopeError, hasCode } from '../../common/errors.js';
import type { Logger } from '../../common/logger.js';
import { show } from '../../common/text.js';
import { traced } from '../../common/traced.js';
import type { Database, Snapshot, Transaction } from '../../db/database.js';
import type { Row, RowShape } from '../../db/row-shape.js';
import { storeShape } from '../../db/store-tables.js';
import type { EventCatalog } from '../../events/event-catalog.js';
import { type IncomingEvents, writeInOrder } from '../../intake/write-in-order.js';
import type { Basis } from '../../log/basis.js';
import type { Log } from '../../log/log.js';
import { TENANT_MOVED } from '../../log/moved-tenants.js';
import { PARKED_ROWS } from '../../read-models/tables/derived/parked-rows.js';
import { DerivedWriter } from '../../runner/graph/derived.js';
import { withInputs } from '../../runner/graph/graph.js';
import type { Job } from '../../runner/job.js';
import type { Runner } from '../../runner/runner.js';
import { digestOf } from '../effects/perform.js';
import { DueRows, ROWS_PER_PAGE, waitingSql } from './due-rows.js';
import { learnedTimes } from './learned-times.js';
import { DUE_COLUMN, type TimerModel } from './timer-model.js';

export const TIMER_ID_PREFIX = 'timer-';

const POLL_MS = 1000;
/** A row is parked when its own events have given it a time that was already past this many times running. */
const MAX_REPEATS = 100;
const EVENT_IDS = storeShape('diascope_events', ['tenant', 'id']);
const ONLY_IDS: RowShape = { ...EVENT_IDS, columns: EVENT_IDS.columns.slice(0, 2) };

export interface TimerHost {
  readonly db: Database;
  readonly log: Log;
  readonly logger: Logger;
  readonly runner: Runner;
  readonly events: EventCatalog;
}

interface Firing {
  /** The source's row. */
  readonly row: Row;
  readonly time: number;
  /** What the ids of its events begin with. */
  readonly id: string;
  /** Whether the source reads some of its events, so that they may give the row a new time. */
  isReadBack?: boolean;
  /** Set if it leaves no id in the log: it has no events, or it is parked. */
  outcome?: 'no events' | { readonly fault: unknown };
}

export class TimerJob implements Job {
  readonly name: string;
  readonly phase = 'timer';
  readonly wakeOn = 'progress';
  readonly lease: NonNullable<Job['lease']>;
  readonly model: TimerModel;
  /** The test kit replaces it. */
  now = Date.now;
  headway = 0;
  pollMs = POLL_MS;
  readonly #host: TimerHost;
  readonly #due: DueRows;
  /** By the id of a firing, how many firings of its row have each led straight to the next, and so to this one. */
  #repeats = new Map<string, number>();

  constructor(host: TimerHost, model: TimerModel) {
    this.name = model.name;
    this.lease = { scope: '', reads: [model.name, model.inputs[0].name] };
    this.model = model;
    this.#host = host;
    this.#due = new DueRows(model);
  }

  /** The earliest time that has yet to fire. It reads one entry of an index. */
  async nextTime(): Promise<number | undefined> {
    const { db, runner } = this.#host;
    const generation = this.#generation();
    if (generation === undefined) return undefined;
    const sql = `select t.${DUE_COLUMN} ${waitingSql(db, this.model, generation)} order by 1 limit 1`;
    try {
      return (await db.rows(sql, [this.name]))[0]?.[0] as number | undefined;
    } catch (error) {
      if (!hasCode(error, 'MISSING_TABLE')) throw error;
      // Another process has swapped a new generation in.
      await runner.followers.refresh();
      if (this.#generation() === generation) throw error;
      return this.nextTime();
    }
  }

  async step(): Promise<boolean> {
    const { db, log, runner } = this.#host;
    const next = (await this.nextTime()) ?? Number.POSITIVE_INFINITY;
    const now = this.now();
    this.pollMs = next > now ? Math.min(next - now, POLL_MS) : POLL_MS;
    if (next > now) return false;
    const { head, storeId } = await db.history.position();
    await runner.advance(this.name);
    // A schedule that is behind, as when its table is paused, is not locked: that would signal progress, and wake this job.
    await runner.followers.refresh();
    const generation = this.#generation();
    const checkpoints = runner.followers.checkpoints.filter((each) => each.generation === generation);
    if (checkpoints.some(({ position }) => position < head)) return false;
    const basis: Basis = { revision: log.writer.rules.revision, sequences: 'unknown' };
    const firings = (await this.#withSchedule((tx, writer) => this.#readDue(tx, writer, now, head))) ?? [];
    if (firings.length === 0) return (await this.nextTime()) !== next;
    const attributes = () => ({ 'diascope.timer': this.name, 'diascope.rows': firings.length });
    const isStale = await traced('timer', attributes, () => this.#append(firings, storeId, basis), 'root');
    if (isStale) return true;
    await runner.advance(this.name);
    const done = (await this.#withSchedule((tx, writer) => this.#markFired(tx, writer, firings))) ?? 0;
    this.headway += done;
    // Rows that other writers have made due meanwhile can wait, or `catchUp()` would not end while they write.
    return done > 0 && (firings.length >= ROWS_PER_PAGE || this.#repeats.size > 0);
  }

  #generation(): number | undefined {
    const { followers } = this.#host.runner;
    if (!this.lease.reads.every((name) => followers.canRead(name))) return undefined;
    return followers.generations.find(({ name, state }) => name === this.name && state === 'live')?.id;
  }

  /** No change of the source commits during `work`. It is not called if this process cannot run the schedule. */
  #withSchedule<Result>(
    work: (tx: Transaction, writer: DerivedWriter) => Promise<Result>,
  ): Promise<Result | undefined> {
    const { db, runner } = this.#host;
    return db.transaction(async (tx) => {
      const writer = await DerivedWriter.lock(tx, runner.graph, this.#generation() ?? 0);
      return writer && work(tx, writer);
    });
  }

  async #readDue(tx: Transaction, writer: DerivedWriter, now: number, head: number): Promise<Firing[]> {
    const { generation, derivation, context } = writer;
    const { keyLength } = this.model;
    const all = await this.#due.read(tx, generation.id, now);
    const due = all.filter(([tenant]) => context.checkpointOf(tenant as string).position >= head);
    const rows = await tx.loadRows(derivation.inputs[0] as RowShape, due);
    const firings = rows.flatMap((row, index) => (row ? this.#firing(row, due[index]?.[keyLength] as number) : []));
    if (this.model.timer.since === 'start') return firings;
    // The statement starts at the earliest time of any tenant, which may be too early for this one.
    const tenants = firings.map(({ row }) => row[0] as string);
    const since = await learnedTimes(tx, this.name, tenants);
    return firings.map((each) => (each.time < since(each.row[0] as string) ? { ...each, outcome: 'no events' } : each));
  }

  #firing(row: Row, time: number): Firing {
    return { row, time, id: TIMER_ID_PREFIX + digestOf(this.name, this.model.keyOf(row), time) };
  }

  /** True if the rows must be read again, because an erasure or a failover may have come between. */
  async #append(all: readonly Firing[], storeId: string, basis: Basis): Promise<boolean> {
    const { db, log } = this.#host;
    const hasFired = await haveFired(db, all);
    const writes = new Map<Firing, IncomingEvents>();
    for (const firing of all.filter(({ outcome }, index) => !outcome && !hasFired[index])) {
      try {
        const write = this.#eventsOf(firing);
        firing.isReadBack = write.events.some(({ type }) => this.#reads(type));
        if (write.events.length > 0) writes.set(firing, write);
        else firing.outcome = 'no events';
      } catch (fault) {
        firing.outcome = { fault };
      }
    }
    const writing = writeInOrder(log.writer, [...writes.values()], (write) => ({ ...write, basis }), storeId);
    const outcomes = await writing.catch((error: unknown) => {
      if (!hasCode(error, 'CONDITION_FAILED')) throw error;
    });
    if (!outcomes) return true;
    for (const [index, firing] of [...writes.keys()].entries()) {
      const outcome = outcomes[index];
      if (outcome && 'fault' in outcome && !hasCode(outcome.fault, TENANT_MOVED)) firing.outcome = outcome;
    }
    return false;
  }

  #reads(type: string): boolean {
    return withInputs(this.model).some((model) => !model.inputs && (model.types?.includes(type) ?? true));
  }

  #eventsOf({ row, time, id }: Firing): IncomingEvents {
    if ((this.#repeats.get(id) ?? 0) >= MAX_REPEATS) {
      throw new DiascopeError(
        'TIMER_FAILED',
        `The row has set itself a time in the past ${MAX_REPEATS} times running. Make \`at\` give a later time, or none, once it has fired.`,
      );
    }
    const { model } = this;
    const tenantId = row[0] as string;
    const given = model.timer.append(model.present(row) as never, { tenantId, at: new Date(time) });
    if (!Array.isArray(refusePromise(given, '`append`')) || !given.every((event) => typeof event?.payload === 'string'))
      throw new DiascopeError('TIMER_FAILED', `\`append\` must give an array of events, but gave ${show(given)}.`);
    const events = given.map((event, index) => ({ ...this.#host.events.complete(event), id: `${id}-${index}` }));
    return { tenant: tenantId, events, times: events.map(() => this.now()) };
  }

  /** It asks the log again, since a failover may have lost the events, or a racing worker may have stored its own. */
  async #markFired(
    tx: Transaction,
    { generation, derivation, context }: DerivedWriter,
    firings: readonly Firing[],
  ): Promise<number> {
    const schedule = this.model.schedule(generation.id);
    const hasFired = await haveFired(tx, firings);
    const stored = await tx.loadRows(
      schedule,
      firings.map(({ row }) => row),
    );
    // A fault's message may quote the row, so it is kept only if no erasure or other change has reached that since.
    const failed = firings.flatMap(({ row, outcome }) => (typeof outcome === 'object' ? [row] : []));
    const current = await tx.loadRows(derivation.inputs[0] as RowShape, failed);
    const changed = new Set(failed.filter((row, index) => !isDeepStrictEqual(row, current[index])));
    // A count that no firing of a short page has used is of a time that has changed since.
    const counts = this.#repeats;
    if (firings.length < ROWS_PER_PAGE) this.#repeats = new Map();
    const [marked, parked]: [Row[], Row[]] = [[], []];
    let done = 0;
    for (const [index, { row, time, id, outcome, isReadBack }] of firings.entries()) {
      if (!hasFired[index] && (!outcome || changed.has(row))) continue;
      done++;
      const repeats = counts.get(id) ?? 0;
      counts.delete(id);
      const next = stored[index]?.[schedule.keyLength] as number | undefined;
      if (next === time) {
        marked.push((stored[index] as Row).with(-1, null));
        if (!hasFired[index] && typeof outcome === 'object')
          parked.push(this.model.deadLetter(context, generation.id, row, outcome.fault));
      } else if (isReadBack && next !== undefined && next <= this.now())
        this.#repeats.set(this.#firing(row, next).id, repeats + 1);
    }
    await tx.upsertRows(schedule, marked);
    await tx.upsertRows(PARKED_ROWS, parked);
    if (parked.length > 0)
      this.#host.logger.warn({ timer: this.name, count: parked.length }, 'Parked rows as dead letters');
    return done;
  }
}

/** An erased event keeps its id, so it counts too. */
async function haveFired(db: Snapshot, firings: readonly Firing[]): Promise<boolean[]> {
  const keys = firings.map(({ row, id }): Row => [row[0] ?? null, `${id}-0`]);
  return (await db.loadRows(ONLY_IDS, keys)).map((found) => found !== undefined);
}
