import { detached } from '../common/text.js';
import type { EventRow, ScanRequest, ScanResult } from '../db/log-store.js';
import { LogEntry } from './log-entry.js';

/** Every separator starts with it. */
export const UNIT_SEPARATOR = '\u001f';
const [END, MINUS, ZERO] = [0x1f, 0x2d, 0x30];

/** One string for each recent tenant. It is no slice of a page, which every row of the tenant would keep alive. */
const tenants = new Map<string, string>();
const MAX_TENANTS = 20_000;

function addTenant(slice: string): string {
  const tenant = detached(slice);
  if (tenants.size === MAX_TENANTS) tenants.clear();
  tenants.set(tenant, tenant);
  return tenant;
}

/**
 * The events of a scan in log order, or undefined when one of their texts holds the separator. `known` gives the
 * definitions' own string for each type.
 */
export function entriesOf(
  { text, count }: ScanResult,
  { separator, types, tenant }: ScanRequest,
  known: ReadonlyMap<string, string>,
): LogEntry[] | undefined {
  if (text === null) return [];
  const fields = new Fields(text, separator);
  const entries: LogEntry[] = [];
  let [lastTenant, lastType] = [tenant ?? '', types?.[0] ?? ''];
  let [ordered, last] = [true, 0];
  let previous: EventRow = [0, '', '', '', 0, 0, null, ''];
  while (entries.length < count) {
    const sequence = fields.integer(0);
    // Readers look both up, which is much quicker with a string that they have seen before.
    const tenantId = fields.textLike(lastTenant);
    if (tenantId !== lastTenant) lastTenant = tenants.get(tenantId) ?? addTenant(tenantId);
    const type = fields.textLike(lastType);
    if (type !== lastType) lastType = known.get(type) ?? type;
    const id = fields.text();
    const time = fields.integer(0);
    const occurredAt = fields.integer(time);
    // A large number is an object of its own. The events of one write share theirs, and so do the rows made of them.
    const row = previous.slice() as EventRow;
    row[0] = sequence;
    row[1] = lastTenant;
    row[2] = lastType;
    row[3] = id;
    if (row[4] !== time) row[4] = time;
    if (row[5] !== occurredAt) row[5] = occurredAt;
    row[6] = fields.text() || null;
    row[7] = fields.text();
    entries.push(new LogEntry(row));
    previous = row;
    ordered &&= sequence > last;
    last = sequence;
  }
  if (!fields.done) {
    // Payloads may have been taken for tenants, and must not outlive an erasure.
    tenants.clear();
    return undefined;
  }
  return ordered ? entries : entries.sort((a, b) => a.sequence - b.sequence);
}

/** Reads the fields in place, which leaves half the garbage that splitting the text would. */
class Fields {
  readonly #text: string;
  readonly #separator: string;
  #at = 0;

  constructor(text: string, separator: string) {
    this.#text = text;
    this.#separator = separator;
  }

  get done(): boolean {
    return this.#at > this.#text.length;
  }

  text(): string {
    const start = this.#at;
    if (this.#separator.length === 1 && start < this.#text.length && this.#text.charCodeAt(start) === END) {
      this.#at++;
      return '';
    }
    const found = this.#text.indexOf(this.#separator, start);
    const end = found < 0 ? this.#text.length : found;
    this.#at = end + this.#separator.length;
    return this.#text.slice(start, end);
  }

  /** It gives `usual` itself for an equal text, or an empty one. */
  textLike(usual: string): string {
    const text = this.text();
    return text === '' || text === usual ? usual : text;
  }

  /** Never the last field, so a separator follows. */
  integer(whenEmpty: number): number {
    const text = this.#text;
    const start = this.#at;
    const isNegative = text.charCodeAt(start) === MINUS;
    let value = 0;
    let at = isNegative ? start + 1 : start;
    for (let unit = text.charCodeAt(at); unit !== END; unit = text.charCodeAt(++at)) value = value * 10 + unit - ZERO;
    this.#at = at + this.#separator.length;
    return at === start ? whenEmpty : isNegative ? -value : value;
  }
}
