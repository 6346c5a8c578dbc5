// The log can go back: a lagging replica takes over, a dump is restored, a file is copied back. The store then keeps
// its ID and gives the lost sequences to new events. This file turns that into a change of the store's ID, which every
// holder of a position already looks for.
//
// A position is marked with the time of the commit that made it, and a log that has an event with that time at that
// sequence has all that came before it too. A process remembers the newest marked position that it has seen. Each of
// its transactions, and each commit, read and scan of the log, checks that position within a round trip that it makes
// anyway, and does nothing if the check fails.
//
//   check fails ─▶ has the store retired the ID that we knew? ─▶ no: give it a new one, and repair ─▶ try again
//                                                             └▶ yes, by a reset or another process's repair ─┘

import { DiascopeError } from '../common/errors.js';
import { Mutex } from '../common/mutex.js';
import type { Dialect } from './dialect.js';
import type { Executor, Transaction } from './executor.js';
import { formerIds, renewStoreId, retire, wasRewound } from './former-ids.js';
import type { MarkedPosition } from './log-store.js';

/** What a statement gives when the store does not continue the position that it was told to check. */
export const DIVERGED = Symbol('diverged');

export type Checked<Result> = Promise<Result | typeof DIVERGED>;

/** No failover is over sooner, so two statements that overlap within this time saw one history. */
const SHORTEST_FAILOVER_MS = 250;
/** Each number of positions is a statement of its own to prepare. */
const POSITIONS_PER_LOOK = 16;
const MAX_MARKS = 4096;
const MAX_ERASURES = 1000;
/** Of all erasures together. They are saved with each new position. */
export const MAX_ERASED_EVENTS = 5000;
/** A loss takes the last erasures, and few can have been made since. */
const ERASURES_PER_CHECK = 32;

/** Tells an event from one that has its sequence in another history, and says nothing of its content. */
export type MarkedEvent = readonly [sequence: number, mark: number];

/** An erasure that this process made. */
export interface MadeErasure {
  readonly id: string;
  /** Those of the oldest event that it emptied, which a loss takes last. */
  readonly sequence: number;
  readonly mark: number;
  /** All that it emptied, unless they are too many to remember. */
  readonly events?: readonly MarkedEvent[] | undefined;
}

export interface Rewind {
  /** The newest position that had been seen, and the one that the log had when the loss was noticed. */
  readonly seen: MarkedPosition;
  readonly found: MarkedPosition;
  /** The erasures that are known to have been undone. */
  readonly erasures: readonly MadeErasure[];
}

export interface Memory {
  readonly position: MarkedPosition;
  /** The IDs that the store had before. */
  readonly formerIds: readonly string[];
  readonly erasures: readonly MadeErasure[];
}

/** Keeps what a process has seen for the processes after it, outside the database. */
export interface MemoryStore {
  load(): Memory | undefined;
  /** `read` gives the memory as it is by the time that it is saved. */
  changed(read: () => Memory): void;
}

type Repair = (tx: Transaction, rewind: Rewind) => Promise<() => void>;
type Transact = <Result>(work: (tx: Transaction) => Promise<Result>) => Promise<Result>;

/** SQL for the mark of a sequence, which is 0 where the log has no event. */
export function markSql({ table }: Dialect, sequence: string): string {
  return `coalesce((select time from ${table('diascope_events')} where sequence = ${sequence}), 0)`;
}

export function headMarkSql({ table }: Dialect): string {
  return `coalesce((select time from ${table('diascope_events')} order by sequence desc limit 1), 0)`;
}

/**
 * SQL that is 1 if the store has all that led to a position, and else 0. It takes five parameters from `first` on, which
 * {@link continuesParameters} gives. A position from before a repair still holds if its own commit was not lost.
 */
export function continuesSql(dialect: Dialect, first: number): string {
  const [sequence, mark, storeId, formerId, isMarked] = [0, 1, 2, 3, 4].map((at) => dialect.parameter(first + at));
  return `case when ${markSql(dialect, sequence as string)} = ${mark} and (
    (select store_id from ${dialect.table('diascope_store')}) = ${storeId} or exists (
      select 1 from ${dialect.table('diascope_former_ids')} where store_id = ${formerId} and cause = 'rewind' and ${isMarked} > 0)
  ) then 1 else 0 end`;
}

export function continuesParameters({ storeId, head, mark }: MarkedPosition): unknown[] {
  return [head, mark, storeId, storeId, Math.min(head, 1)];
}

