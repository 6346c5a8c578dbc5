// While a tenant is closed, a store's feeds send nothing about it. So a receiver hears neither the old states that the
// target passes through, nor of the rows that the source removes.

import type { Transaction } from '../../db/database.js';
import { EARLIER, Ledger } from '../../outbound/feeds/delivery/ledger.js';
import { PAGE_SIZE } from '../../outbound/feeds/delivery/queue.js';
import { requeue } from '../../outbound/feeds/delivery/requeue.js';
import { loadStreams, registerStreams } from '../../outbound/feeds/delivery/streams.js';
import { type MoveRun, type MoveStore, whileArriving } from './move-state.js';

/**
 * Tells the target's streams which records a receiver may hold, but not in which state. They then send each again, and a
 * tombstone for one that has gone since the source last sent it.
 */
export async function copyLedgers(run: MoveRun): Promise<void> {
  const { tenant, source, target } = run;
  for (const feed of target.config.feeds ?? []) await registerStreams(target.db, feed);
  const streams = await loadStreams(target.db);
  for (const from of await loadStreams(source.db)) {
    const to = streams.find(({ feed, domain }) => feed === from.feed && domain === from.domain);
    if (!to) continue;
    await whileArriving(run, async (tx) => {
      const behind = tx.sql.updateTable('diascope_feed_streams').where('revision', '<', from.revision);
      await tx.run(behind.set({ revision: from.revision }).where('id', '=', to.id));
    });
    // The application moves the rows of its own tables, perhaps later. Until then they must not seem to be gone.
    if (to.watches === '[]') continue;
    for await (const page of new Ledger(from.id).pages(source.db, tenant, PAGE_SIZE)) {
      const entries = page.map((entry) => ({ ...entry, hash: '', deleted: false, earlier: EARLIER.ofOtherRows }));
      await whileArriving(run, (tx) => new Ledger(to.id).write(tx, entries));
    }
  }
}

/** For the transaction that cancels a move of a frozen tenant, whose records were passed over, perhaps in a resend. */
export async function resendFeeds(tx: Transaction, tenant: string): Promise<void> {
  for (const { id } of await loadStreams(tx))
    await requeue(tx, (work) => work(tx), { stream: id, kind: 'resend', tenant });
}

export async function forgetLedgers({ db }: MoveStore, tenant: string): Promise<void> {
  for (const { id } of await loadStreams(db)) {
    const ledger = new Ledger(id);
    for await (const page of ledger.pages(db, tenant, PAGE_SIZE)) await db.transaction((tx) => ledger.forget(tx, page));
  }
  await db.run(db.sql.deleteFrom('diascope_feed_parked').where('tenant', '=', tenant));
}
