import { z } from 'zod';
import { DiascopeError, messageOf } from '../../errors.js';
import { VERSION } from '../../version.js';
import { type Route, route } from '../route.js';
import type { Server } from '../server.js';

export function healthRoutes({ engine }: Server): Route[] {
  return [
    route({
      method: 'GET',
      path: '/health',
      summary: 'Whether the server can read its database',
      access: 'credential',
      response: { schema: z.object({ status: z.literal('ok'), version: z.string() }) },
      async handle() {
        await engine.log.position().catch((cause: unknown) => {
          throw new DiascopeError('DATABASE_UNAVAILABLE', messageOf(cause), { cause });
        });
        return { status: 'ok', version: VERSION };
      },
    }),
  ];
}
