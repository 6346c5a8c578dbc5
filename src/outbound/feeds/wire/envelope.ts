import type { Json } from '../../../read-models/tables/define/column.js';
import type { SqlName } from '../../../read-models/tables/define/sql-names.js';
import type { Domain, RecordKey, RecordOf } from '../define/define-domain.js';
import type { Retraction } from './retraction.js';

/** What a receiver gets, as JSON. */
export interface WireEnvelope {
  /** Names this revision of this record, for idempotency. */
  readonly id: string;
  /** Of two envelopes for one record, the newer has the higher revision. */
  readonly revision: number;
  /** Names one domain of one feed of one store. Envelopes of earlier releases lack it. */
  readonly sender?: string;
  /** It concerns other records than this one. */
  readonly retraction?: Retraction;
  readonly domain: string;
  readonly tenant_id: string;
  readonly record: { readonly source_id: string; readonly source_system: string; readonly [field: string]: Json };
  readonly changed_at: string;
  readonly tombstone?: { readonly deleted_at: string; readonly reason: string | null };
}

/** A value as it travels: its fields in snake case, and times and bigints as text. */
type Wire<Value> = Json extends Value
  ? Json
  : Value extends Date | bigint
    ? string
    : Value extends string | number | boolean | null
      ? Value
      : Value extends readonly unknown[]
        ? { -readonly [Index in keyof Value]: Wire<Value[Index]> }
        : Value extends object
          ? { [Name in keyof Value as Name extends string ? SqlName<Name> : Name]: Wire<Value[Name]> }
          : never;

/** A {@link WireEnvelope} whose record has the type of its domain. A tombstone's record may have only its key. */
export type WireEnvelopeOf<Member extends Domain> = Member extends Domain
  ? string extends Member['name']
    ? WireEnvelope
    : Omit<WireEnvelope, 'domain' | 'record' | 'tombstone'> & { readonly domain: Member['name'] } & (
          | { readonly record: Wire<RecordOf<Member>>; readonly tombstone?: undefined }
          | {
              readonly record: Wire<RecordKey> & Partial<Wire<RecordOf<Member>>>;
              readonly tombstone: NonNullable<WireEnvelope['tombstone']>;
            }
        )
  : never;

export interface Tombstone {
  readonly deletedAt: Date;
  readonly reason: string | null;
}

/** A parsed envelope. The tombstone of a row that no longer exists has only the record's key. */
export type FeedEnvelope<Member extends Domain = Domain> = Member extends Domain
  ? {
      readonly id: string;
      readonly revision: number;
      readonly sender?: string;
      readonly retraction?: Retraction;
      readonly domain: Member['name'];
      readonly tenantId: string;
      readonly changedAt: Date;
    } & (
      | { readonly record: RecordOf<Member>; readonly tombstone?: undefined }
      | { readonly record: RecordKey & Partial<RecordOf<Member>>; readonly tombstone: Tombstone }
    )
  : never;
