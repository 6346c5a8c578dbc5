// A started server on the given port. It tells its parent the URL, and then its peak of memory whenever it is asked.
import { open } from '../../dist/index.js';
import { serve } from '../../dist/interfaces/http/index.js';
import { tables } from './live.js';

const [database, port] = process.argv.slice(2);
const app = await open({ database, tables });
await app.start();
process.on('message', () => process.send((process.resourceUsage().maxRSS * 1024) / 1e6));
process.on('disconnect', () => process.exit());
process.send((await serve(app, { port: Number(port) })).url);
