// The HTTP client imports this file, so it must run without Node.

import type { LogPosition } from '../db/log-store.js';
import { DiascopeError } from '../errors.js';
import type { StoredEvent } from '../events/envelope.js';

export interface PageToHead extends LogPosition {
  readonly events: readonly StoredEvent[];
  readonly hasMore: boolean;
}

/** Every page of a read. It ends at the head that the first page saw, so it ends under steady appends too. */
export async function* readToHead(
  read: (afterSequence: number | undefined) => Promise<PageToHead>,
  { afterSequence, store }: { readonly afterSequence?: number | undefined; readonly store?: string | undefined },
): AsyncGenerator<StoredEvent, void> {
  let page = await read(afterSequence);
  const { head } = page;
  for (
    const storeId = store ?? page.storeId;
    page.storeId === storeId;
    page = await read(page.events.at(-1)?.sequence)
  ) {
    for (const event of page.events) {
      if (event.sequence > head) return;
      yield event;
    }
    if (!page.hasMore) return;
  }
  throw storeChanged();
}

export function storeChanged(): DiascopeError {
  return new DiascopeError('STORE_CHANGED', 'The store was reset or restored. Read again from sequence 0.');
}
