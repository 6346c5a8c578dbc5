// Read models form a graph. A node is either a LogModel, which reads events, or a DerivedModel, which reads the changed
// rows of other nodes. The runner, erasures, rebuilds and status know read models only through this file.

import { DiascopeError } from '../common/errors.js';
import type { Database, Executor, Transaction } from '../db/database.js';
import type { LogEntry } from '../log/log-entry.js';
import type { Consumer } from './consumer.js';
import type { CodeCheck } from './fingerprint/stored-fingerprint.js';
import type { Generation } from './generations.js';
import type { Derivation } from './graph/change-set.js';
import type { RebuildContext, ReplayBarrier, SwapOptions } from './rebuild/rebuild-types.js';

export type Kind = 'table' | 'store-table' | 'rollup' | 'join' | 'search' | 'projector' | 'timer' | 'publisher';

/** What a process must know of a kind in order to handle generations that its config does not define. */
export interface KindRules extends Pick<Lifecycle, 'drop'> {
  /** False if it keeps nothing of the events, so that an erasure need not wait for it. */
  readonly keepsData: boolean;
  /**
   * For a kind that any process which wants it builds again by itself. An erasure drops one that it cannot update. False
   * if a running worker still has it.
   */
  readonly dropUnlessInUse?: (db: Database, generation: Generation) => Promise<boolean>;
}

/** What identifies a read model, and ties it to a stored generation. */
export interface Definition {
  readonly name: string;
  readonly kind: Kind;
  readonly version: number;
  /** Canonical JSON of all that is declared. It may change only together with `version`. */
  readonly shape: string;
  /** True when tenants never share state, so that workers can split them. */
  readonly partitioned: boolean;
  /** Tells when the code has changed, though `version` has not. */
  readonly codeCheck?: CodeCheck | undefined;
  readonly lifecycle: Lifecycle;
  /** Repairs one tenant in the live generation. Gives the number of events that it backfilled. */
  rebuildTenant?(context: RebuildContext, tenant: string): Promise<number>;
}

/** What happens to a generation's storage, in this order. */
export interface Lifecycle {
  create?(tx: Transaction, generation: Generation): Promise<void>;
  /** Runs when a rebuilt generation is full, before the swap and outside its locks. It may run again. */
  finish?(tx: Transaction, generation: Generation): Promise<void>;
  /** Runs for both generations just before a swap, outside its locks, to wait for what would hold it up. */
  clearForSwap?(db: Database, generation: Generation): Promise<void>;
  /** Runs in the transaction that makes a rebuilt generation live, and may throw to refuse that. */
  activate?(
    tx: Transaction,
    generation: Generation,
    previous: Generation | undefined,
    options: SwapOptions,
  ): Promise<void>;
  /** Removes the storage of a generation that is being retired, which may be of an older definition. */
  drop?(tx: Transaction, generation: Generation): Promise<void>;
  /** Runs after a rebuild, outside any lock, for what would take `drop` too long. */
  sweep?(db: Database): Promise<void>;
}

export interface LogModel extends Definition {
  readonly inputs?: undefined;
  /** The stored types that it takes, or null for all. */
  readonly types: readonly string[] | null;
  /** True when its batches run handlers, which may wait for anything and can time out. */
  readonly hasHandlers?: boolean;
  /** How it gets rid of what it made of erased events: tenant by tenant, by a whole rebuild, or not at all. */
  readonly erasure: TenantRecompute | 'rebuild' | 'keeps nothing';
  readonly replay?: ReplayInputs;
  /**
   * Asked only for a generation of this very definition. If `isNew`, it has applied no event, and whoever else writes to
   * it from now on fences it.
   */
  consumer(generation: Generation, isNew?: boolean): Consumer;
}

/** It holds only what its inputs' rows give, so an erasure reaches it as a change to those rows. */
export interface DerivedModel extends Definition {
  readonly inputs: readonly ReadModel[];
  /** Asked only for generations of these very definitions. `inputs` are the ones that `generation` reads. */
  derivation(generation: Generation, inputs: readonly Generation[]): Derivation;
}

export type ReadModel = LogModel | DerivedModel;

