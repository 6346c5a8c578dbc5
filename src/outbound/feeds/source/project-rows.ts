import { dropPromise } from '../../../common/callbacks.js';
import { digest } from '../../../common/digest.js';
import { sortedJson } from '../../../common/json-value.js';
import { exceedsBytes } from '../../../common/text.js';
import { TimeSlice } from '../../../common/time-slice.js';
import { inPieces } from '../../../db/wide-rows.js';
import { toSqlName } from '../../../read-models/tables/define/sql-names.js';
import type { Domain, GivenFields } from '../define/define-domain.js';
import type { Feed } from '../define/define-feed.js';
import { invalidRecord } from '../wire/key-names.js';
import { presentRecord, RecordCodec, without } from '../wire/record-codec.js';
import { isoTime } from '../wire/wire-values.js';
import type { DomainSource } from './domain-source.js';
import type { SourceRow, Values } from './source.js';

/** Both are indexed, and PostgreSQL limits an index entry to 2,704 bytes. */
const MAX_KEY_BYTES = 2600;
/** The page before is being sent meanwhile, and tables share this thread. */
const MAX_TURN_MS = 2;
/** Of a removal, and of a record in format 1. */
const HASH_LENGTH = 22;
/** The length tells these from the hashes of format 1, so only a record that has one of those is hashed twice. */
const RECORD_HASH_LENGTH = 21;

/** One state of one record. */
export interface Projection {
  /** A JSON array of the tenant, the source system and the source id. */
  readonly identity: string;
  readonly rowKey: string;
  readonly tenantId: string;
  readonly sourceId: string;
  readonly changedAt: number;
  readonly deleted: boolean;
  /** Of all that a receiver must hear of. It leaves out key order, and times that only say when the row was touched. */
  readonly hash: string;
  /** What format 1 hashed, which has the keys in the order in which they came. */
  readonly unsorted?: string;
  /** The envelope's JSON from its `domain` on. */
  readonly tail: string;
}

interface Projected {
  readonly projections: Projection[];
  /** The rows that gave no record, and why. */
  readonly faults: Map<SourceRow, unknown>;
}

/** Turns the rows of one domain into envelopes, for a feed that may pass over some. */
export class RowProjector {
  readonly #domain: Domain;
  readonly #feed: Pick<Feed, 'name' | 'system' | 'filter'>;
  readonly #codec: RecordCodec;
  readonly #bookkeeping: readonly string[];
  readonly #salt: string;
  #keys = { given: [] as string[], sorted: [] as string[], text: '[]' };

  constructor(domain: Domain, feed: Pick<Feed, 'name' | 'system' | 'filter'>) {
    this.#domain = domain;
    this.#feed = feed;
    this.#codec = RecordCodec.of(domain);
    this.#bookkeeping = domain.bookkeeping.map(toSqlName);
    this.#salt = `${feed.name} ${domain.name}`;
  }

  /** False when a record may have changed though its hash has not. */
  get hashesAll(): boolean {
    return this.#bookkeeping.length === 0;
  }

  async project(source: DomainSource, rows: readonly SourceRow[]): Promise<Projected> {
    const projected: Projected = { projections: [], faults: new Map() };
    await inPieces(rows, async (piece) => this.#projectRows(piece, await source.relate(piece), projected));
    return projected;
  }

  async #projectRows(rows: readonly SourceRow[], related: readonly Values[], projected: Projected): Promise<void> {
    const slice = new TimeSlice(MAX_TURN_MS);
    for (const [index, row] of rows.entries()) {
      if (index > 0 && slice.isOver()) await slice.next();
      try {
        if (row.fault) throw row.fault;
        const projection = this.#projectRow(row, related[index] as Values);
        if (projection) projected.projections.push(projection);
      } catch (error) {
        projected.faults.set(row, error);
      }
    }
  }

