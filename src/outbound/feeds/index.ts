export { type Domain, defineDomain, type RecordKey, type RecordOf, type SharedFields } from './define/define-domain.js';
export { defineFeed, type Feed, type FeedOptions } from './define/define-feed.js';
export { type DomainSet, domainSet } from './define/domain-set.js';
export { type SqlTable, sqlTable } from './define/sql-table.js';
export {
  type Destination,
  type FeedMessage,
  ReceiverUnavailableError,
  RecordRejectedError,
  type SendContext,
} from './destination.js';
export type { FeedStatus } from './feed-status.js';
export type { AppFeeds, ResendOptions, RowReference } from './feeds.js';
export type { FeedEnvelope, Tombstone, WireEnvelope } from './wire/envelope.js';
export { parseEnvelope } from './wire/parse-envelope.js';
export { isRetracted, type Retraction } from './wire/retraction.js';
export { type SignalWriter, signalWriter } from './write/signal-writer.js';
