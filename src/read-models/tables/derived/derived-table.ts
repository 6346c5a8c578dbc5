import canonicalize from 'canonicalize';
import { DiascopeError } from '../../../common/errors.js';
import { bigintsAsText } from '../../../common/text.js';
import type { Snapshot, Transaction } from '../../../db/database.js';
import { hasRows, keyedPages } from '../../../db/keyed-pages.js';
import { createTableSql, type Row, type RowShape } from '../../../db/row-shape.js';
import { checkTenant } from '../../../log/names.js';
import { loadCheckpoints } from '../../../runner/checkpoints.js';
import { attempt } from '../../../runner/fingerprint/code-fingerprint.js';
import {
  COMPARE_ONLY,
  type CodeCheck,
  findCodeChange,
  MAX_ROWS,
  rowCodeCheck,
} from '../../../runner/fingerprint/stored-fingerprint.js';
import { type Generation, generationsInUse } from '../../../runner/generations.js';
import type { DerivationContext } from '../../../runner/graph/change-set.js';
import { DerivedWriter } from '../../../runner/graph/derived.js';
import type { Graph } from '../../../runner/graph/graph.js';
import { InputRows } from '../../../runner/graph/input-rows.js';
import { ownLiveGeneration } from '../../../runner/own-generation.js';
import {
  codeChangedError,
  type DerivedModel,
  isGenerationOf,
  type Lifecycle,
  type ReadModel,
} from '../../../runner/read-model.js';
import type { RebuildContext } from '../../../runner/rebuild/rebuild-types.js';
import { AGGREGATES, type Join, type Rollup } from '../define/define-derived.js';
import { byColumns, type Relations, targetOf } from '../define/relations.js';
import type { Layout } from '../fold/layout.js';
import { type FreshCopy, withScratch } from '../store/fresh-copy.js';
import { storageLifecycle } from '../store/generation-storage.js';
import { storeChanges } from '../store/row-changes.js';
import { type Pages, StoredTable, type VerifyScope } from '../store/stored-table.js';
import { describeColumns, describeTable } from '../store/table-shape.js';
import type { SideTable, TableStorage } from '../store/table-storage.js';
import { DerivedPlan, type RelatedRows } from './derived-plan.js';
import { apartFromBacklog, refuseLostRows } from './lost-rows.js';
import { PARKED_ROWS } from './parked-rows.js';
import { RowDerivation } from './row-derivation.js';

/** Related rows are read for each row of a fingerprint, so it looks at fewer of the first rows than one without relations does. */
const SAMPLED_WITH_RELATIONS = 2000;

type Input = StoredTable & ReadModel;

/** A join or a rollup, as a node of the graph. */
export class DerivedTable extends StoredTable implements DerivedModel {
  readonly inputs: readonly Input[];
  readonly shape: string;
  readonly codeCheck: CodeCheck;
  readonly lifecycle: Lifecycle;
  protected readonly sideTables: ReadonlyMap<string, SideTable>;
  readonly derivedPlan: DerivedPlan;
  readonly #graph: Graph;

  /** The first of `inputs` is the table `from`. */
  constructor(table: Join | Rollup, inputs: readonly Input[], graph: Graph) {
    super(table);
    this.inputs = inputs;
    this.shape = describeDerived(table);
    this.#graph = graph;
    this.derivedPlan = new DerivedPlan(
      table,
      this.plan,
      (name) => (inputs.find((each) => each.name === name) as Input).plan,
    );
    this.sideTables = this.derivedPlan.sideTables;
    this.codeCheck = this.#rowCheck();
    const storage = storageLifecycle((generation) => this.storage(generation));
    this.lifecycle = {
      ...storage,
      activate: async (tx, generation, previous, options) => {
        if (previous && !options.acceptLoss) {
          const losses = apartFromBacklog(tx, previous, generation, (read) => this.derivation(generation, read));
          await refuseLostRows(tx, previous, { db: tx, generation: generation.id, losses }, options.subject);
        }
        await storage.activate(tx, generation, previous, options);
      },
    };
  }