  /** The tombstone of a record whose row is gone, or no longer gives it. */
  removal(identity: string, rowKey: string, changedAt: number, deletion?: SourceRow['deletion']): Projection {
    const [tenantId, sourceSystem, sourceId] = JSON.parse(identity) as [string, string, string];
    const record = JSON.stringify({ source_id: sourceId, source_system: sourceSystem });
    const tail = this.#tail(tenantId, record, changedAt, tombstoneOf(deletion ?? { at: changedAt, reason: 'removed' }));
    return { identity, rowKey, tenantId, sourceId, changedAt, deleted: true, hash: this.#hash(identity), tail };
  }

  /** The projection under the ledger's hash, if that is the one which format 1 gave this very state. */
  asRecorded(projection: Projection, recorded: string | undefined): Projection {
    const { unsorted } = projection;
    const isFormer = recorded?.length === HASH_LENGTH && unsorted && recorded === this.#hash(unsorted);
    return isFormer ? { ...projection, hash: recorded } : projection;
  }

  isRemoval({ identity, hash, deleted }: Pick<Projection, 'identity' | 'hash' | 'deleted'>): boolean {
    return deleted && hash === this.#hash(identity);
  }

  #projectRow(row: SourceRow, related: Values): Projection | undefined {
    const { key: rowKey, tenantId, changedAt, deletion, updatedAt } = row;
    const { name: domain, project } = this.#domain;
    const given = (project as (row: Values, related: Values) => GivenFields)(row.values, related);
    if (dropPromise(given)) throw invalidRecord("A domain's project must answer at once, not with a promise.");
    const checked = this.#codec.check(given, { createdAt: row.createdAt ?? updatedAt, updatedAt });
    const { shared } = checked;
    const { sourceId, sourceSystem } = shared;
    if (sourceSystem === this.#feed.system) return undefined;
    const own = this.#codec.encode(checked);
    const custom = this.#codec.encodeAttributes(shared);
    const attributes = JSON.stringify(custom);
    if (!this.#passes({ domain, tenantId, checked })) return undefined;
    const identity = JSON.stringify([tenantId, sourceSystem, sourceId]);
    if (exceedsBytes(identity, MAX_KEY_BYTES) || exceedsBytes(rowKey, MAX_KEY_BYTES))
      throw invalidRecord(`The source id or the row's key is longer than ${MAX_KEY_BYTES} bytes, with its tenant.`);
    const fields = JSON.stringify(own);
    const record =
      `{"source_id":${JSON.stringify(sourceId)},"source_system":${JSON.stringify(sourceSystem)},` +
      `"created_at":"${isoTime(shared.createdAt)}","updated_at":"${isoTime(shared.updatedAt)}",` +
      `"custom_attributes":${attributes}${fields === '{}' ? '}' : `,${fields.slice(1)}`}`;
    const tombstone = deletion ? tombstoneOf(deletion) : '';
    const created = (given.createdAt ?? row.createdAt) === undefined ? '' : shared.createdAt;
    const updated = given.updatedAt && !this.#bookkeeping.includes('updated_at') ? shared.updatedAt : '';
    const hashed = this.#bookkeeping.length > 0 ? without(own, this.#bookkeeping) : own;
    const start = `${identity}${created} ${updated}`;
    return {
      identity,
      rowKey,
      tenantId,
      sourceId,
      changedAt,
      deleted: deletion !== undefined,
      hash: this.#hash(
        `${start}${attributes === '{}' ? attributes : sortedJson(custom)}${this.#comparable(hashed)}${tombstone}`,
        RECORD_HASH_LENGTH,
      ),
      unsorted: `${start}${attributes}${hashed === own ? fields : JSON.stringify(hashed)}${tombstone}`,
      tail: this.#tail(tenantId, record, changedAt, tombstone),
    };
  }

  #passes({
    domain,
    tenantId,
    checked,
  }: {
    domain: string;
    tenantId: string;
    checked: Parameters<typeof presentRecord>[0];
  }): boolean {
    if (!this.#feed.filter) return true;
    const answer: unknown = this.#feed.filter({ domain, tenantId, record: presentRecord(checked) });
    // A promise would count as yes, and let every record out.
    if (dropPromise(answer)) throw invalidRecord("A feed's filter must answer at once, not with a promise.");
    return Boolean(answer);
  }

  #tail(tenantId: string, record: string, changedAt: number, tombstone: string): string {
    // Joined, it is one flat string. A page of concatenations would cost the collector dozens of parts each.
    return [
      `"domain":"${this.#domain.name}","tenant_id":${JSON.stringify(tenantId)},"record":${record}`,
      `"changed_at":"${isoTime(changedAt)}"${tombstone}}`,
    ].join();
  }

  /** A text that equal fields share in any order. Nearly every record has the keys of the last, which are sorted once. */
  #comparable(fields: Values): string {
    const keys = Object.keys(fields);
    const { given } = this.#keys;
    if (keys.length !== given.length || keys.some((key, index) => key !== given[index])) {
      const sorted = keys.toSorted();
      this.#keys = { given: keys, sorted, text: JSON.stringify(sorted) };
    }
    return this.#keys.text + sortedJson(this.#keys.sorted.map((key) => fields[key]));
  }

  #hash(content: string, length = HASH_LENGTH): string {
    return digest(this.#salt + content, length);
  }
}

export function withChangedAt(projection: Projection, changedAt: number): Projection {
  // The record comes before the envelope's own field, and may have one of that name.
  const tail = projection.tail.replace(/^(.*"changed_at":")[^"]+/s, (_, before) => before + isoTime(changedAt));
  return { ...projection, changedAt, tail };
}

/** `fields` is the JSON of what the envelopes of a page share, without braces. */
export function envelopeOf({ hash, tail }: Projection, revision: number, fields: string): { id: string; body: string } {
  const id = `${revision}_${hash}`;
  return { id, body: `{"id":"${id}","revision":${revision},${fields},${tail}` };
}

function tombstoneOf({ at, reason }: NonNullable<SourceRow['deletion']>): string {
  return `,"tombstone":{"deleted_at":"${isoTime(at)}","reason":${JSON.stringify(reason)}}`;
}