/** The store's position, and whether it continues each of `others`, from one snapshot. */
async function look(db: Executor, others: readonly MarkedPosition[] = []): Promise<[MarkedPosition, ...boolean[]]> {
  const { dialect } = db;
  const head = `(select coalesce(max(sequence), 0) from ${dialect.table('diascope_events')})`;
  const columns = ['store_id', head, headMarkSql(dialect), ...others.map((_, at) => continuesSql(dialect, 1 + 5 * at))];
  const sql = `select ${columns.join(', ')} from ${dialect.table('diascope_store')}`;
  const [row] = await db.rows(sql, others.flatMap(continuesParameters));
  const [storeId, sequence, mark, ...answers] = row as [string, number, number, ...number[]];
  return [{ storeId, head: sequence, mark }, ...answers.map((answer) => answer === 1)];
}

/** Those of `events` that the log has with their payloads. */
export async function unerased(
  db: Executor,
  events: readonly MarkedEvent[],
): Promise<{ sequence: number; time: number; tenant: string }[]> {
  if (events.length === 0) return [];
  const marked = new Set(events.map(String));
  const sequences = events.map(([sequence]) => sequence);
  const stored = db.sql.selectFrom('diascope_events').select(['sequence', 'time', 'tenant']);
  const found = await db.all(stored.where('sequence', 'in', sequences).where('payload', 'is not', null));
  return found.filter(({ sequence, time }) => marked.has(String([sequence, time])));
}

async function undone(db: Executor, erasures: readonly MadeErasure[]): Promise<MadeErasure[]> {
  const oldest = erasures.map(({ sequence, mark }): MarkedEvent => [sequence, mark]);
  const back = new Map((await unerased(db, oldest)).map(({ sequence, time }) => [sequence, time]));
  return erasures.filter(({ sequence, mark }) => back.has(sequence) && back.get(sequence) === mark);
}

/** What one process has seen of a store's log. */
export class History {
  /**
   * Runs in the transaction that renews the store's ID, and gives what to do once that has committed. Without it this
   * process leaves the repair to others, and the statement that meets a loss fails.
   */
  repair: Repair | undefined;
  readonly #db: Executor;
  readonly #transact: Transact;
  readonly #memory: MemoryStore | undefined;
  readonly #mutex = new Mutex();
  /** For each recent mark, the highest sequence that was seen with it. All of them lead to `#known`. */
  readonly #marks = new Map<number, number>();
  #known: MarkedPosition | undefined;
  #formerIds: readonly string[] = [];
  #erasures: readonly MadeErasure[] = [];

  /** `transact` runs a transaction that checks no position. */
  constructor(db: Executor, transact: Transact, memory?: MemoryStore) {
    this.#db = db;
    this.#transact = transact;
    this.#memory = memory;
  }

  /** The newest position that this process has seen, once it has used the log. */
  get newest(): MarkedPosition | undefined {
    return this.#known;
  }

  /** Runs a transaction until it finds the known position. Before the log has been used there is none to check. */
  async guard<Result>(attempt: (known: MarkedPosition | undefined) => Checked<Result>): Promise<Result> {
    for (;;) {
      const known = this.#known;
      const result = await attempt(known);
      if (result !== DIVERGED) return result;
      await this.#recover(known as MarkedPosition);
    }
  }

  /** Runs a statement on the log until it finds the known position, and remembers the position that it has seen. */
  async follow<Result>(
    attempt: (known: MarkedPosition) => Checked<Result>,
    seenIn: (result: Result) => MarkedPosition | undefined,
  ): Promise<Result> {
    for (;;) {
      const known = this.#known ?? (await this.#start());
      const start = performance.now();
      const result = await attempt(known);
      if (result === DIVERGED) {
        await this.#recover(known);
        continue;
      }
      const seen = seenIn(result);
      // Another statement has seen more meanwhile, and a failover may lie between the two. The caller's work is done,
      // so if the database cannot tell, the older knowledge stands.
      const isInDoubt = this.#known !== known && performance.now() - start > SHORTEST_FAILOVER_MS;
      if (isInDoubt) await this.position().catch(() => {});
      else if (seen) this.#advance(seen);
      return result;
    }
  }

  /** {@link follow}, for a statement that gives the position which it has seen. */
  read<Result extends MarkedPosition>(attempt: (known: MarkedPosition) => Checked<Result>): Promise<Result> {
    return this.follow(attempt, (result: Result) => result);
  }

  async position(): Promise<MarkedPosition> {
    return (await this.#look([]))[0];
  }

  /** Whether this process has seen the position itself. If it is lost, the next statement that is checked finds out. */
  hasSeen({ storeId, head, mark }: MarkedPosition): boolean {
    return storeId === this.#known?.storeId && (head === 0 || head <= (this.#marks.get(mark) ?? 0));
  }

  /** The store's position, if the store has all that led to a position that somebody kept. */
  async continuing(position: MarkedPosition): Promise<MarkedPosition | undefined> {
    const [current, continues] = await this.#look([position]);
    return continues ? current : undefined;
  }

  /** As {@link continuing}, for many positions. */
  async continues(positions: readonly MarkedPosition[]): Promise<boolean[]> {
    const answers: boolean[] = [];
    for (let at = 0; at < positions.length; at += POSITIONS_PER_LOOK) {
      const [, ...some] = await this.#look(positions.slice(at, at + POSITIONS_PER_LOOK));
      answers.push(...some);
    }
    return answers;
  }

  /** An erasure adds no event, so no mark shows that it has been lost. Call this once it has committed. */
  noteErasure(erasure: MadeErasure): void {
    let room = MAX_ERASED_EVENTS;
    const newestFirst = [erasure, ...this.#erasures.slice(1 - MAX_ERASURES).reverse()].map((each) => {
      room -= each.events?.length ?? 0;
      return room < 0 ? { ...each, events: undefined } : each;
    });
    this.#erasures = newestFirst.reverse();
    this.#remember();
  }

