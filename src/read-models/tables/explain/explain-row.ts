// Nothing is kept for this at write time. The row's events are found again, and go through the table's own mappers.

import { checkLimit } from '../../../common/check-options.js';
import { DiascopeError } from '../../../common/errors.js';
import { TimeSlice } from '../../../common/time-slice.js';
import type { Database, Executor } from '../../../db/database.js';
import type { Value } from '../../../db/dialect.js';
import type { Row } from '../../../db/row-shape.js';
import type { LogEntry } from '../../../log/log-entry.js';
import { Scanner } from '../../../log/scanner.js';
import { searchPayloads } from '../../../log/search-payloads.js';
import { loadCheckpoints, tenantPosition } from '../../../runner/checkpoints.js';
import { ownLiveGeneration } from '../../../runner/own-generation.js';
import { discardedSequences } from '../../../runner/parking.js';
import { isConsumerTable } from '../consumers/define-consumer.js';
import type { Mapping } from '../fold/event-mapping.js';
import { textsOfKeys } from '../fold/key-search.js';
import { markOf } from '../fold/purged-rows.js';
import type { TablePlan } from '../fold/table-plan.js';
import { readPurges } from '../purge/purge-log.js';
import { keyValues } from '../query/caller-input.js';
import { rowPresenter } from '../read/row-presenter.js';
import { backfilledAfterPurges, backfilledEntries } from '../rebuild/backfilled-events.js';
import type { TableModel } from '../table-model.js';
import type { ExplainOptions, RowHistory } from './history-types.js';
import { RowTrace, type Setback } from './row-trace.js';

export const MAX_STEPS = 10_000;

interface RowAddress {
  readonly model: TableModel;
  readonly tenant: string;
  readonly key: unknown;
}

interface Setbacks {
  /** How far the table has come for the tenant. */
  readonly position: number;
  readonly parked: readonly number[];
  of(sequence: number): Setback | undefined;
}

/** What a consumer's handlers do cannot be seen from outside. */
export function canExplain({ table }: TablePlan): boolean {
  return table.store === undefined && !isConsumerTable(table);
}

export function cannotExplain({ table }: TablePlan): DiascopeError {
  return new DiascopeError(
    'UNSUPPORTED',
    `${table.name} has no row history. A consumer has none, and nor has a table in another store.`,
  );
}

export async function explainRow(db: Database, address: RowAddress, options: ExplainOptions): Promise<RowHistory> {
  const { model, tenant, key } = address;
  const { name, plan } = model;
  const { limit = 100, signal } = options;
  if (!canExplain(plan)) throw cannotExplain(plan);
  checkLimit(limit, MAX_STEPS);
  const keyRow: Value[] = [tenant, ...keyValues(plan.layout, key)];
  const blank = [...keyRow, ...plan.layout.blank.slice(keyRow.length)];

  // The log only grows, so it can be read after the snapshot has ended.
  const { stored, trace, listed, setbacks, purges } = await db.snapshot(async (snapshot) => {
    const { id } = await ownLiveGeneration(snapshot, model);
    const [stored] = await snapshot.loadRows(model.storage(id).rows, [blank]);
    const trace = new RowTrace(plan, stored ?? blank, limit);
    return {
      stored,
      trace,
      listed: await backfilledFor(snapshot, address, trace),
      setbacks: await readSetbacks(snapshot, address, id),
      purges: await readPurges(snapshot, name),
    };
  });

  const addBackfilledBefore = (sequence: number): void => {
    for (let next = listed[0]; next && next.entry.sequence < sequence; next = listed[0]) {
      trace.add(next.entry, next.mapping, 'listed');
      listed.shift();
    }
  };
  for await (const entries of candidatePages(db, address, stored ?? blank, setbacks)) {
    signal?.throwIfAborted();
    const slice = new TimeSlice();
    for (const entry of entries) {
      if (slice.isOver()) await slice.next();
      const setback = setbacks.of(entry.sequence);
      for (const mapping of trace.reaching(entry, model.mappings.get(entry.type), setback)) {
        addBackfilledBefore(entry.sequence);
        trace.add(entry, mapping, setback);
      }
    }
  }
  addBackfilledBefore(Number.POSITIVE_INFINITY);

  const mark = stored && plan.purgedSlot !== undefined ? markOf(stored, plan.purgedSlot) : undefined;
  return {
    table: name,
    tenantId: tenant,
    key: rowPresenter(plan.layout.key)(blank),
    state: stateOf(plan, stored, mark !== undefined),
    row: stored && rowPresenter([...plan.layout.fields.values()])(stored),
    ...trace.finish(mark && purges.find(({ watermark }) => watermark === mark[0])?.position),
    unreadable: trace.unreadable,
  };
}

/** The events that may name the row or its parents. One that names no key at all is parked, or has not been reached. */
async function* candidatePages(
  db: Database,
  { model: { plan, mappings }, tenant }: RowAddress,
  row: Row,
  { position, parked }: Setbacks,
): AsyncGenerator<readonly LogEntry[]> {
  const texts = textsOfKeys(plan.layout, mappings, ({ lookup }) => {
    const parent = lookup && (row[lookup.by.slot] as Value);
    return parent === undefined ? [row] : parent === null ? [] : [[tenant, parent]];
  });
  const through = [...texts.values()].some(Boolean) ? position : 0;
  yield* searchPayloads(db, { tenant, after: 0, through, texts, also: parked });
  for await (const { entries } of new Scanner(db.log, [...mappings.keys()], tenant).pages(through)) yield entries;
}

function stateOf(plan: TablePlan, row: Row | undefined, wasPurged: boolean): RowHistory['state'] {
  if (!row) return 'absent';
  if (plan.isVisible(row)) return 'visible';
  if (wasPurged && row[plan.anchor.stateSlot] === null) return 'purged';
  return plan.deletion(row) ? 'deleted' : 'waiting';
}

/** In the order of their sequences. */
async function backfilledFor(db: Executor, { model, tenant }: RowAddress, trace: RowTrace) {
  const found: { entry: LogEntry; mapping: Mapping }[] = [];
  for (const purge of await backfilledAfterPurges(db, model.name, tenant)) {
    for await (const entries of backfilledEntries(db, model.name, tenant, purge)) {
      for (const entry of entries)
        for (const mapping of trace.reaching(entry, model.backfillMappings.get(entry.type)))
          found.push({ entry, mapping });
    }
  }
  return found.sort((a, b) => a.entry.sequence - b.entry.sequence);
}

async function readSetbacks(db: Executor, { model, tenant }: RowAddress, generation: number): Promise<Setbacks> {
  const position = tenantPosition(await loadCheckpoints(db, generation), tenant);
  const discarded = await discardedSequences(db, model.name);
  const deadLetters = db.sql.selectFrom('diascope_dead_letters').select(['sequence', 'message']);
  const parked = await db.all(deadLetters.where('generation', '=', generation).where('tenant', '=', tenant));
  const errors = new Map(parked.map(({ sequence, message }) => [sequence, message]));
  const of = (sequence: number): Setback | undefined => {
    if (discarded.has(sequence)) return { outcome: 'discarded' };
    if (errors.has(sequence)) return { outcome: 'parked', error: errors.get(sequence) };
    return sequence > position ? { outcome: 'pending' } : undefined;
  };
  return { position, parked: [...errors.keys()], of };
}
