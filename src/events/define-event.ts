import type { StandardSchemaV1 } from '@standard-schema/spec';
import { refusePromise } from '../common/callbacks.js';
import { checkOptions } from '../common/check-options.js';
import { type DefinitionFault, invalidEvent, refuseFaults, TenantMismatchError } from '../common/errors.js';
import { FaultList } from '../common/fault-list.js';
import { show } from '../common/text.js';
import { parseArrived, parseStored } from './arrived-payload.js';
import type { Envelope, NewEvent, Tags } from './envelope.js';
import { parseData, toPayload } from './payload.js';
import { compiledWhenBusy, isSchema } from './schema.js';

interface TagFunctions {
  identifiers?(data: unknown): Tags;
  metadata?(data: unknown): Tags;
}

/** Under this hidden key an event has the `deriveTags` that gave it its tags, so that they need not be derived again. */
export const TAGGED_BY = Symbol.for('diascope.taggedBy');

/** An event type as its readers see it. */
export interface EventType<Data = unknown> {
  readonly type: string;
  readonly schema: StandardSchemaV1<unknown, Data>;
  /** The stored types that read as this one: its own, then those that upcast to it. */
  readonly storedTypes: readonly string[];
  readonly upcasts: readonly Upcast<unknown>[];
  /** Whether its data gives it a tenant or tags. */
  readonly derives: boolean;
  /** Undefined when its data gives it no tags. */
  readonly deriveTags: TagFunctions | undefined;
  /** The validated data of a stored event of one of `storedTypes`. Each call returns a new value. */
  decode(event: Pick<NewEvent, 'type' | 'payload'>): Data;
  /** Validates an event that arrived as text, and adds the tenant and tags that its data implies. */
  admit(event: NewEvent): NewEvent;
}

/** Call it to make an event; hand it to a read model to react to one. */
export interface EventDefinition<Input = never, Data = unknown, Type extends string = string> extends EventType<Data> {
  readonly type: Type;
  (data: Input, envelope?: Envelope): NewEvent & { readonly data: Data };
}

export interface Upcast<Input> {
  readonly from: EventType;
  readonly convert: (old: unknown) => Input;
}

type TextField<Data> = { [Field in keyof Data]-?: Data[Field] extends string ? Field : never }[keyof Data] & string;

export interface EventOptions<Input, Data> {
  /** The field that names the event's tenant. */
  readonly tenantFrom?: TextField<Data>;
  /** Tags to derive from the data. An envelope's tags of the same name are added to them. */
  readonly identifiers?: (data: Data) => Tags;
  readonly metadata?: (data: Data) => Tags;
  /** Older types that read as this one. */
  readonly upcasts?: readonly Upcast<Input>[];
}

const OPTIONS = ['tenantFrom', 'identifiers', 'metadata', 'upcasts'];
const ENVELOPE = ['id', 'occurredAt', 'identifiers', 'metadata', 'tenantId'];

/**
 * Reads stored events of an older type as a newer one. The log is not rewritten.
 *
 * @example
 * defineEvent('task.saved.v2', schema, { upcasts: [upcast(TaskSavedV1, (old) => ({ ...old, priority: 0 }))] });
 */
export function upcast<Old, Input>(from: EventType<Old>, convert: (old: Old) => Input): Upcast<Input> {
  return { from, convert: convert as (old: unknown) => Input };
}

/**
 * Defines an event type over any Standard Schema.
 *
 * @example
 * const TaskSaved = defineEvent('tasks.task.saved.v1', z.object({ taskId: z.string(), version: z.int() }));
 * await app.tenant('acme').append([TaskSaved({ taskId: 't1', version: 1 })]);
 */