  /** Looks for a loss of events or of erasures, and repairs the store after one. Gives the store's ID. */
  async check(): Promise<string> {
    await this.#checkErasures(await this.position());
    return (this.#known as MarkedPosition).storeId;
  }

  /** For whoever has other proof that the store with this ID has lost writes. */
  async reportLoss(storeId: string | undefined): Promise<void> {
    const known = this.#known ?? (await this.#start());
    if (known.storeId === storeId) await this.#recover(known);
  }

  #look(others: readonly MarkedPosition[]): Promise<[MarkedPosition, ...boolean[]]> {
    return this.follow(
      async (known) => {
        const [current, continues, ...answers] = await look(this.#db, [known, ...others]);
        return continues && current.storeId === known.storeId ? [current, ...answers] : DIVERGED;
      },
      ([current]: [MarkedPosition, ...boolean[]]) => current,
    );
  }

  #start(): Promise<MarkedPosition> {
    return this.#mutex.take(async () => {
      if (this.#known) return this.#known;
      const saved = this.repair && this.#memory?.load();
      const [current] = await look(this.#db);
      if (!saved || ![saved.position.storeId, ...saved.formerIds].includes(current.storeId)) return this.#adopt();
      this.#formerIds = saved.formerIds;
      this.#erasures = saved.erasures;
      this.#known = saved.position;
      return saved.position;
    });
  }

  #advance({ storeId, head, mark }: MarkedPosition): void {
    if (storeId !== this.#known?.storeId) return;
    if (head > (this.#marks.get(mark) ?? 0)) {
      if (this.#marks.size === MAX_MARKS) this.#marks.clear();
      this.#marks.set(mark, head);
    }
    if (head <= this.#known.head) return;
    this.#known = { storeId, head, mark };
    this.#remember();
  }

  async #checkErasures({ storeId }: MarkedPosition): Promise<void> {
    if ((await undone(this.#db, this.#erasures.slice(-ERASURES_PER_CHECK))).length > 0) await this.reportLoss(storeId);
  }

  async #recover({ storeId }: MarkedPosition): Promise<void> {
    await this.#mutex.take(async () => {
      if (this.#known?.storeId !== storeId) return;
      const { repair } = this;
      const isLoss = !(await formerIds(this.#db)).includes(storeId);
      const announce = isLoss && repair && (await this.#transact((tx) => this.#renew(tx, repair)));
      if (announce) announce();
      // Another process's repair knew nothing of our erasures, so the check below must still find them. What our own
      // has left undone is reported, and must not count as a new loss.
      const keepsErasures = repair !== undefined && (await wasRewound(this.#db, storeId));
      const reported = announce ? await undone(this.#db, this.#erasures) : [];
      await this.#adopt();
      this.#erasures = this.#erasures.filter((each) => keepsErasures && !reported.includes(each));
      if (isLoss && !repair) throw new DiascopeError('STORE_CHANGED', 'The store has lost writes. Try again.');
    });
    await this.#checkErasures(this.#known as MarkedPosition);
  }

  async #renew(tx: Transaction, repair: Repair): Promise<(() => void) | undefined> {
    const seen = this.#known as MarkedPosition;
    await tx.lockSchema();
    if ((await formerIds(tx)).includes(seen.storeId)) return undefined;
    const [found] = await look(tx);
    await renewStoreId(tx, 'rewind');
    // The two IDs differ when a reset or an earlier repair has been lost too.
    await retire(tx, seen.storeId, 'rewind');
    return repair(tx, { seen, found, erasures: await undone(tx, this.#erasures) });
  }

  async #adopt(): Promise<MarkedPosition> {
    const [current] = await look(this.#db);
    if (this.#memory) this.#formerIds = await formerIds(this.#db);
    this.#marks.clear();
    this.#known = current;
    this.#remember();
    return current;
  }

  #remember(): void {
    if (this.repair) this.#memory?.changed(this.#toMemory);
  }

  readonly #toMemory = (): Memory => ({
    position: this.#known as MarkedPosition,
    formerIds: this.#formerIds,
    erasures: this.#erasures,
  });
}
