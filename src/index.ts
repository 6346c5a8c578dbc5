export { type App, open } from './app.js';
export { type Config, defineConfig } from './config.js';
export { ndjsonFile } from './connectors/ndjson-file.js';
export { type WebhookOptions, webhook } from './connectors/webhook.js';
export type { MaintainOptions, Maintenance } from './db/database.js';
export { defineDocument } from './documents/define-document.js';
export {
  defineProjector,
  evolve,
  type PendingEnvelope,
  type ProjectorDefinition,
} from './documents/define-projector.js';
export type { DocumentType, StoredDocument, TypedDocument } from './documents/document-type.js';
export type { TenantDocuments } from './documents/tenant-documents.js';
export type { PendingEvent, Transaction, TransactionOptions } from './documents/transaction.js';
export type { Duration } from './duration.js';
export { DefinitionError, type DefinitionFault, DiascopeError, TenantMismatchError } from './errors.js';
export { defineEvent, type EventDefinition, type EventOptions, type EventType, upcast } from './events/define-event.js';
export type { Envelope, NewEvent, StoredEnvelope, StoredEvent, Tags } from './events/envelope.js';
export * from './feeds/index.js';
export { type AppendCondition, ConditionFailedError } from './log/append-condition.js';
export { type DocumentChanges, DocumentConflictError, type DocumentVersions } from './log/document-changes.js';
export type { EventQuery, QueryItem, TagPair } from './log/event-query.js';
export type { AppendResult, EventPage, ReadOptions, SubscribeOptions } from './log/log.js';
export type { AsyncTransaction, SyncTransaction } from './log/outbox/caller-transaction.js';
export type { OutboxResult } from './log/outbox/outbox.js';
export type { AppendedEvent, AppendOptions } from './log/pending-write.js';
export type { Logger } from './logger.js';
export type { Connector } from './runner/connector.js';
export type { DeadLetterPage, DeadLetters } from './runner/dead-letters/dead-letters.js';
export type { DeadLetterChoice, DeadLetterQuery } from './runner/dead-letters/read-input.js';
export type { DeadLetter, DeadLetterDetail, RetryResult } from './runner/dead-letters/source.js';
export type { FreshnessOptions } from './runner/freshness.js';
export type { IntakeStatus } from './runner/intake-status.js';
export type { Readiness, ReadinessProblem } from './runner/readiness.js';
export type { ReadinessBounds, ReadinessConfig } from './runner/readiness-config.js';
export type { RebuildOptions, RebuildProgress, RebuildResult } from './runner/rebuild/rebuild-types.js';
export type { MigrateOptions } from './runner/rebuild/upgrades.js';
export type { CatchUpOptions, RunOptions } from './runner/runner.js';
export type { ReadModelStatus, Status } from './runner/status.js';
export type { BackupResult, CopyOptions } from './store/backup.js';
export type { RestoreResult } from './store/restore.js';
export { bindTenant, type SqlConnection } from './tables/bind-tenant.js';
export { type Column, column, type Json } from './tables/define/column.js';
export { defineTable, type RowOf, type Table } from './tables/define/define-table.js';
export { type Group, group, type Lookup, lookup } from './tables/define/group.js';
export type { RebuildSource, SourcePage } from './tables/define/rebuild-source.js';
export { clear, delta, each, fullState, type Rule, tombstone } from './tables/define/rules.js';
export type { ExplainOptions, HistoryStep, Outcome, RowHistory } from './tables/explain/history-types.js';
export type { PurgeOptions, PurgeResult } from './tables/purge/purge.js';
export type { FoundRow, GetOptions, OrderBy, QueryOptions, RowPage, Where } from './tables/read/query-types.js';
export type { TableReader } from './tables/read/table-reader.js';
export type { Difference, VerifyOptions, VerifyResult } from './tables/rebuild/verify.js';
export { defineRollup, type Rollup } from './tables/rollups/define-rollup.js';
export type { Tenant } from './tenant.js';
export * from './views/index.js';
