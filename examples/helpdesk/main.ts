import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { type App, open } from 'diascope';
import { serve } from 'diascope/http';
import { build } from 'esbuild';
import { Hono } from 'hono';
import { accountOf, TENANT } from './accounts.js';
import { commands } from './commands.js';
import { escalation } from './deadlines.js';
import { notifications } from './mail.js';
import { sampleEvents } from './sample-events.js';
import { tables } from './tables.js';

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));

const app: App = await open({
  database: process.env.DIASCOPE_DB ?? here('helpdesk.db'),
  tables,
  timers: [escalation],
  effects: [notifications],
  http: {
    token: 'demo',
    authenticate: async (request) => {
      const actor = accountOf(request);
      return actor && { tenantId: TENANT, actor, rights: ['read'] };
    },
  },
});
const desk = app.tenant(TENANT);
if ((await desk.read({ limit: 1 })).events.length === 0) await desk.append(sampleEvents());
await app.catchUp();
await app.start();

const bundle = await build({ entryPoints: [here('web/main.tsx')], bundle: true, minify: true, write: false });
const routes = new Hono()
  .get('/', (context) => context.html(readFileSync(here('web/index.html'), 'utf8')))
  .get('/style.css', (context) =>
    context.body(readFileSync(here('web/style.css')), 200, { 'content-type': 'text/css' }),
  )
  .get('/main.js', (context) =>
    context.body(bundle.outputFiles[0]?.text ?? '', 200, { 'content-type': 'text/javascript' }),
  )
  .route('/tickets', commands(app));

// It listens on loopback, with the HTTP API and the console under /store.
const server = await serve(app, { routes, port: Number(process.env.PORT ?? 8085) }).catch((error: Error) => {
  console.error(`${error.message}. Taking a free port instead.`);
  return serve(app, { routes, port: 0 });
});

const stop = () => server.close().then(() => app.close());
process.once('SIGINT', stop).once('SIGTERM', stop);

console.log(`The helpdesk runs until Ctrl-C. Open these side by side:
  As an agent     ${server.url}/?as=agent-1
  As a customer   ${server.url}/?as=acme
  The console     ${server.url}/store (its token is "demo")`);
