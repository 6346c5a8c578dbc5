import { open } from '../../dist/index.js';
import { heavy } from './workers.js';

const app = await open({ database: process.argv[2], tables: [heavy] });
process.once('message', () => app.start()).once('disconnect', () => app.close());
process.send('opened');
