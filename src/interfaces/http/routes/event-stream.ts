import { z } from 'zod';
import { MAX_TIMER_MS } from '../../../common/duration.js';
import { hasCode } from '../../../common/errors.js';
import { type EventQuery, toSelectors } from '../../../log/event-query.js';
import { canResume } from '../../../log/moved-tenants.js';
import { storeReference } from '../../../log/store-reference.js';
import { SUBSCRIPTION_BYTES } from '../../../log/subscriptions.js';
import { HEADERS } from '../../client/headers.js';
import { invalidRequest, jsonText, wholeNumberText } from '../read-input.js';
import { EVENT_STREAM, respond, streamOf } from '../respond.js';
import { type Call, type Route, route } from '../route.js';
import type { Server } from '../server.js';
import { toWholeJson, WholeEvent, WireQuery } from '../wire-events.js';

const LAST_EVENT_ID = /^(?:(.+):)?(\d{1,15})$/;

interface Start {
  readonly query?: EventQuery | undefined;
  readonly afterSequence?: number | undefined;
  readonly store?: string | undefined;
}

export function eventStreamRoutes(server: Server): Route[] {
  return [
    route({
      method: 'GET',
      path: '/v1/events/stream',
      summary: 'The stored events and then each new one, as server-sent events',
      access: 'read',
      query: z.strictObject({
        query: jsonText(WireQuery).optional(),
        afterSequence: wholeNumberText.optional(),
        store: z.string().optional().describe('The store that afterSequence was read from.'),
      }),
      headers: { 'Last-Event-ID': 'The `id` of the last message received. It overrides afterSequence and store.' },
      response: { type: EVENT_STREAM, schema: WholeEvent.extend({ token: z.string() }), headers: ['store'] },
      handle: (call) => sendStream(server, call),
    }),
  ];
}

async function sendStream(server: Server, call: Call<string, unknown, Start>): Promise<Response> {
  const { context, tenant, principal } = call;
  const { db, log, logger } = server.engine;
  const start = { ...call.query, ...resumeFrom(context.req.header('last-event-id')) };
  const { query = '*' } = start;
  // A bad query must be refused while a status can still say so.
  toSelectors(tenant.id, query, 0);
  const position = await log.position();
  const { storeId } = position;
  const isReset =
    start.store !== undefined && !(await canResume(db, tenant.id, position, start.store, start.afterSequence));
  const store = storeReference(position);
  const stream = server.openStream(tenant.id);
  const { signal } = stream;
  const lifetime = Math.min(Number(principal.expiresAt ?? Number.POSITIVE_INFINITY) - Date.now(), MAX_TIMER_MS);
  const expiry = setTimeout(() => stream.abort(), Math.max(lifetime, 0)).unref();
  signal.addEventListener('abort', () => clearTimeout(expiry));

  async function* messages(): AsyncGenerator<string> {
    let afterSequence = start.afterSequence ?? 0;
    if (isReset) {
      afterSequence = 0;
      yield `event: reset\nid: ${storeId}:0\ndata: ${JSON.stringify({ storeId })}\n\n`;
    }
    // This gives a reader a position to resume from before it has had any event.
    yield `retry: 1000\nid: ${afterSequence === 0 ? storeId : store}:${afterSequence}\n\n`;
    try {
      for await (const event of tenant.subscribe({ query, afterSequence, store, signal })) {
        // The store may have gained its first access rule since the stream was opened.
        if (await server.isBound(principal)) return;
        const { sequence, time, token } = event;
        const data = `${toWholeJson(event).slice(0, -1)},"token":"${token}"}`;
        yield `id: ${storeReference({ storeId, head: sequence, mark: time.getTime() })}:${sequence}\ndata: ${data}\n\n`;
      }
    } catch (err) {
      // The reader comes back with the old store's ID, and is told of the reset then.
      if (!hasCode(err, 'STORE_CHANGED')) logger.error({ err }, 'An event stream failed');
    }
  }

  const body = streamOf(messages(), {
    server,
    call,
    readAhead: SUBSCRIPTION_BYTES,
    heartbeat: ':\n\n',
    onEnd: () => stream.abort(),
  });
  return respond(body, EVENT_STREAM, { [HEADERS.store]: storeId, 'x-accel-buffering': 'no' });
}

function resumeFrom(lastEventId: string | undefined): Start {
  if (!lastEventId) return {};
  const [, store, sequence] = LAST_EVENT_ID.exec(lastEventId) ?? [];
  if (!sequence) throw invalidRequest('Last-Event-ID must be the id of a message of this stream, or a sequence.');
  return { store, afterSequence: Number(sequence) };
}