  derivation({ id }: Generation, inputs: readonly Generation[]): RowDerivation {
    return new RowDerivation(this.derivedPlan, this.storage(id), this.storagesOf(inputs));
  }

  /** Locks the live generation, for work that runs this process's code on it. */
  async lock(tx: Transaction): Promise<DerivedWriter> {
    const { id } = await ownLiveGeneration(tx, this);
    const writer = await DerivedWriter.lock(tx, this.#graph, id);
    if (writer) return writer;
    const changed = await findCodeChange(tx, this.codeCheck, id, COMPARE_ONLY);
    if (changed) throw codeChangedError(this, changed);
    for (const input of this.inputs) await ownLiveGeneration(tx, input);
    const advice = 'It is rebuilt by `start()`, `catchUp()` or `diascope rebuild`.';
    throw new DiascopeError('TABLE_NOT_READY', `${this.name} has missed changes of its inputs. ${advice}`);
  }

  async rebuildTenant({ db, acceptLoss, signal }: RebuildContext, tenant: string): Promise<number> {
    checkTenant(tenant);
    await db.transaction(async (tx) => {
      const writer = await this.lock(tx);
      const { generation, context } = writer;
      await writer.applyBacklog({ tenant });
      await this.withFreshCopy(tx, generation, { tenant, signal }, async (fresh) => {
        const parked = { db: fresh.scratch, generation: generation.id };
        if (!acceptLoss) await refuseLostRows(tx, generation, parked, this.name);
        for await (const { shape, changes } of fresh.differences(tx)) {
          await storeChanges(tx, shape, changes);
          if (shape === this.storage(generation.id).rows) await context.report(shape, changes);
        }
        const earlier = tx.sql.deleteFrom('diascope_parked_rows').where('generation', '=', generation.id);
        await tx.run(earlier.where('tenant', '=', tenant));
        for await (const page of keyedPages(fresh.scratch, PARKED_ROWS)) {
          await tx.insertRows(PARKED_ROWS, page);
          context.checkpointOf(tenant).has_parked = 1;
        }
      });
    });
    return 0;
  }

  /** It is computed from the inputs as they stand, so a generation that is behind them differs. */
  async withFreshCopy<Result>(
    db: Snapshot,
    generation: Generation,
    { tenant, signal }: VerifyScope,
    work: (fresh: FreshCopy, position: number) => Promise<Result>,
  ): Promise<Result> {
    const inputs: Generation[] = [];
    for (const input of this.inputs) inputs.push(await ownLiveGeneration(db, input));
    const derivation = this.derivation(generation, inputs);
    return withScratch(this.storage(generation.id), { tenant, signal }, async (fresh) => {
      const { scratch } = fresh;
      await scratch.script([createTableSql(scratch.dialect, PARKED_ROWS)]);
      const checkpoint = { position: 0, has_parked: null, filled_to: null };
      const context: DerivationContext = {
        inputs: new InputRows(db),
        tx: scratch,
        checkpointOf: () => checkpoint,
        hasParked: () => checkpoint.has_parked !== null,
        async report() {},
      };
      const prefix = tenant === undefined ? [] : [tenant];
      for await (const page of keyedPages(db, derivation.inputs[0] as RowShape, { prefix })) {
        signal?.throwIfAborted();
        await derivation.add(context, page);
      }
      const checkpoints = await loadCheckpoints(db, inputs[0]?.id);
      return work(fresh, Math.max(...checkpoints.map(({ position }) => position)));
    });
  }

  storagesOf(generations: readonly Generation[]): TableStorage[] {
    return this.inputs.map((input) =>
      input.storage((generations.find(({ name }) => name === input.name) as Generation).id),
    );
  }

  /** What `row` makes of the stored rows. Other code would take out contributions that were never put in. */
  #rowCheck(): CodeCheck {
    const plan = this.derivedPlan;
    const { source } = plan;
    const [sourceValues, outputValues] = [namedValues(source.layout), namedValues(plan.output)];
    // Salted with the row's time, so that its values cannot be guessed once it is erased.
    const key = ([row]: Sample): string => String([row[source.createdSlot], row.slice(0, source.layout.keyLength)]);
    return rowCodeCheck<Sample>({
      key,
      identity: (sample) => JSON.stringify([key(sample), sourceValues(sample[0]), sample[1]()], bigintsAsText),
      data: ([row, related]) => ({ ...plan.present(row), ...related() }),
      outcome([row, related]) {
        const output = plan.outputOf(row, related());
        return output ? outputValues(output) : null;
      },
      series: (db) => this.#series(db),
    });
  }

