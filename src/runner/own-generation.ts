import { DiascopeError } from '../common/errors.js';
import type { Database, Executor, Transaction } from '../db/database.js';
import { hasRows } from '../db/keyed-pages.js';
import { partitionCount } from './checkpoints.js';
import { type Generation, generationsInUse, liveGeneration } from './generations.js';
import { fenceWriters, OUTDATED } from './graph/edges.js';
import {
  type Definition,
  type DerivedModel,
  isGenerationOf,
  type ReadModel,
  refuseDowngrade,
  refuseSilentChange,
} from './read-model.js';

/** The live generation, of whichever definition. */
export async function requireLiveGeneration(db: Executor, { name }: Definition): Promise<Generation> {
  const live = await liveGeneration(db, name);
  if (live) return live;
  throw new DiascopeError('TABLE_NOT_READY', `The store does not have ${name} yet. Run \`diascope run --once\` first.`);
}

/** The live generation, for work that runs this process's code on it. It throws if that is of another definition. */
export async function ownLiveGeneration(db: Executor, model: Definition): Promise<Generation> {
  const live = await requireLiveGeneration(db, model);
  if (isGenerationOf(model, live)) return live;
  refuseDowngrade(model, live);
  refuseSilentChange(model, live);
  throw new DiascopeError(
    'TABLE_NOT_READY',
    `Version ${model.version} of ${model.name} has not been built yet. Run \`diascope migrate\` first.`,
  );
}

/**
 * Adds an empty generation at the start of the log. The caller holds `tx.lockSchema()`. A derived one reads `inputs`,
 * which are by default the live generations.
 */
export async function addGeneration(
  tx: Transaction,
  model: ReadModel,
  state: 'live' | 'building',
  options: { readonly id?: number; readonly inputs?: readonly Generation[] | undefined } = {},
): Promise<Generation> {
  const [last] = await tx.all(tx.sql.selectFrom('diascope_generations').select('id').orderBy('id', 'desc').limit(1));
  const { name, kind, version, shape } = model;
  const { id = (last?.id ?? 0) + 1, inputs = model.inputs && (await liveInputs(tx, model)) } = options;
  const ids = inputs?.map((input) => input.id);
  const unset = { samples: null, refusal: null, unread_types: null, paused: 0 };
  const generation = {
    id,
    name,
    kind,
    version,
    state,
    shape,
    created_at: Date.now(),
    ...unset,
    inputs: ids ? JSON.stringify(ids) : null,
  };
  if (ids) await fenceWriters(tx, ids);
  await tx.run(tx.sql.insertInto('diascope_generations').values(generation));
  const isOutdated = model.inputs && state === 'live' && !(await startEmpty(tx, model, generation, inputs ?? []));
  const checkpoints = Array.from({ length: partitionCount(model) }, (_, partition) => ({
    generation: id,
    partition,
    position: isOutdated ? OUTDATED : 0,
    revision: 0,
    filled_to: ids && state === 'building' ? '[]' : null,
  }));
  await tx.run(tx.sql.insertInto('diascope_checkpoints').values(checkpoints));
  await model.lifecycle.create?.(tx, generation);
  return generation;
}

async function liveInputs(db: Executor, { inputs }: DerivedModel): Promise<Generation[]> {
  const live = (await generationsInUse(db)).filter(({ state }) => state === 'live');
  return live.filter(({ name }) => inputs.some((input) => input.name === name));
}

/** Opening a store builds nothing. So a derived generation can be right from the start only if its inputs have no rows. */
async function startEmpty(
  tx: Transaction,
  model: DerivedModel,
  generation: Generation,
  inputs: readonly Generation[],
): Promise<boolean> {
  if (!model.inputs.every((input) => inputs.some((each) => isGenerationOf(input, each)))) return false;
  const derivation = model.derivation(generation, inputs);
  for (const { table } of derivation.inputs) if ((await tx.hasTable(table)) && (await hasRows(tx, table))) return false;
  const indexes = derivation.indexes(tx.dialect).map(({ name, on }) => `create index if not exists ${name} on ${on}`);
  if (indexes.length > 0) await tx.script([...indexes, ...tx.dialect.afterIndexes]);
  return true;
}

/** Gives each read model that is new to the store its first generation, and returns all in use. Racing processes take turns. */
export async function addFirstGenerations(db: Database, models: readonly ReadModel[]): Promise<Generation[]> {
  const missing = (inUse: readonly Generation[]): ReadModel[] =>
    models.filter(({ name }) => !inUse.some((each) => each.name === name));
  const inUse = models.length === 0 ? [] : await generationsInUse(db);
  if (missing(inUse).length === 0) return inUse;
  return db.transaction(async (tx) => {
    await tx.lockSchema();
    for (const model of missing(await generationsInUse(tx))) await addGeneration(tx, model, 'live');
    return generationsInUse(tx);
  });
}
