import { z } from 'zod';
import { DiascopeError, locate } from '../../errors.js';
import type { NewEvent } from '../../events/envelope.js';
import { listTags } from '../../events/tags.js';
import type { AppendResult } from '../../log/log.js';
import { eventBytes, toRecord } from '../../log/to-record.js';
import { HEADERS } from '../headers.js';
import { list, optional } from '../read-input.js';
import { json } from '../respond.js';
import { type Route, route } from '../route.js';
import type { Server } from '../server.js';
import { Sequence, toWireTime, WireQuery, WireTags } from '../wire-events.js';

const WrittenEvent = z.strictObject({
  type: z.string(),
  payload: z.string(),
  identifiers: optional(WireTags),
  metadata: optional(WireTags),
  id: optional(z.string()),
  occurredAt: optional(z.string()),
});

const Condition = z.strictObject({
  failIfEventsMatch: optional(WireQuery),
  afterSequence: optional(Sequence),
  store: optional(z.string()),
});

export function writeRoutes(server: Server): Route[] {
  const { maxEventsPerWrite, maxEventSize } = server.settings.limits;
  const perWrite = { count: maxEventsPerWrite, name: 'maxEventsPerWrite' };
  const admit = (tenant: string, event: NewEvent, index: number): NewEvent => {
    try {
      toRecord(tenant, event, 0);
      if (eventBytes(event, listTags(event.identifiers, event.metadata)) > maxEventSize)
        throw new DiascopeError(
          'EVENT_TOO_LARGE',
          `The event is over the limit (maxEventSize) of ${maxEventSize} bytes.`,
        );
      return server.engine.events.admit({ ...event, tenantId: tenant });
    } catch (error) {
      throw locate(error, `events[${index}]`);
    }
  };
  return [
    route({
      method: 'POST',
      path: '/write',
      summary: 'Writes events, all or none',
      access: 'write',
      body: z.strictObject({
        events: optional(list(WrittenEvent, perWrite)),
        conditions: optional(list(Condition, perWrite)),
      }),
      response: { headers: ['store', 'token'] },
      async handle({ body: { events = [], conditions }, tenant, context }) {
        const admitted = events.map((event, index) => admit(tenant.id, event, index));
        const written: AppendResult = await server.queue(context, (signal) =>
          tenant.append(admitted, { conditions, signal }),
        );
        return json(
          { events: written.events.map(({ sequence, time }) => ({ sequence, time: toWireTime(time) })) },
          { [HEADERS.store]: written.storeId, [HEADERS.token]: written.token },
        );
      },
    }),
  ];
}
