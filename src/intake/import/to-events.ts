import { DiascopeError, invalidEvent, locate, messageOf } from '../../common/errors.js';
import { toInstant } from '../../common/instant.js';
import { isPlainObject, show } from '../../common/text.js';
import { fromStructured, isCloudEvent } from '../../events/cloud-event.js';
import type { NewEvent } from '../../events/envelope.js';
import type { EventCatalog } from '../../events/event-catalog.js';
import { parseKeepingDigits, toExactJson } from '../../events/exact-json.js';
import { eventFromJson } from '../../events/parse-event.js';
import { CsvEvents } from './csv-event.js';
import type { InputRecord } from './record.js';
import { typeCells } from './typed-cells.js';

const COLUMNS_NAMED = 10;

/** The user's function from a record to an event, an array of events, or nothing. It may be async. */
export type RecordMap = (record: unknown) => unknown;

/** Gives the function from a record of one input to its events. The log's own checks of them are still to come. */
export function eventReader(
  catalog: EventCatalog,
  map: RecordMap | undefined,
): (record: InputRecord) => NewEvent[] | Promise<NewEvent[]> {
  if (map) return (record) => mapRecord(catalog, map, record);
  let csv: CsvEvents | undefined;
  return ({ text, row }) => {
    if (!row) {
      const json = parseLine(text);
      if (isCloudEvent(json)) return [fromStructured(text, json)];
      if (Array.isArray(json))
        throw invalidEvent('This is a JSON array. If the file is one array of events, add --format json.');
      return [withAdvice(json, () => fromEnvelope(text, json))];
    }
    const { cells } = row;
    const events = csv ?? withAdvice(cells, () => new CsvEvents(catalog, Object.keys(cells)));
    csv = events;
    const json = events.toJson(row);
    return [withAdvice(cells, () => fromRow(json, cells))];
  };
}

async function mapRecord(catalog: EventCatalog, map: RecordMap, { text, row }: InputRecord): Promise<NewEvent[]> {
  const record = row ? row.cells : parseLine(text, parseKeepingDigits);
  let result: unknown;
  try {
    result = await map(record);
  } catch (cause) {
    throw invalidEvent(`The map failed: ${messageOf(cause)}`, { cause });
  }
  try {
    return [result].flat().flatMap((given) => {
      if (given === undefined || given === null) return [];
      if (!isPlainObject(given)) throw invalidEvent(`It must be an object, but is ${show(given)}.`);
      // An event that a definition made has its data twice, and the payload is the one that is stored.
      let data = typeof given.payload === 'string' && catalog.find(given.type as string) ? undefined : given.data;
      const definition = row && catalog.find(given.type as string);
      if (definition && isPlainObject(data)) data = typeCells(definition.schema, data, row.decimalMark);
      const event = toExactJson({ ...given, data });
      const json: unknown = JSON.parse(event);
      return isCloudEvent(json) ? fromStructured(event, json) : fromEnvelope(event, json);
    });
  } catch (error) {
    throw locate(error, "The map's event");
  }
}

function fromEnvelope(text: string, json: unknown): NewEvent {
  const event = eventFromJson(text, json);
  if (typeof event.type !== 'string') throw invalidEvent(`type must be text, but is ${show(event.type)}.`);
  return event;
}

function fromRow(text: string, cells: object): NewEvent {
  const json = JSON.parse(text) as Record<string, unknown>;
  if (json.type !== undefined) return fromEnvelope(text, json);
  const names = Object.keys(cells).slice(0, COLUMNS_NAMED).map(show).join(', ');
  throw invalidEvent(`No column is named type. The first row names ${names}: if that is a title, remove it.`);
}

function withAdvice<Result>(record: unknown, read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    if (error instanceof DiascopeError) error.message += `\n${mapAdvice(record)}`;
    throw error;
  }
}

function parseLine(text: string, parse: (text: string) => unknown = JSON.parse): unknown {
  try {
    return parse(text);
  } catch (error) {
    const advice = text.includes('\0')
      ? 'Save the file as UTF-8.'
      : 'Each record must be whole, on a line of its own. For another format, add --format json or --format csv.';
    throw invalidEvent(`This is not JSON (${messageOf(error)}). ${advice}`);
  }
}

/** Shows a module for `--map`, fitted to a record that is no event as far as the names of its fields tell. */
function mapAdvice(record: unknown): string {
  const fields = isPlainObject(record) ? Object.entries(record).filter(([name]) => name.length <= 60) : [];
  const find = (names: RegExp, fits: (value: unknown) => boolean): string | undefined => {
    const [name] = fields.find(([each, value]) => names.test(each) && fits(value)) ?? [];
    return name && (/^[a-z_]\w*$/i.test(name) ? `record.${name}` : `record[${JSON.stringify(name)}]`);
  };
  const isText = (value: unknown): boolean => typeof value === 'string' && value !== '';
  const id = find(/^(event[ _-]?)?id$/i, (value) => isText(value) || typeof value === 'number');
  const type = find(/^(event[ _-]?)?(type|name)$|^(event|action|activity|kind)$/i, isText);
  const time = find(/time|date|created|at$/i, (value) => toInstant(value) !== undefined);
  const seconds = find(/time|date|created/i, (value) => typeof value === 'number' && value > 1e9 && value < 1e10);
  const occurredAt = time ?? (seconds && `new Date(${seconds} * 1000)`);
  return [
    'This record is neither an event of the form { type, data } nor a CloudEvent. To import records of another shape,',
    'save a module like this one as map.mjs, and add --map map.mjs',
    '',
    '  export default (record) => ({',
    ...(id ? [`    id: String(${id}),`] : []),
    `    type: ${type ?? "'record.imported'"},`,
    ...(occurredAt ? [`    occurredAt: ${occurredAt},`] : []),
    '    data: record,',
    '  });',
    '',
  ].join('\n');
}
