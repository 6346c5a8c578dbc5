import { DiascopeError } from '../common/errors.js';
import { halve } from '../common/halve.js';
import type { NewEvent } from '../events/envelope.js';
import type { Basis } from '../log/basis.js';
import { checkTenant } from '../log/names.js';
import { type AppendedEvent, PendingWrite } from '../log/pending-write.js';
import type { Writer } from '../log/writer.js';

/** Events that enter the log together. Each has an id, so writing them again changes nothing. */
export interface IncomingEvents {
  readonly tenant: string;
  readonly events: readonly NewEvent[];
  /** When each event occurred, in case it does not say. */
  readonly times: readonly number[];
  readonly basis?: Basis;
}

/** Where its events stand, or why this one cannot enter the log. */
export type Outcome = { readonly events: readonly AppendedEvent[] } | { readonly fault: unknown };

/** What the writer blames on one write. Anything else is an outage. */
const OWN_FAULT = /^(ID_CONFLICT|PROJECTOR_FAILED|TENANT_MOVED|INVALID_\w+|\w+_TOO_LARGE)$/;

/**
 * Writes what `read` makes of each item, in order and in as few commits as the writer can. It throws at an outage, and
 * has then written nothing that comes after an item that it left out. With `storeId`, it writes to no other store.
 */
export async function writeInOrder<Item>(
  writer: Writer,
  items: readonly Item[],
  read: (item: Item) => IncomingEvents,
  storeId?: string,
): Promise<Outcome[]> {
  const halt = new AbortController();
  const onFailure = (fault: unknown): Outcome => {
    if (!OWN_FAULT.test(codeOf(fault))) halt.abort(fault);
    return { fault };
  };
  const outcomes = await Promise.all(
    items.map((item) => {
      try {
        return writer.write(toWrite(read(item), halt.signal, storeId)).catch(onFailure);
      } catch (fault) {
        return { fault };
      }
    }),
  );
  if (!halt.signal.aborted) return outcomes;
  if (codeOf(halt.signal.reason) !== 'DATA_REFUSED') throw halt.signal.reason;
  // The database refuses a whole commit, without saying for which write.
  const found: Outcome[][] = [];
  const again = async (half: readonly Item[]) => found.push(await writeInOrder(writer, half, read, storeId));
  await halve(items, again, () => found.push(outcomes));
  return found.flat();
}

function codeOf(error: unknown): string {
  return error instanceof DiascopeError ? error.code : '';
}

function toWrite(
  { tenant, events, times, basis }: IncomingEvents,
  signal: AbortSignal,
  store: string | undefined,
): PendingWrite {
  checkTenant(tenant);
  const write = new PendingWrite(tenant, events, { signal });
  write.defaultTimes(times);
  write.basis = basis;
  if (store !== undefined) write.conditions = [{ store, selectors: [] }];
  return write;
}

interface TenantBatch<Item> extends IncomingEvents {
  readonly items: Item[];
  readonly events: NewEvent[];
  readonly times: number[];
}

/**
 * As {@link writeInOrder}, but it keeps only each tenant's order, which is all that a reader can see, and so makes one
 * write for each. Gives the items that cannot enter the log, with the reason.
 */
export async function writeByTenant<Item>(
  writer: Writer,
  items: readonly Item[],
  read: (item: Item) => IncomingEvents,
  storeId: string,
): Promise<Map<Item, unknown>> {
  const faults = new Map<Item, unknown>();
  const byTenant = new Map<string, TenantBatch<Item>>();
  for (const item of items) {
    try {
      const { tenant, events, times } = read(item);
      const batch = byTenant.get(tenant) ?? { tenant, items: [], events: [], times: [] };
      if (batch.items.push(item) === 1) byTenant.set(tenant, batch);
      batch.events.push(...events);
      batch.times.push(...times);
    } catch (fault) {
      faults.set(item, fault);
    }
  }
  const batches = [...byTenant.values()];
  const together = await writeInOrder(writer, batches, (batch) => batch, storeId);
  const suspects = together.flatMap((outcome, index) =>
    'fault' in outcome ? (batches[index] as TenantBatch<Item>).items : [],
  );
  for (const [index, outcome] of (await writeInOrder(writer, suspects, read, storeId)).entries()) {
    if ('fault' in outcome) faults.set(suspects[index] as Item, outcome.fault);
  }
  return faults;
}
