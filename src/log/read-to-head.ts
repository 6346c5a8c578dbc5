import { DiascopeError } from '../errors.js';
import type { StoredEvent } from '../events/envelope.js';
import type { Log, ReadOptions } from './log.js';

/** Every page of a read. It ends at the head that the first page saw, so it ends under steady appends too. */
export async function* readToHead(
  log: Log,
  tenant: string,
  { query, afterSequence }: Omit<ReadOptions, 'limit'> = {},
): AsyncGenerator<StoredEvent, void> {
  let page = await log.readEntries(tenant, { query, afterSequence });
  const { storeId, head } = page;
  for (;;) {
    for (const entry of page.entries) {
      if (entry.sequence > head) return;
      yield entry.toJSON();
    }
    if (!page.hasMore) return;
    page = await log.readEntries(tenant, { query, afterSequence: page.entries.at(-1)?.sequence });
    if (page.storeId !== storeId) {
      throw new DiascopeError('STORE_CHANGED', 'The store was reset or restored. Read again from sequence 0.');
    }
  }
}