/** Makes one tenant's part of a live or building generation what the log now gives. Doing that twice does no harm. */
export interface TenantRecompute {
  /** Holds up others as little as it can. */
  run(db: Database, scope: TenantScope, signal: AbortSignal): Promise<void>;
  /** Runs in a swap's transaction. */
  runWithin(tx: Transaction, scope: TenantScope): Promise<void>;
  /** The keys of the rows or documents that these events write to, or undefined when that cannot be told. */
  keysWrittenBy?(entries: readonly LogEntry[]): string[] | undefined;
  /** Set if `run` recomputes nothing but those keys. They then count only from the code that made the generation. */
  readonly keepsToKeys?: boolean;
}

export interface TenantScope {
  readonly generation: Generation;
  readonly tenant: string;
  /** What `keysWrittenBy` gave for the events that have been erased. */
  readonly erasedKeys?: ReadonlySet<string> | undefined;
}

/** For a read model that has inputs besides the log's events, which a rebuild must put back in their places. */
export interface ReplayInputs {
  /** Starts a rebuild by storing events from outside the log. Gives their number, or undefined for no source. */
  backfill(context: RebuildContext): Promise<number | undefined>;
  /** What a rebuild does besides folding the log, in order. */
  barriers(db: Executor, generation: Generation): Promise<ReplayBarrier[]>;
  /** An event up to this sequence belongs before a barrier that has been passed, so it cannot be applied on top. */
  lastBarrier(db: Executor): Promise<number>;
  /** Applies such dead letters, given by tenant, in their places, and deletes them in the same transaction. */
  applyInPlace(
    context: RebuildContext,
    generation: Generation,
    deadLetters: ReadonlyMap<string, Set<number>>,
  ): Promise<void>;
}

export function isGenerationOf(model: Definition, generation: Generation): boolean {
  const { name, kind, version, shape } = generation;
  return name === model.name && kind === model.kind && version === model.version && shape === model.shape;
}

/** Throws when the definition differs from the stored one, and does not say so by its version. */
export function refuseSilentChange(model: Definition, generation: Generation): void {
  if (generation.version !== model.version || isGenerationOf(model, generation)) return;
  throw new DiascopeError(
    'DEFINITION_CHANGED',
    `The definition of ${model.name} differs from the stored one, but is still version ${model.version}. ` +
      `Give it \`version: ${model.version + 1}\`, and it is rebuilt.`,
  );
}

/** `input` names the sample for which the code's result differs from the generation's fingerprint. */
export function codeChangedError({ name, version }: Definition, input: string): DiascopeError {
  return new DiascopeError(
    'DEFINITION_CHANGED',
    `The code of ${name} now gives a different result for ${input}, but is still version ${version}. ` +
      `Give it \`version: ${version + 1}\`, and it is rebuilt. If the code is the same, it depends on more than its ` +
      'input, such as the clock.',
  );
}

export function refuseOtherKind(model: Definition, { kind }: Generation): void {
  if (kind === model.kind) return;
  throw new DiascopeError('NAME_TAKEN', `The store has a ${kind} named ${model.name}. Give this one another name.`);
}

/** Throws unless this process's definition may replace the stored generation. */
export function refuseDowngrade(model: Definition, generation: Generation): void {
  const { version } = generation;
  refuseOtherKind(model, generation);
  if (version > model.version) {
    throw new DiascopeError(
      'DEFINITION_OUTDATED',
      `The store has version ${version} of ${model.name}, and this config has version ${model.version}. ` +
        `To go back to this definition, stop the newer release and run \`diascope rebuild ${model.name} --downgrade\`.`,
    );
  }
}

interface StoredShape {
  /** A projector's or a publisher's. */
  readonly events?: readonly string[];
  /** A consumer's. */
  readonly handles?: readonly string[];
  /** A table's. Each rule is its kind, a space and its type. */
  readonly groups?: Readonly<Record<string, { readonly on: readonly string[] }>>;
}

/**
 * The event types that a definition or a generation reads, or null if its shape does not say. It goes by the shape
 * alone, because a process must also know this of versions that it does not define.
 */
export function typesRead({ shape }: { readonly shape: string }): ReadonlySet<string> | null {
  const { events, handles, groups }: StoredShape = JSON.parse(shape);
  const rules = groups && Object.values(groups).flatMap(({ on }) => on);
  const types = events ?? handles ?? rules?.map((rule) => rule.slice(rule.indexOf(' ') + 1));
  return types ? new Set(types) : null;
}
