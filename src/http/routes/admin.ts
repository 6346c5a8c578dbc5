import { browseRoutes } from '../admin/browse-routes.js';
import { controlRoutes } from '../admin/control-routes.js';
import { deadLetterRoutes } from '../admin/dead-letter-routes.js';
import type { Route } from '../route.js';
import type { Server } from '../server.js';

export function adminRoutes(server: Server): Route[] {
  return [controlRoutes, browseRoutes, deadLetterRoutes].flatMap((group) => group(server));
}
