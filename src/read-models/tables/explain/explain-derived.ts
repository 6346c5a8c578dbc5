// A row of a join or a rollup is made of other rows, and not of events. Nothing is kept for this at write time: the rows
// are read again, and go through `row`. For a group, that is every row of the tenant in `from`.

import { checkLimit } from '../../../common/check-options.js';
import { messageOf } from '../../../common/errors.js';
import { TimeSlice } from '../../../common/time-slice.js';
import type { Database, Snapshot } from '../../../db/database.js';
import { keyedPages } from '../../../db/keyed-pages.js';
import { isSameRow } from '../../../db/row-map.js';
import type { Row } from '../../../db/row-shape.js';
import { TooWideError } from '../../../db/wide-rows.js';
import type { Generation } from '../../../runner/generations.js';
import { InputRows } from '../../../runner/graph/input-rows.js';
import { ownLiveGeneration } from '../../../runner/own-generation.js';
import type { DerivedPlan } from '../derived/derived-plan.js';
import type { DerivedTable } from '../derived/derived-table.js';
import type { RelationPlan, StorageOf } from '../derived/related-rows.js';
import type { TablePlan } from '../fold/table-plan.js';
import { keyValues } from '../query/caller-input.js';
import { rowPresenter } from '../read/row-presenter.js';
import type { TableStorage } from '../store/table-storage.js';
import { MAX_STEPS } from './explain-row.js';
import type { ExplainOptions, InputRow, RowHistory } from './history-types.js';

interface Search {
  readonly db: Snapshot;
  readonly plan: DerivedPlan;
  readonly storageOf: StorageOf;
  readonly key: Row;
  readonly signal: AbortSignal | undefined;
  add(table: TablePlan, row: Row, details?: Pick<InputRow, 'relation' | 'gives' | 'error'>): void;
}

export async function explainDerived(
  database: Database,
  { model, tenant, key: given }: { model: DerivedTable; tenant: string; key: unknown },
  { limit = 100, signal }: ExplainOptions,
): Promise<RowHistory> {
  checkLimit(limit, MAX_STEPS);
  const plan = model.derivedPlan;
  const key = [tenant, ...keyValues(plan.own.layout, given)];
  const inputs: InputRow[] = [];
  let omitted = 0;
  const add: Search['add'] = (table, row, details) => {
    if (inputs.length === limit) omitted++;
    else inputs.push({ table: table.table.name, ...present(table, row), ...details });
  };
  const [stored] = await database.snapshot(async (db) => {
    const { id } = await ownLiveGeneration(db, model);
    const live: Generation[] = [];
    for (const input of model.inputs) live.push(await ownLiveGeneration(db, input));
    const storages = model.storagesOf(live);
    const storageOf: StorageOf = (table) => storages.find((each) => each.plan === table) as TableStorage;
    await (plan.aggregation ? findContributions : findJoined)({ db, plan, storageOf, key, signal, add });
    return db.loadRows(model.storage(id).rows, [key]);
  });
  return {
    table: model.name,
    tenantId: tenant,
    key: rowPresenter(plan.own.layout.key)(key),
    state: stored ? 'visible' : 'absent',
    row: stored && present(plan.own, stored).row,
    steps: [],
    inputs,
    omitted,
    unreadable: 0,
  };
}

async function findJoined({ db, plan, storageOf, key, add }: Search): Promise<void> {
  const [source] = await db.loadRows(storageOf(plan.source).rows, [key]);
  if (!source || !plan.source.isVisible(source)) return;
  const inputs = new InputRows(db);
  await plan.withRelated(inputs, storageOf, [source], async (_, relatedAt) => {
    let details: Parameters<Search['add']>[2];
    try {
      const output = plan.outputOf(source, relatedAt(0));
      details = { gives: output && givenBy(plan, output) };
    } catch (error) {
      details = { error: messageOf(error) };
    }
    add(plan.source, source, details);
  });
  async function follow(relations: readonly RelationPlan[], holders: readonly Row[], path: string): Promise<void> {
    for (const relation of relations) {
      const { rows } = await relation.rowsOf(inputs, storageOf, holders).catch((error: unknown) => {
        // The source row's `error` has said so.
        if (error instanceof TooWideError) return { rows: [] };
        throw error;
      });
      for (const row of rows) add(relation.target, row, { relation: path + relation.name });
      await follow(relation.nested, rows, `${path}${relation.name}.`);
    }
  }
  await follow(plan.relations, [source], '');
}

async function findContributions({ db, plan, storageOf, key, signal, add }: Search): Promise<void> {
  const [slice, inputs] = [new TimeSlice(), new InputRows(db)];
  for await (const page of keyedPages(db, storageOf(plan.source).rows, { prefix: key.slice(0, 1) })) {
    signal?.throwIfAborted();
    const visible = page.filter((row) => plan.source.isVisible(row));
    await plan.withRelated(inputs, storageOf, visible, async (rows, relatedAt) => {
      for (const [index, row] of rows.entries()) {
        if (slice.isOver()) await slice.next();
        try {
          const output = plan.outputOf(row, relatedAt(index));
          if (output && isSameRow(key, output)) add(plan.source, row, { gives: givenBy(plan, output) });
        } catch {
          // A row that fails is in no group. It is among the dead letters.
        }
      }
    });
  }
}

function givenBy({ output }: DerivedPlan, row: Row): Record<string, unknown> {
  return rowPresenter([...output.fields.values()].slice(output.key.length))(row);
}

function present({ layout }: TablePlan, row: Row): Pick<InputRow, 'key' | 'row'> {
  return { key: rowPresenter(layout.key)(row), row: rowPresenter([...layout.fields.values()])(row) };
}
