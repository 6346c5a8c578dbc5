import { Hono } from 'hono';
import { DiascopeError } from '../../common/errors.js';
import { show } from '../../common/text.js';
import { checkHost } from './create-api.js';
import { toFailure } from './failure.js';
import type { Server } from './server.js';

/** An application's own routes, such as a Hono app. `env` is what Hono's adapter for Node.js gives. */
export interface OwnRoutes {
  fetch(request: Request, env: object): Response | Promise<Response>;
}

export interface OwnRoutesOptions {
  /** Answers every request that is not for the API. It authenticates its callers itself. */
  readonly routes?: OwnRoutes | undefined;
  /** Where the API and the console are when there are `routes`. The default is `/store`. */
  readonly apiPath?: string | undefined;
}

/** The API under its path, beside the application's routes. Without those it is the API as it is. */
export function withOwnRoutes(api: Hono, server: Server, options: OwnRoutesOptions & { checksHost: boolean }): Hono {
  const { routes, apiPath = '/store', checksHost } = options;
  if (routes === undefined && options.apiPath === undefined) return api;
  if (typeof routes?.fetch !== 'function')
    throw new DiascopeError('INVALID_CONFIG', 'routes must have a method fetch(request), and apiPath needs routes.');
  if (typeof apiPath !== 'string' || !/^(\/[\w-]+)+$/.test(apiPath))
    throw new DiascopeError('INVALID_CONFIG', `apiPath must be a path such as "/store", but is ${show(apiPath)}.`);
  return new Hono().route(apiPath, api).notFound(async ({ req, env }) => {
    try {
      if (checksHost) checkHost(req.raw, server.settings);
      // The adapter's request only stands in for the class, and `new Request(request)` in a middleware would refuse it.
      const { url, method, headers, body, signal } = req.raw;
      return await routes.fetch(new Request(url, { method, headers, body, signal, duplex: 'half' }), env as object);
    } catch (error) {
      return toFailure(error, req, server.engine.logger);
    }
  });
}
