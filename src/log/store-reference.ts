// Wherever a caller hands in a sequence, `store` says which log it is from. That is either a store's ID, or
// `ID@SEQUENCE.MARK`, which also names a commit. The longer form shows a loss of that commit to any process, even to
// one that was started after the loss.
//
// The HTTP client imports this file, so it must run without Node.

import { DiascopeError } from '../common/errors.js';
import type { MarkedPosition } from '../db/log-store.js';
import type { StoredEvent } from '../events/envelope.js';

const MARKED = /^(.+)@(\d{1,15})\.(\d{1,15})$/;

export function storeReference({ storeId, head, mark }: MarkedPosition): string {
  return `${storeId}@${head}.${mark}`;
}

/** Undefined for a plain ID. */
export function markedPosition(store: string): MarkedPosition | undefined {
  const [, storeId, head, mark] = MARKED.exec(store) ?? [];
  return storeId === undefined ? undefined : { storeId, head: Number(head), mark: Number(mark) };
}

export interface PageToHead extends MarkedPosition {
  readonly events: readonly StoredEvent[];
  readonly hasMore: boolean;
}

interface Cursor {
  readonly afterSequence?: number | undefined;
  readonly store?: string | undefined;
}

/** Every page of a read. It ends at the head that the first page saw, so it ends under steady appends too. */
export async function* readToHead(
  read: (cursor: Cursor) => Promise<PageToHead>,
  { afterSequence, store }: Cursor,
): AsyncGenerator<StoredEvent, void> {
  let page = await read({ afterSequence, store });
  const { head } = page;
  for (; ; page = await read({ afterSequence: page.events.at(-1)?.sequence, store: storeReference(page) })) {
    for (const event of page.events) {
      if (event.sequence > head) return;
      yield event;
    }
    if (!page.hasMore) return;
  }
}

export function storeChanged(): DiascopeError {
  return new DiascopeError(
    'STORE_CHANGED',
    'The store was reset or restored, has lost writes, or has taken in the tenant by a move. Read again from sequence 0.',
  );
}
