// A rebuild must not replace rows with dead letters. But a generation with a backlog has not seen all that a fresh
// computation has, so a row that fails because of those changes is no loss: it would have failed there too.

import type { Executor, Snapshot } from '../../../db/database.js';
import { keyedPages } from '../../../db/keyed-pages.js';
import { RowMap } from '../../../db/row-map.js';
import type { RowShape } from '../../../db/row-shape.js';
import type { Generation } from '../../../runner/generations.js';
import { inShape, readBacklog, tenantsWithBacklog } from '../../../runner/graph/backlog.js';
import type { ChangedRows } from '../../../runner/graph/change-set.js';
import { inputsOf, withUpstream } from '../../../runner/graph/edges.js';
import { InputRows } from '../../../runner/graph/input-rows.js';
import { RebuildRefusedError } from '../../../runner/rebuild/lost-events.js';
import { TENANT_COLUMN } from '../define/sql-names.js';
import { physicalName } from '../store/table-storage.js';
import { PARKED_ROWS, type StoredParkedRow } from './parked-rows.js';
import type { RowDerivation } from './row-derivation.js';

/** Of some dead letters, the ones that count as losses. */
type LossFilter = (deadLetters: StoredParkedRow[]) => Promise<StoredParkedRow[]>;

/**
 * Throws `REBUILD_REFUSED` if a fresh computation has parked a row that `served` has not, of a tenant that `served` has
 * rows for. `rebuilt` names what is being rebuilt: this read model, or one of its inputs.
 */
export async function refuseLostRows(
  db: Snapshot,
  served: Generation,
  fresh: { readonly db: Executor; readonly generation: number; readonly losses?: LossFilter },
  rebuilt: string,
): Promise<void> {
  const { table, parameter } = db.dialect;
  const hasRows = `select 1 from ${table(physicalName(served.id))} where ${TENANT_COLUMN} = ${parameter(1)} limit 1`;
  const withoutRows = new Set<string>();
  for await (const page of keyedPages(fresh.db, PARKED_ROWS, { prefix: [fresh.generation] })) {
    const earlier = await db.loadRows(
      PARKED_ROWS,
      page.map(([, id]) => [served.id, id ?? null]),
    );
    const added = (page as StoredParkedRow[]).filter((_, index) => !earlier[index]);
    for (const [, , tenant, , , message] of added.length > 0 && fresh.losses ? await fresh.losses(added) : added) {
      if (withoutRows.has(tenant)) continue;
      withoutRows.add(tenant);
      if ((await db.rows(hasRows, [tenant])).length === 0) continue;
      throw new RebuildRefusedError(
        `Rebuilding ${rebuilt} would make the ${served.kind} ${served.name} leave out rows that it now counts. The old rows ` +
          `go on serving. Fix the code and try again, or accept the loss with \`diascope rebuild ${rebuilt} --accept-loss\`.`,
        message,
      );
    }
  }
}

/** Passes over the dead letters of `fresh` that may come from changes which have not reached `served`. */
export function apartFromBacklog(
  db: Snapshot,
  served: Generation,
  fresh: Generation,
  derivationOf: (inputs: Generation[]) => RowDerivation,
): LossFilter {
  return async (deadLetters) => {
    const all = await db.all(db.sql.selectFrom('diascope_generations').selectAll().orderBy('id'));
    const inputs = all.filter(({ id }) => inputsOf(fresh).includes(id));
    // A backlog further up does not say which rows it would reach. So it excuses them only where no code has changed.
    const [before, after] = [withUpstream(all, [served.id]), withUpstream(all, [fresh.id])];
    const isSameCode = before.every((old) =>
      after.some((each) => each.name === old.name && each.version === old.version),
    );
    const upstream = isSameCode ? before.filter((old) => old.id !== served.id && !after.includes(old)) : [];
    const behindUpstream = await tenantsWithBacklog(db, upstream);
    const behind = await tenantsWithBacklog(db, [served]);
    const suspects = deadLetters.filter(([, , tenant]) => !behindUpstream.has(tenant));
    const derivation = derivationOf(inputs);
    const [source] = derivation.inputs as [RowShape];
    const rows = new RowMap<StoredParkedRow>(source.keyLength);
    const unreached = new Set(suspects.filter(([, , , , totals]) => totals === null));
    for (const each of unreached) rows.set(JSON.parse(each[3]), each);
    // The inputs' writers wait meanwhile, so it reads no more than it must.
    const tenants = [...new Set([...unreached].map(([, , tenant]) => tenant))];
    search: for await (const page of tenants.length > 0 ? readBacklog(db, served.id, tenants) : []) {
      const writes = page.flatMap((write): ChangedRows[] => {
        const name = all.find(({ id }) => id === write.generation)?.name;
        const input = inputs.find((each) => each.name === name);
        const shape = input && derivation.inputs.find(({ table }) => table === physicalName(input.id));
        return input && shape && fits(write.shape, shape) ? [{ ...inShape(write, shape), generation: input.id }] : [];
      });
      for await (const reached of derivation.reachedBy(new InputRows(db), writes)) {
        for (const row of reached) unreached.delete(rows.get(row) as StoredParkedRow);
        if (unreached.size === 0) break search;
      }
    }
    return suspects.filter((each) => (each[4] === null ? unreached.has(each) : !behind.has(each[2])));
  };
}

/** Whether rows of one version of a table can stand for those of another. */
function fits(old: RowShape, shape: RowShape): boolean {
  return shape.columns.every(({ name, type }, slot) => {
    const earlier = old.columns.find((each) => each.name === name);
    return earlier ? earlier.type === type : slot >= shape.keyLength;
  });
}
