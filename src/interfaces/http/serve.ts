import { lookup } from 'node:dns/promises';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import type { Hono } from 'hono';
import { type App, engineOf } from '../../app.js';
import { DiascopeError, messageOf } from '../../common/errors.js';
import type { HttpConfig } from '../../config/http-config.js';
import { authenticator, OPERATOR } from './authenticate.js';
import { createApi } from './create-api.js';
import { closerOf, listen, listenOnSocket, urlOf } from './listener.js';
import { type OwnRoutesOptions, withOwnRoutes } from './own-routes.js';
import { answerWith } from './respond.js';
import { healthRoutes } from './routes/health.js';
import { allRoutes } from './routes/index.js';
import { metricsRoutes } from './routes/metrics.js';
import { Server } from './server.js';
import { toSettings } from './settings.js';

/** Above the 60 s of common proxies, so that they close an idle connection first and never write to a closed one. */
const KEEP_ALIVE_MS = 95_000;

export interface ServeOptions extends HttpConfig, OwnRoutesOptions {
  /** The default is 127.0.0.1. Any address beyond loopback needs authentication. */
  readonly host?: string | undefined;
  /** The default is 8085, and 0 takes a free one. */
  readonly port?: number | undefined;
  /** The path of a unix socket, to listen on instead. Only its owner can connect. */
  readonly socket?: string | undefined;
}

export interface RunningServer extends AsyncDisposable {
  /** `http://127.0.0.1:8085`, or `unix:` and the socket's path. */
  readonly url: string;
  /** Lets the running write finish, refuses the waiting ones, and closes every connection. The app stays open. */
  close(): Promise<void>;
}

/**
 * Serves the HTTP API. `options` go on top of the config's `http`. Call `app.start()` too, for the background work.
 *
 * @example
 * const server = await serve(app, { port: 8085 });
 * const withMine = await serve(app, { port: 3000, routes: new Hono().get('/', (c) => c.text('Hello')) });
 */
export function serve(app: App, options: ServeOptions = {}): Promise<RunningServer> {
  return serveRoutes(app, options, allRoutes);
}

/** For a worker: its metrics, health and status, and no way to the data. */
export function serveMetrics(app: App, options: ServeOptions): Promise<RunningServer> {
  return serveRoutes(app, options, (server) => [...healthRoutes(server), ...metricsRoutes(server)]);
}

async function serveRoutes(app: App, options: ServeOptions, routesOf: typeof allRoutes): Promise<RunningServer> {
  const { host = '127.0.0.1', port = 8085, socket, routes, apiPath, ...config } = options;
  const server = new Server(app, toSettings(engineOf(app).config.http, config));
  const authenticate = authenticator(server.settings, server.engine.logger);
  const place = socket ?? `${host} port ${port}`;
  const cannotListen = (cause: unknown): never => {
    throw new DiascopeError('CANNOT_LISTEN', `Cannot listen on ${place}: ${messageOf(cause)}`, { cause });
  };

  // The address is judged, and then bound, in place of the name, which might resolve to anything.
  const address = socket === undefined ? (await lookup(host).catch(cannotListen)).address : undefined;
  const onLoopback = /^(127\.|::1$|::ffff:127\.)/.test(address ?? '');
  if (!authenticate && !onLoopback && socket === undefined) {
    throw new DiascopeError(
      'AUTHENTICATION_REQUIRED',
      `Other machines could reach ${JSON.stringify(host)}. Set a token (--token, or http.token), http.jwt or http.authenticate.`,
    );
  }

  const api = createApi(server, { authenticate: authenticate ?? (() => OPERATOR), checksHost: onLoopback }, routesOf);
  const site = withOwnRoutes(api, server, { routes, apiPath, checksHost: onLoopback });
  const listener = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, requestListenerOf(site));
  const closeConnections = closerOf(listener);
  const listening = socket === undefined ? listen(listener, { host: address, port }) : listenOnSocket(listener, socket);
  await listening.catch(cannotListen);

  let closing: Promise<void> | undefined;
  const close = (): Promise<void> => {
    closing ??= server.shutDown().then(closeConnections);
    return closing;
  };
  return { url: urlOf(listener.address() as AddressInfo | string), close, [Symbol.asyncDispose]: close };
}

/**
 * The adapter sends its own `Response` without a stream in between, but offers that class only by replacing the globals.
 * Those are the host's, so they are put back at once.
 */
function requestListenerOf(api: Hono): RequestListener {
  const { Request, Response } = globalThis;
  const listener = getRequestListener(api.fetch, { hostname: 'localhost' });
  answerWith(globalThis.Response);
  Object.defineProperties(globalThis, { Request: { value: Request }, Response: { value: Response } });
  return listener;
}
