import { once } from 'node:events';
import type { Server } from 'node:http';
import { serve } from '@hono/node-server';
import { build } from 'esbuild';
import { Hono } from 'hono';
import { renderToString } from 'react-dom/server';
import { expect, it, onTestFinished } from 'vitest';
import { open } from '../../src/index.js';
import { httpApi, serve as serveApi } from '../../src/interfaces/http/index.js';
import { startWire } from '../chaos/wire.js';
import { executablePath, openConsole, press, sees } from '../console/browser.js';
import { eachDatabase, onPostgres } from '../support/databases.js';
import { freePort } from '../support/free-port.js';
import { card, openCards, tables } from './cards.js';
import { page } from './page.js';

const ENTRY = `import { hydrateRoot } from 'react-dom/client';
  import { page, renders } from './page.js';
  globalThis.renders = renders;
  hydrateRoot(document.querySelector('div'), page);`;

/** An application that renders the page on the server, and mounts the API. Gives what stops it. */
async function startSite(database: string, port: number, script: string) {
  const app = await open({ database, tables });
  const site = new Hono()
    .get('/', (context) => context.html(`<div>${renderToString(page)}</div><script src="/page.js"></script>`))
    .get('/page.js', (context) => context.text(script, 200, { 'content-type': 'text/javascript' }))
    .route('/api', httpApi(app, { token: 'the token' }));
  const server = serve({ fetch: site.fetch, hostname: '127.0.0.1', port, overrideGlobalObjects: false }) as Server;
  await once(server, 'listening');
  await app.start();
  const stop = async () => {
    server.close().closeAllConnections();
    await app.close();
  };
  onTestFinished(stop);
  return { app, stop };
}

it('renders on a server without connecting', () => {
  expect(renderToString(page)).toContain('loading l1: [], due never');
});

eachDatabase('a page in React', (database) => {
  it.skipIf(!executablePath)(
    "shows another tab's change, also after the server has restarted or the tab was hidden",
    async () => {
      const bundle = await build({
        stdin: { contents: ENTRY, resolveDir: import.meta.dirname },
        bundle: true,
        write: false,
      });
      const [location, port, script] = [await database.create(), await freePort(), bundle.outputFiles[0]!.text];
      const first = await startSite(location, port, script);
      const [one, two] = [await openConsole(`http://127.0.0.1:${port}`), await openConsole(`http://127.0.0.1:${port}`)];
      await Promise.all([sees(one, 'live l1: [], due never'), sees(two, 'live l1: [], due never')]);
      await press(one, 'Add');
      await sees(two, 'live l1: [c0], due 1970');

      await first.stop();
      await sees(two, 'reconnecting l1: [c0], due 1970');
      const second = await startSite(location, port, script);
      await sees(two, 'live l1: [c0]');
      await press(two, 'Add');
      await sees(one, 'live l1: [c0,c1]');

      // A headless page is never hidden, so the test says that it is.
      const setHidden = (value: boolean) =>
        two.evaluate(`Object.defineProperty(document, 'hidden', { value: ${value}, configurable: true });
          document.dispatchEvent(new Event('visibilitychange'));`);
      const closed = two.waitForEvent('requestfailed', (request) => request.url().endsWith('/v1/watches'));
      await setHidden(true);
      await closed;
      await press(one, 'Add');
      await sees(one, 'live l1: [c0,c1,c2]');
      await sees(two, 'reconnecting l1: [c0,c1]');
      await setHidden(false);
      await sees(two, 'live l1: [c0,c1,c2]');

      await second.app.tenant('default').append([card('other', { listId: 'l2' })]);
      await press(one, 'Next');
      await sees(one, 'live l2: [other]');
      const mixed = 'renders.filter(({ listId, rows }) => rows.some((row) => row.listId !== listId))';
      expect(await one.evaluate(mixed)).toEqual([]);
      const kept = "[...new Set(renders.filter(({ listId }) => listId === 'l2').map(({ kept }) => kept))]";
      await expect.poll(() => one.evaluate(kept)).toEqual(['loading l2: c0,c1,c2', 'live l2: other']);
    },
    120_000,
  );
});

onPostgres("a browser's EventSource", (database) => {
  it.skipIf(!executablePath)(
    'that connects during an outage gets the events once the database is back',
    async () => {
      const wire = await startWire(await database.create());
      onTestFinished(wire.stop);
      const { app, write } = await openCards(wire.url);
      await write(card('a'));
      const authenticate = () => ({
        tenantId: 'acme',
        actor: { id: 'ann', type: 'user' },
        rights: ['read', 'read:all'] as any,
      });
      const server = await serveApi(app, { port: 0, authenticate });
      onTestFinished(() => server.close());
      const tab = await openConsole(`${server.url}/nothing`);
      wire.stop();
      await tab.evaluate(`globalThis.heard = [];
        const source = new EventSource('/v1/events/stream');
        source.onerror = source.onmessage = ({ type }) => heard.push(type);`);
      const heard = () => expect.poll(() => tab.evaluate('heard'), { timeout: 20_000 });
      await heard().toEqual(['error']);
      await wire.start();
      await heard().toContain('message');
    },
    120_000,
  );
});
