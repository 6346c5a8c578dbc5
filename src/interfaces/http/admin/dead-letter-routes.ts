import { z } from 'zod';
import { DiascopeError } from '../../../common/errors.js';
import type { DeadLetterChoice } from '../../../runner/dead-letters/read-input.js';
import { optional, wholeNumberText } from '../read-input.js';
import type { Route } from '../route.js';
import type { Server } from '../server.js';
import { adminRoute } from './admin-route.js';

const Choice = z.strictObject({
  ids: optional(z.array(z.union([z.string(), z.int()]))),
  all: optional(z.literal(true)),
  tenantId: optional(z.string()),
});

export function deadLetterRoutes({ app: { deadLetters }, stopping }: Server): Route[] {
  return [
    adminRoute({
      method: 'GET',
      path: '/dead-letters',
      summary: 'A page of what is parked',
      query: z
        .strictObject({ name: z.string(), tenantId: z.string(), limit: wholeNumberText, cursor: z.string() })
        .partial(),
      handle: ({ query }) => deadLetters.list(query),
    }),
    adminRoute({
      method: 'GET',
      path: '/dead-letters/:name',
      summary: 'One dead letter, with what was parked',
      query: z.strictObject({ id: z.string() }),
      async handle({ params, query }) {
        const deadLetter = await deadLetters.show(params.name, query.id);
        if (deadLetter) return deadLetter;
        throw new DiascopeError('NOT_FOUND', 'There is no such dead letter. It may have been retried or discarded.');
      },
    }),
    adminRoute({
      method: 'POST',
      path: '/dead-letters/:name/retry',
      summary: "Tries dead letters again, with this server's code",
      body: Choice,
      handle: ({ params, body }) => deadLetters.retry(params.name, body as DeadLetterChoice, { signal: stopping }),
    }),
    adminRoute({
      method: 'POST',
      path: '/dead-letters/:name/discard',
      summary: 'Gives dead letters up for good',
      body: Choice,
      handle: ({ params, body }) => deadLetters.discard(params.name, body as DeadLetterChoice),
    }),
  ];
}
