import { z } from 'zod';
import { checkLimit } from '../../../common/check-options.js';
import { LIMITS } from '../../../log/limits.js';
import { wholeNumberText } from '../read-input.js';
import { type Route, route } from '../route.js';
import type { Server } from '../server.js';

export function tenantRoutes({ app }: Server): Route[] {
  return [
    route({
      method: 'GET',
      path: '/v1/tenants',
      summary: `Up to ${LIMITS.tenantsPerPage} tenants from \`start\` on. \`next\` is the \`start\` of the following page`,
      access: 'operator',
      query: z.strictObject({ start: z.string().optional(), limit: wholeNumberText.optional() }),
      response: { schema: z.object({ tenants: z.array(z.string()), next: z.string().optional() }) },
      async handle({ query: { start, limit = LIMITS.tenantsPerPage } }) {
        const tenants = await app.tenants({ start, limit: checkLimit(limit, LIMITS.tenantsPerPage) + 1 });
        return { tenants: tenants.slice(0, limit), next: tenants[limit] };
      },
    }),
  ];
}
