import { open } from '../../dist/index.js';
import { hashing } from './workers.js';

const app = await open({ database: process.argv[2], tables: [hashing(Number(process.argv[3]))] });
process.once('message', () => app.start()).once('disconnect', () => app.close());
process.send('opened');
