import { DiascopeError } from '../../../common/errors.js';
import type { Transaction } from '../../../db/database.js';
import { pagesById } from '../../../db/keyed-pages.js';
import type { TableModel } from '../../../read-models/tables/table-model.js';
import { liveGeneration } from '../../../runner/generations.js';
import { TableSource } from '../source/table-source.js';
import { Ledger } from './ledger.js';
import { PAGE_SIZE } from './queue.js';
import { loadStreams, lockStream, type Progress, type Watch } from './streams.js';

/** Refuses a purge that would drop the last known state of a row whose tombstone some feed has yet to deliver. */
export async function guardPurge(tx: Transaction, model: TableModel, cutoff: number): Promise<void> {
  for (const { id, feed, domain, watches, progress } of await loadStreams(tx)) {
    if ((JSON.parse(watches) as Watch[])[0]?.table !== model.name) continue;
    await lockStream(tx, id);
    const live = (await liveGeneration(tx, model.name))?.id as number;
    const source = new TableSource(tx, model.storage(live));
    const { generations = '', nextWalkAt }: Progress = JSON.parse(progress);
    let isUndelivered = nextWalkAt === undefined || Number.parseInt(generations, 10) !== live;
    for await (const keys of undeliveredRows(tx, id)) {
      isUndelivered ||= (await source.load(keys)).some(({ deletion }) => deletion && deletion.at < cutoff);
      if (isUndelivered) break;
    }
    if (!isUndelivered) continue;
    throw new DiascopeError(
      'UNDELIVERED_TOMBSTONES',
      `${model.name} cannot be purged yet: the feed ${feed} has not delivered all its deleted rows. Let it catch up, and see ` +
        `to its dead letters. If it is no longer wanted: diascope feed remove ${feed} --domain ${domain}`,
    );
  }
}

/** The keys of the rows that are queued or parked. */
async function* undeliveredRows(tx: Transaction, stream: number): AsyncGenerator<string[]> {
  const queue = tx.sql.selectFrom('diascope_feed_queue').select(['id', 'kind', 'keys']).where('stream', '=', stream);
  const parked = tx.sql.selectFrom('diascope_feed_parked').select(['id', 'row_key']).where('stream', '=', stream);
  for await (const items of pagesById(tx, queue, 50)) {
    const keysOf = (areRows: boolean): string[] =>
      items.flatMap(({ kind, keys }) => ((kind === 'changed') === areRows ? keys.split('\n') : []));
    const entries = await new Ledger(stream).load(tx, keysOf(false));
    yield [...keysOf(true), ...entries.map(({ rowKey }) => rowKey)];
  }
  for await (const rows of pagesById(tx, parked.where('released', '=', 0), PAGE_SIZE))
    yield rows.map(({ row_key }) => row_key);
}
