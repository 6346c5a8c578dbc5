import { z } from 'zod';
import { DiascopeError } from '../../../common/errors.js';
import type { AppendResult } from '../../../log/log.js';
import { PendingWrite } from '../../../log/pending-write.js';
import { HEADERS } from '../../client/headers.js';
import { may } from '../authenticate.js';
import { readCloudEvents } from '../read-cloud-events.js';
import { optional } from '../read-input.js';
import { json, noContent } from '../respond.js';
import { type Call, type Route, route } from '../route.js';
import type { Server } from '../server.js';
import { Sequence, toWireTime } from '../wire-events.js';
import { admitWrite, checksSchema, countDocuments, type Write, writeSchemas } from '../wire-write.js';

const Erased = z.literal(true).optional().describe('Its id names an erased event, so it was not stored.');
const Position = z.object({ sequence: Sequence, time: z.iso.datetime(), erased: Erased });
const Stored = Position.extend({ id: z.string(), duplicate: z.boolean() });
const Version = z.object({ version: z.string() });
const Versions = z.object({ create: z.array(Version), replace: z.array(Version) });

const MadeFrom = optional(z.array(Sequence)).describe(
  'The sequences of the events that it was made from. It fails if one of them has been erased.',
);

const BEYOND_PROTOCOL = {
  event: { tenantId: optional(z.string()).describe("The write is refused unless this is the credential's tenant.") },
  document: { nextVersion: optional(z.string()).describe('A new UUID. It makes the write safe to repeat.') },
};

export function writeRoutes(server: Server): Route[] {
  const { limits, dev } = server.settings;
  const { documents: projections, ...parts } = writeSchemas(limits, {}, {}, {});
  const check = checksSchema(limits).describe('Each must be at its version, or without one must not exist.');
  const routes = [
    route({
      method: 'POST',
      path: '/write',
      summary: 'Writes events and projections, all or none',
      access: 'write',
      body: z.strictObject({ ...parts, projections }),
      // In the protocol a 503 promises that nothing was written, and a commit whose connection broke cannot.
      errors: { DATABASE_UNAVAILABLE: 'InternalError' },
      response: { schema: z.object({ events: z.array(Position), projections: Versions }), headers: ['store', 'token'] },
      async handle(call) {
        const { events, conditions, projections } = call.body;
        const written = await write(server, call, { events, conditions, documents: projections }).catch(asProjections);
        const positions = written.events.map(({ sequence, time, erased }) => ({
          sequence,
          time: toWireTime(time),
          erased,
        }));
        return json({ events: positions, projections: written.documents }, headersOf(written));
      },
    }),
    route({
      method: 'POST',
      path: '/v1/write',
      summary: 'Writes events and documents, all or none, and tells which events were stored before',
      access: 'write',
      body: z
        .strictObject(writeSchemas(limits, BEYOND_PROTOCOL.event, BEYOND_PROTOCOL.document, { check }))
        .extend({ madeFrom: MadeFrom }),
      response: {
        schema: z.object({
          events: z.array(Stored),
          documents: Versions,
        }),
        headers: ['store', 'token'],
      },
      async handle(call) {
        // The outcome of a check tells of a document, even of a projector's.
        if (
          call.body.documents?.check?.length &&
          (!may(call.principal, 'read') || (await server.isBound(call.principal)))
        )
          throw new DiascopeError('FORBIDDEN', 'documents.check needs the right to read documents.');
        const written = await write(server, call, call.body);
        return json({ events: written.events, documents: written.documents }, headersOf(written));
      },
    }),
    route({
      method: 'POST',
      path: '/v1/cloudevents',
      summary: 'Writes a CloudEvent in structured or binary mode, or a batch of them, all or none',
      access: 'write',
      bodyTypes: ['application/cloudevents+json', 'application/cloudevents-batch+json', '*/*'],
      headers: { 'ce-specversion': 'In binary mode, each attribute is a ce- header, and the body is the data.' },
      response: { schema: z.object({ events: z.array(Stored) }), headers: ['store', 'token'] },
      async handle(call) {
        const events = readCloudEvents(call.context.req.raw, String(call.body), limits);
        const written = await write(server, call, { events });
        return json({ events: written.events }, headersOf(written));
      },
    }),
  ];
  const reset = route({
    method: 'POST',
    path: '/reset',
    summary: "Removes every tenant's events, documents and read models, and gives the store a new ID",
    access: 'operator',
    response: { status: 204, headers: ['token'] },
    async handle({ context, tenant }) {
      await server.queue(context, (signal) => server.engine.reset(signal));
      return noContent(await tokenHeader(server, tenant.id));
    },
  });
  return dev ? [...routes, reset] : routes;
}

/** For a write that added no event. */
export async function tokenHeader({ engine }: Server, tenant: string): Promise<Record<string, string>> {
  return { [HEADERS.token]: (await engine.log.appendNothing(tenant)).token };
}

async function write(
  server: Server,
  { tenant, context }: Pick<Call, 'tenant' | 'context'>,
  given: Write & { readonly madeFrom?: readonly number[] | undefined },
): Promise<AppendResult> {
  const { log, events: catalog } = server.engine;
  const { conditions, documents } = given;
  const events = admitWrite(tenant.id, given, server.settings.limits, catalog);
  if (events.length + (conditions?.length ?? 0) + countDocuments(documents) === 0) return log.appendNothing(tenant.id);
  // A write that is wrong is told so even when the queue is full, since trying it again could not help.
  if (!server.takesWrites) new PendingWrite(tenant.id, events, { conditions, documents });
  const basis = given.madeFrom && { tenant: tenant.id, sequences: given.madeFrom };
  return server.queue(context, (signal) => log.append(tenant.id, events, { conditions, documents, signal }, basis));
}

function headersOf({ storeId, token }: AppendResult): Record<string, string> {
  return { [HEADERS.store]: storeId, [HEADERS.token]: token };
}

function asProjections(error: unknown): never {
  if (error instanceof DiascopeError)
    error.message = error.message.replace(/^documents\.|(?<=here and at )documents\.(?=\w+\[\d+\]$)/g, 'projections.');
  throw error;
}