export function defineEvent<Input, Data, Type extends string = string>(
  type: Type,
  schema: StandardSchemaV1<Input, Data>,
  options: NoInfer<EventOptions<Input, Data>> = {},
): EventDefinition<Input, Data, Type> {
  const { tenantFrom, identifiers, metadata, upcasts = [] } = options;
  const storedTypes = [type, ...upcasts.flatMap(({ from }) => from.storedTypes)];
  refuseFaults(`Event ${show(type)}`, findFaults(type, schema, storedTypes, options));

  const deriveTags = identifiers || metadata ? ({ identifiers, metadata } as TagFunctions) : undefined;
  const tagged = { value: deriveTags };
  const reader = compiledWhenBusy(schema);

  function complete(data: Data, payload: string, envelope: Partial<NewEvent>): NewEvent & { data: Data } {
    const tenantId = tenantFrom === undefined ? envelope.tenantId : (data[tenantFrom] as string);
    if (tenantFrom !== undefined && typeof tenantId !== 'string') {
      throw invalidEvent(`${type}: data.${tenantFrom} must name the tenant, but is ${show(tenantId)}`);
    }
    if (envelope.tenantId !== undefined && tenantId !== envelope.tenantId) {
      throw new TenantMismatchError(`This ${type} event`, String(tenantId), envelope.tenantId);
    }
    const derived = tagsOf(deriveTags, data);
    const event = {
      type,
      payload,
      data,
      tenantId,
      id: envelope.id,
      occurredAt: envelope.occurredAt,
      identifiers: joinTags(derived.identifiers, envelope.identifiers),
      metadata: joinTags(derived.metadata, envelope.metadata),
    };
    return deriveTags ? Object.defineProperty(event, TAGGED_BY, tagged) : event;
  }

  function create(input: Input, envelope: Envelope = {}): NewEvent & { data: Data } {
    checkEnvelope(envelope);
    const data = parseData(type, reader, input);
    return complete(data, toPayload(type, reader, input, data), envelope);
  }

  function decode(event: Pick<NewEvent, 'type' | 'payload'>): Data {
    if (event.type === type) return parseStored(type, reader, event.payload);
    const older = upcasts.find(({ from }) => from.storedTypes.includes(event.type));
    if (!older) throw invalidEvent(`An event of type ${show(event.type)} does not read as ${type}.`);
    return parseData(type, reader, refusePromise(older.convert(older.from.decode(event)), 'An upcast'));
  }

  function admit(event: NewEvent): NewEvent {
    const admitted = complete(parseArrived(type, reader, event), event.payload, event);
    // A batch of events waits for its commit, and need not keep their data alive.
    return Object.assign(admitted, { data: undefined });
  }

  const derives = (tenantFrom ?? identifiers ?? metadata) !== undefined;
  return Object.assign(create, { type, schema, storedTypes, upcasts, derives, deriveTags, decode, admit });
}

export function isEventType(value: unknown): value is EventType {
  return typeof (value as Partial<EventType> | undefined)?.decode === 'function';
}

/** A misspelt `id` would let a retry count twice. A whole event may lend its envelope, and `map` passes an index. */
function checkEnvelope(envelope: Envelope): void {
  const isLent = typeof envelope === 'object' && ('sequence' in envelope || 'payload' in envelope);
  if (!isLent && typeof envelope !== 'number') checkOptions(envelope, ENVELOPE, 'INVALID_EVENT');
}

export function tagsOf(functions: TagFunctions | undefined, data: unknown): Pick<Envelope, 'identifiers' | 'metadata'> {
  return {
    identifiers: refusePromise(functions?.identifiers?.(data), '`identifiers`'),
    metadata: refusePromise(functions?.metadata?.(data), '`metadata`'),
  };
}

export function joinTags(derived: Tags | undefined, given: Tags | undefined): Tags | undefined {
  if (!derived || !given) return derived ?? given;
  const shared = Object.keys(derived).filter((name) => Object.hasOwn(given, name));
  const joined = shared.map((name) => [name, [...new Set([given[name], derived[name]].flat())]]);
  return { ...derived, ...given, ...Object.fromEntries(joined) };
}

function findFaults(
  type: unknown,
  schema: unknown,
  storedTypes: readonly string[],
  options: object,
): DefinitionFault[] {
  const list = new FaultList();
  // A misspelt `identifiers` would hide the events from conditions and from erasure.
  for (const name of Object.keys(options))
    list.need(OPTIONS.includes(name), 'UNKNOWN_OPTION', `${show(name)} is none of ${OPTIONS.join(', ')}.`);
  const isNamed = typeof type === 'string' && type !== '';
  list.need(isNamed, 'INVALID_NAME', 'Its type must be a text, such as "tasks.task.saved.v1".');
  list.need(isSchema(schema), 'INVALID_SCHEMA', 'Its schema must be a Standard Schema, such as z.object({ … }).');
  for (const repeated of storedTypes.filter((stored, index) => storedTypes.indexOf(stored) !== index))
    list.add('DUPLICATE_EVENT', `${repeated} reaches it in two ways. Keep one upcast.`);
  return list.faults;
}
