// A type of document is unowned, claimed (a projector is building it, and it cannot be read) or served from one
// generation. Every change to that raises the revision of the store's rules, which every commit checks.

import { DiascopeError } from '../../common/errors.js';
import { show } from '../../common/text.js';
import type { Executor, Transaction } from '../../db/database.js';
import { changeRules } from '../../log/position.js';
import type { ProjectorDefinition } from './define-projector.js';
import type { ProjectorShape } from './projector.js';

export interface AtomicOwner {
  readonly projector: string;
  readonly generation: number;
  readonly version: number;
  readonly shape: string;
  /** The types that must not be written without it. */
  readonly events: readonly string[];
}

interface Owners {
  readonly revision: number;
  readonly byType: Map<string, string>;
  /** The generation of each type that is served from one. */
  readonly served: Map<string, number>;
  readonly atomic: readonly AtomicOwner[];
}

export async function loadOwners(db: Executor): Promise<Owners> {
  const { table } = db.dialect;
  const rows = (await db.rows(
    `select s.rules, o.type, o.projector, g.id, g.version, g.shape from ${table('diascope_store')} s
     left join ${table('diascope_document_owners')} o on true
     left join ${table('diascope_generations')} g on g.id = o.generation`,
    [],
  )) as [number, string | null, string, number, number, string | null][];
  const byType = new Map<string, string>();
  const served = new Map<string, number>();
  const atomic = new Map<string, AtomicOwner>();
  for (const [, type, projector, generation, version, shape] of rows) {
    if (type !== null) byType.set(type, projector);
    if (shape === null) continue;
    served.set(type as string, generation);
    const { mode, events }: ProjectorShape = JSON.parse(shape);
    if (mode === 'atomic') atomic.set(projector, { projector, generation, version, shape, events });
  }
  return { revision: rows[0]?.[0] as number, byType, served, atomic: [...atomic.values()] };
}

/** Claims those of the projector's types that it does not own yet. */
export async function claimTypes(tx: Transaction, { name, owns }: ProjectorDefinition): Promise<void> {
  await changeRules(tx);
  const { byType } = await loadOwners(tx);
  for (const type of owns) {
    const owner = byType.get(type);
    if (owner === undefined) {
      await tx.run(tx.sql.insertInto('diascope_document_owners').values({ type, projector: name, generation: null }));
    } else if (owner !== name) {
      const problem = `${name} cannot own ${show(type)} documents, because the projector ${owner} does`;
      throw new DiascopeError(
        'DOCUMENT_TYPE_CLAIMED',
        `${problem}. If that one is gone, run \`diascope drop-projector ${owner}\` first.`,
      );
    }
  }
}

/** Reads the projector's types from `generation`, and frees those that it has given up. The caller changed the rules. */
export async function serveTypes(
  tx: Transaction,
  { name, owns }: ProjectorDefinition,
  generation: number,
): Promise<void> {
  await tx.run(tx.sql.deleteFrom('diascope_document_owners').where('projector', '=', name));
  await tx.run(
    tx.sql.insertInto('diascope_document_owners').values(owns.map((type) => ({ type, projector: name, generation }))),
  );
}

export function ownedError(type: string, projector: string): DiascopeError {
  return new DiascopeError(
    'DOCUMENT_OWNED',
    `Only the projector ${projector} changes ${show(type)} documents. Append an event, or rebuild the projector.`,
  );
}

export function notBuiltError(projector: string): DiascopeError {
  return new DiascopeError(
    'PROJECTOR_NOT_BUILT',
    `The projector ${projector} has not been built from the log yet. Await app.catchUp(), or run \`diascope run --once\`.`,
  );
}