  protected async *scatteredKeys(db: Snapshot): Pages {
    const [scattered = []] = await this.#series(db);
    for await (const samples of scattered)
      yield samples.flatMap(([row, related]) => {
        const output = attempt(() => this.derivedPlan.outputOf(row, related()));
        return output ? [output] : [];
      });
  }

  async #series(db: Snapshot): Promise<AsyncIterable<Sample[]>[]> {
    const live = (await generationsInUse(db)).filter(
      (each) => each.state === 'live' && this.inputs.some((input) => isGenerationOf(input, each)),
    );
    if (live.length < this.inputs.length) return [];
    const storages = this.storagesOf(live);
    const [from, source] = [this.inputs[0] as Input, storages[0] as TableStorage];
    if (!(await hasRows(db, source.rows.table))) return [];
    const [scattered, first] = from.sampleSeries(db, source.generation);
    const most = this.derivedPlan.relations.length > 0 ? SAMPLED_WITH_RELATIONS : MAX_ROWS;
    return [this.#samples(db, storages, scattered, MAX_ROWS), this.#samples(db, storages, first, most)];
  }

  async *#samples(db: Snapshot, storages: TableStorage[], pages: Pages, most: number): AsyncGenerator<Sample[]> {
    const storageOf = (table: unknown): TableStorage => storages.find((each) => each.plan === table) as TableStorage;
    let left = most;
    for await (const page of pages) {
      const rows = page.slice(0, left);
      const samples: Sample[] = [];
      // Only the first piece is taken, since all the related rows of a page may not fit in memory together.
      await this.derivedPlan.withRelated(new InputRows(db), storageOf, rows, async (piece, relatedAt) => {
        if (samples.length === 0)
          for (const [index, row] of piece.entries()) samples.push([row, () => relatedAt(index)]);
      });
      yield samples;
      left -= rows.length;
      if (left <= 0) return;
    }
  }
}

type Sample = readonly [row: Row, related: () => RelatedRows];

/** The order of declarations does not count. */
function namedValues({ fields }: Layout): (row: Row) => unknown[] {
  const sorted = [...fields.values()].map(({ name, slot }) => [name, slot] as const).sort();
  return (row) => sorted.map(([name, slot]) => [name, row[slot]]);
}

/** What a table's shape has, and whatever else decides the rows. Parts that are empty are left out. */
function describeDerived(table: Join | Rollup): string {
  const describeRelations = (relations: Relations, holder: { kind: string; name: string }): object | undefined => {
    const described = Object.entries(relations).map(([name, relation]) => {
      const { kind, orderBy } = relation;
      const target = targetOf(relation, holder);
      const nested = describeRelations(relation.relations, target);
      return [name, { kind, table: target.name, by: byColumns(relation), orderBy, relations: nested }];
    });
    return described.length > 0 ? Object.fromEntries(described) : undefined;
  };
  const aggregates = AGGREGATES.filter((aggregate) => aggregate !== 'sums').flatMap((aggregate) => {
    const columns = table.kind === 'rollup' ? table.aggregates[aggregate] : {};
    return Object.keys(columns).length > 0 ? [[aggregate, describeColumns(columns)]] : [];
  });
  return canonicalize({
    ...JSON.parse(describeTable(table)),
    ...Object.fromEntries(aggregates),
    from: table.from.name,
    sourceRelations: describeRelations(table.sourceRelations, table.from),
  }) as string;
}
