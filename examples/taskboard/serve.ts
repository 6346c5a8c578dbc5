import { open } from 'diascope';
import { serve } from 'diascope/http';
import config, { board } from './diascope.config.js';
import { sampleEvents } from './sample-events.js';

const app = await open({ ...config, database: process.env.DIASCOPE_DB ?? config.database });
// With no authentication every request is the tenant `default`, so that tenant gets a board too.
await app.tenant('default').append(sampleEvents.acme ?? []);
await app.catchUp();
await app.start();

const server = await serve(app, { port: Number(process.env.PORT ?? 8085) }).catch((error: Error) => {
  console.error(`\n${error.message}. Taking a free port instead.`);
  return serve(app, { port: 0 });
});
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => server.close().then(() => app.close()));

console.log(`
Listening on ${server.url} until Ctrl-C. Open that in a browser for the console, or try:
  curl ${server.url}/v1/tables/${board.name}
  curl ${server.url}/v1/events/stream`);
