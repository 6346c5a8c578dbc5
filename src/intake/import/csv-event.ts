import { invalidEvent, messageOf } from '../../common/errors.js';
import { show } from '../../common/text.js';
import type { EventType } from '../../events/define-event.js';
import type { EventCatalog } from '../../events/event-catalog.js';
import { parseKeepingDigits, toExactJson } from '../../events/exact-json.js';
import { EVENT_FIELDS } from '../../events/parse-event.js';
import { toJsonSchema } from '../../events/schema.js';
import type { InputRecord } from './record.js';
import { typeCells } from './typed-cells.js';

const JSON_FIELDS = ['identifiers', 'metadata', 'data'];

/** A field of the event, or with `key` one member of a field that is an object. */
interface Column {
  readonly name: string;
  readonly field: string;
  readonly key?: string;
}

/** Turns the rows of one CSV file into events in their NDJSON form. */
export class CsvEvents {
  readonly #catalog: EventCatalog;
  readonly #columns: readonly Column[];
  readonly #typesByLetters: ReadonlyMap<string, string>;
  readonly #hasWholeData: boolean;
  readonly #dataColumns = new Map<EventType, readonly Column[]>();

  constructor(catalog: EventCatalog, header: readonly string[]) {
    this.#catalog = catalog;
    this.#typesByLetters = new Map(catalog.definitions.map(({ type }) => [lettersOf(type), type]));
    this.#columns = toColumns(header);
    this.#hasWholeData = this.#columns.some(({ field, key }) => key === undefined && /^(data|payload)$/.test(field));
  }

  toJson({ cells, decimalMark }: NonNullable<InputRecord['row']>): string {
    const event: Record<string, unknown> = this.#hasWholeData ? {} : { data: {} };
    const members: Record<string, [string, string][]> = {};
    for (const { name, field, key } of this.#columns) {
      const cell = cells[name] as string;
      if (cell === '') continue;
      if (key === undefined) event[field] = JSON_FIELDS.includes(field) ? parseCell(name, cell) : cell;
      else {
        members[field] ??= [];
        members[field].push([key, cell]);
      }
    }
    for (const [field, entries] of Object.entries(members)) event[field] = Object.fromEntries(entries);
    const definition = this.#catalog.find(event.type as string);
    if (event.type === undefined && this.#columns.some(({ field }) => field === 'type'))
      throw invalidEvent('Its type is empty. Remove rows that are not events, such as totals or units.');
    if (!definition && typeof event.type === 'string') this.#refuseMisspelt(event.type);
    if (definition && !this.#hasWholeData) {
      const data = Object.fromEntries(this.#columnsFor(definition).map(({ name, key }) => [key, cells[name]]));
      event.data = typeCells(definition.schema, data, decimalMark);
    }
    return toExactJson(event);
  }

  /** A type that was typed by hand, and only resembles a defined one, would be stored unchecked and change no row. */
  #refuseMisspelt(type: string): void {
    const meant = this.#typesByLetters.get(lettersOf(type));
    if (meant === undefined) return;
    throw invalidEvent(`The type ${show(type)} is not defined, but ${show(meant)} is. Spell it so.`);
  }

  /** The data's columns, spelled as the schema spells them. A field such as `id` may also come from the envelope's. */
  #columnsFor(definition: EventType): readonly Column[] {
    const known = this.#dataColumns.get(definition);
    if (known) return known;
    const fields = Object.keys(toJsonSchema(definition.schema, 'input')?.properties ?? {});
    let columns = this.#columns.filter(({ field }) => field === 'data');
    for (const key of fields) {
      if (columns.some((column) => column.key === key)) continue;
      const found =
        columns.find(
          (column) => !fields.includes(column.key as string) && loosely(column.key as string) === loosely(key),
        ) ?? this.#columns.find((column) => column.key === undefined && loosely(column.name) === loosely(key));
      if (found) columns = [...columns.filter((column) => column !== found), { name: found.name, field: 'data', key }];
    }
    this.#dataColumns.set(definition, columns);
    return columns;
  }
}

function toColumns(header: readonly string[]): Column[] {
  const has = (field: string): boolean => header.some((name) => loosely(name) === loosely(field));
  // An export has `time` and `sequence` beside its `data`. In any other file they may be the user's own columns.
  const logFields = has('data') || has('payload') ? ['time', 'sequence'] : has('occurredAt') ? [] : ['time'];
  const columns = header.map((name): Column => {
    const field = [...EVENT_FIELDS, ...logFields].find((each) => loosely(each) === loosely(name));
    const [, parent = 'data', key = name] = /^(identifiers|metadata|data)\.(.+)$/is.exec(name) ?? [];
    return field ? { name, field } : { name, field: parent.toLowerCase(), key };
  });
  for (const column of columns) {
    const rival = columns.find(
      ({ name, field, key }) =>
        name !== column.name && field === column.field && (column.key === undefined || key === column.key),
    );
    if (rival) {
      throw invalidEvent(
        `The columns ${show(column.name)} and ${show(rival.name)} both give the event's ${column.field}. ` +
          `To keep the first as a field of the data, name it ${show(`data.${column.name}`)}.`,
      );
    }
  }
  return columns;
}

/** Headers are typed by hand: "Occurred at" and `occurred_at` both mean `occurredAt`. */
function loosely(name: string): string {
  return name.toLowerCase().replace(/[\s_-]/g, '');
}

function lettersOf(type: string): string {
  return type.normalize('NFKC').toLowerCase().trim().replace(/\.$/, '');
}

function parseCell(name: string, cell: string): unknown {
  try {
    return parseKeepingDigits(cell);
  } catch (error) {
    throw invalidEvent(
      `The column ${show(name)} must hold JSON (${messageOf(error)}). If it is a field of the data, name it ${show(`data.${name}`)}.`,
    );
  }
}
