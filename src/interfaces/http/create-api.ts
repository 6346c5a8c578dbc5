// Each request passes these in order, and the first refusal is its answer:
//
//   Host ─▶ Origin ─▶ credential ─▶ path and method ─▶ right ─▶ query string and body ─▶ handler

import { type Context, Hono } from 'hono';
import { cors } from 'hono/cors';
import { checkActor } from '../../actor-tenant.js';
import { DiascopeError } from '../../common/errors.js';
import { show } from '../../common/text.js';
import type { Authenticate, Principal } from '../../config/http-config.js';
import { HEADERS } from '../client/headers.js';
import { requireAccess } from './authenticate.js';
import { toFailure } from './failure.js';
import { parseBody, parseInput, readText } from './read-input.js';
import { EVENT_STREAM, hasLeft, json, nodeResponse, respond, TEXT_TYPE, whileConnected } from './respond.js';
import type { Route } from './route.js';
import { allRoutes } from './routes/index.js';
import type { Server } from './server.js';
import type { Settings } from './settings.js';

interface Gate {
  readonly authenticate: Authenticate;
  readonly checksHost: boolean;
}

const NOBODY: Principal = { tenantId: 'nobody', actor: { id: 'nobody', type: 'anonymous' }, rights: [] };
/** For a caller who has left, as proxies log it. */
const CLIENT_CLOSED = 499;

export function createApi(server: Server, { authenticate, checksHost }: Gate, routesOf = allRoutes): Hono {
  const { app, engine, settings } = server;

  const identify: Authenticate = settings.authenticate
    ? (request) => engine.timeLimit.run('authenticate', () => authenticate(request))
    : authenticate;

  async function answer(context: Context, methods: ReadonlyMap<string, Route>): Promise<Response> {
    const request = context.req.raw;
    const route = methods.get(request.method);
    let response: Response;
    let release: (() => void) | undefined;

    async function readBody({ body: schema, keepsDigits }: Route, tenant: string): Promise<unknown> {
      const { maxRequestBodySize: limit, stallTimeoutMs } = settings.limits;
      const reserve = async (bytes: number): Promise<void> => {
        release = await server.bodies.reserve(tenant, bytes);
        whileConnected(context).throwIfAborted();
        // A sender that stalls must not keep the room.
        nodeResponse(context)?.setTimeout(stallTimeoutMs);
      };
      const text = await readText(request, { limit, reserve });
      if (release) nodeResponse(context)?.setTimeout(0);
      return schema ? parseInput(schema, parseBody(text, keepsDigits)) : text;
    }

    try {
      if (checksHost) checkHost(request, settings);
      checkOrigin(request, settings);
      const principal = route?.access === 'public' ? NOBODY : await identify(request);
      requireAccess(principal, route?.access ?? 'credential');
      if (!route) return unrouted([...methods.keys()]);
      const isBound = route.access === 'read' && (await server.isBound(principal));
      if (isBound && !route.servesActors)
        throw new DiascopeError('FORBIDDEN', 'This store has access rules, so this route needs the read:all right.');
      const result = await route.handle({
        context,
        principal,
        actor: isBound ? checkActor(principal.actor) : undefined,
        tenant: app.tenant(principal.tenantId),
        params: context.req.param(),
        query: route.query && parseInput(route.query, context.req.query()),
        body: (route.body ?? route.bodyTypes) && (await readBody(route, principal.tenantId)),
      });
      response = result instanceof Response ? result : json(result);
      if (route.access === 'read' || route.method === 'GET') server.holdAnswer(context, principal.tenantId, response);
    } catch (error) {
      response = hasLeft(context)
        ? new Response(null, { status: CLIENT_CLOSED })
        : toFailure(error, route ?? context.req, engine.logger);
    } finally {
      release?.();
    }
    if (route) server.count(route, response.status);
    const isEventSource = route?.response?.type === EVENT_STREAM && request.headers.get('accept') === EVENT_STREAM;
    return isEventSource && response.status === 503 ? comeBackLater() : response;
  }

  const paths = new Map<string, Map<string, Route>>();
  for (const route of routesOf(server)) {
    const methods = (paths.get(route.path) ?? new Map<string, Route>()).set(route.method, route);
    paths.set(route.path, route.method === 'GET' ? methods.set('HEAD', route) : methods);
  }

  // Nothing is registered for `*`, so an application that mounts this keeps its own paths to itself.
  const api = new Hono();
  for (const [path, methods] of paths) {
    if (settings.allowedOrigins.length > 0) {
      const exposeHeaders = Object.values(HEADERS);
      const allowMethods = [...methods.keys()];
      api.use(
        path,
        cors({ origin: settings.allowedOrigins, credentials: true, maxAge: 600, allowMethods, exposeHeaders }),
      );
    }
    api.all(path, (context) => answer(context, methods));
  }
  return api.notFound((context) => answer(context, new Map()));
}

/** An `EventSource` gives up for good at any status but 200, and connects again when a stream ends. */
function comeBackLater(): Response {
  return respond(`retry: ${1000 + Math.floor(2000 * Math.random())}\n\n`, EVENT_STREAM);
}

function unrouted(allowed: readonly string[]): Response {
  return allowed.length === 0
    ? respond('Not Found\n', TEXT_TYPE, undefined, 404)
    : respond('Method Not Allowed\n', TEXT_TYPE, { allow: allowed.join(', ') }, 405);
}

const LOOPBACK = /^(localhost|[\w.-]+\.localhost|127(\.\d{1,3}){3}|\[::1\])$/;

/** Stops DNS rebinding: a page whose own name has come to resolve to loopback still sends that name. */
export function checkHost(request: Request, { allowedHosts }: Settings): void {
  const name = hostOf(request).replace(/:\d+$/, '');
  if (LOOPBACK.test(name) || allowedHosts.includes(name)) return;
  throw new DiascopeError('FORBIDDEN', `The host ${show(name)} is not this server's. Add it to http.allowedHosts.`);
}

/** Stops another site's page from spending the visitor's cookies, or their place on loopback. */
function checkOrigin(request: Request, { allowedOrigins }: Settings): void {
  const origin = request.headers.get('origin');
  if (origin === null || allowedOrigins.includes(origin)) return;
  // The scheme is left out, because a proxy in front may end TLS.
  const host = origin.replace(/^https?:\/\//, '');
  // Next.js puts the address that it listens on into a request's URL, so there only the header names the site.
  if (host === hostOf(request) || host === request.headers.get('host')) return;
  throw new DiascopeError('FORBIDDEN', `The origin ${show(origin)} is not allowed. Add it to http.allowedOrigins.`);
}

function hostOf({ url }: Request): string {
  const start = url.indexOf('//') + 2;
  return url.slice(start, url.indexOf('/', start));
}
