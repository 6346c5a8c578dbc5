// The config as the engine uses it: whatever it awaits has a time limit, and the logger cannot throw or reject.
// The handlers of consumers are limited where they are called, since a timeout there parks the event.

import { callObserver } from '../common/callbacks.js';
import { MAX_TIMER_MS } from '../common/duration.js';
import { DiascopeError, hasCode, messageOf } from '../common/errors.js';
import type { Logger } from '../common/logger.js';
import { show } from '../common/text.js';
import { HANDLER_TIMEOUT, type TimeLimit } from '../common/time-limit.js';
import type { Feed } from '../outbound/feeds/define/define-feed.js';
import type { Table } from '../read-models/tables/define/define-table.js';
import type { RebuildSource } from '../read-models/tables/define/rebuild-source.js';
import type { RowStore } from '../read-models/tables/targets/row-store.js';
import type { Config } from './config.js';

/** Dropping a space removes all the rows of a table, so it may take this many times as long as another call. */
const DROP_FACTOR = 20;

export function guardConfig(config: Config, limit: TimeLimit): Config {
  const { logger, authorize, onQuery, stores = {}, feeds, tables } = config;
  return {
    ...config,
    logger: logger && guardLogger(logger),
    // What is not a function stays as it is, for the checks that refuse it.
    authorize:
      typeof authorize === 'function'
        ? (request) => limit.run('authorize', (call) => authorize(request, call))
        : authorize,
    onQuery: typeof onQuery === 'function' ? (record) => limit.run('onQuery', () => onQuery(record)) : onQuery,
    stores: Object.fromEntries(Object.entries(stores).map(([name, store]) => [name, guardStore(name, store, limit)])),
    feeds: feeds?.map((feed) => guardFeed(feed, limit)),
    tables: (tables as readonly Table[] | undefined)?.map((table) =>
      table.rebuildFrom ? { ...table, rebuildFrom: guardSource(table.rebuildFrom, limit) } : table,
    ),
  };
}

function guardLogger(logger: Logger): Logger {
  return {
    info: (fields, message) => callObserver(() => logger.info(fields, message)),
    warn: (fields, message) => callObserver(() => logger.warn(fields, message)),
    error: (fields, message) => callObserver(() => logger.error(fields, message)),
  };
}

function guardStore(name: string, store: RowStore, limit: TimeLimit): RowStore {
  const run = <Result>(work: () => Result | Promise<Result>, ms?: number): Promise<Result> =>
    limit.run(`A call of the store ${name}`, work, { ms }).catch((cause: unknown) => {
      throw hasCode(cause, HANDLER_TIMEOUT)
        ? new DiascopeError('STORE_UNAVAILABLE', messageOf(cause), { cause })
        : cause;
    });
  return {
    putIfNewer: (...given) => run(() => store.putIfNewer(...given)),
    tombstoneIfNewer: (...given) => run(() => store.tombstoneIfNewer(...given)),
    get: (...given) => run(() => store.get(...given)),
    list: (...given) => run(() => store.list(...given)),
    mark: (space) => run(() => store.mark(space)),
    advance: (space) => run(() => store.advance(space)),
    drop: (space) => run(() => store.drop(space), Math.min(DROP_FACTOR * limit.ms, MAX_TIMER_MS)),
    close: () => run(() => store.close?.()).catch(() => {}),
  };
}

function guardFeed(feed: Feed, limit: TimeLimit): Feed {
  const { to } = feed;
  const { batchSize, concurrency, timeoutMs: ms } = to;
  const subject = `The destination of ${feed.name}`;
  return {
    ...feed,
    to: {
      batchSize,
      concurrency,
      send: (messages, { feed, signal }) =>
        limit.run(
          subject,
          (call) =>
            to.send(messages, {
              feed,
              get signal() {
                return call.signal;
              },
            }),
          { signal, ms },
        ),
      close: () => limit.run(subject, () => to.close?.()),
    },
  };
}

function guardSource(source: RebuildSource, limit: TimeLimit): RebuildSource {
  const run = <Request extends { readonly signal: AbortSignal }, Result>(
    request: Request,
    work: (request: Request) => Result | PromiseLike<Result>,
  ): Promise<Result> => limit.run('It', ({ signal }) => work({ ...request, signal }), request);

  const { get } = source;
  return {
    // A long listing is in time as long as each of its steps is.
    async *tenants(request) {
      const given = await limit.run<object>('It', () => source.tenants(request));
      if (typeof given !== 'object' || given === null) throw new Error(`It must give a list, but gave ${show(given)}.`);
      yield* limit.eachStep('It', given as AsyncIterable<string>);
    },
    list: (request) => run(request, (limited) => source.list(limited)),
    ...(get && { get: (request) => run(request, (limited) => get.call(source, limited)) }),
  };
}
