import { browseRoutes } from '../admin/browse-routes.js';
import { controlRoutes } from '../admin/control-routes.js';
import { deadLetterRoutes } from '../admin/dead-letter-routes.js';
import { toOpenApi } from '../openapi.js';
import { type Route, route } from '../route.js';
import type { Server } from '../server.js';
import { consoleRoutes } from './console.js';
import { documentRoutes } from './documents.js';
import { eraseRoutes } from './erase.js';
import { eventStreamRoutes } from './event-stream.js';
import { healthRoutes } from './health.js';
import { metricsRoutes } from './metrics.js';
import { readEventRoutes } from './read-events.js';
import { tableRoutes } from './tables.js';
import { tenantRoutes } from './tenants.js';
import { viewRoutes } from './views.js';
import { waitRoutes } from './wait.js';
import { watchRoutes } from './watches.js';
import { writeRoutes } from './write.js';

const OPENAPI_PATH = '/v1/openapi.json';

/** Where two paths match one request, the earlier wins. */
const GROUPS: readonly ((server: Server) => Route[])[] = [
  readEventRoutes,
  eventStreamRoutes,
  writeRoutes,
  documentRoutes,
  tableRoutes,
  watchRoutes,
  waitRoutes,
  tenantRoutes,
  viewRoutes,
  eraseRoutes,
  healthRoutes,
  metricsRoutes,
  controlRoutes,
  browseRoutes,
  deadLetterRoutes,
  consoleRoutes,
];

export function allRoutes(server: Server): Route[] {
  const routes: Route[] = [
    ...GROUPS.flatMap((group) => group(server)),
    route({
      method: 'GET',
      path: OPENAPI_PATH,
      summary: 'This document',
      access: 'credential',
      async handle({ context, principal }) {
        // The tables' own schemas name their hidden columns.
        const shown = (await server.isBound(principal)) ? routes.map((each) => ({ ...each, instances: [] })) : routes;
        return toOpenApi(shown, context.req.path.slice(0, -OPENAPI_PATH.length) || '/');
      },
    }),
  ];
  return routes;
}
