// npm start: runs the taskboard example and then serves it, after installing and building whatever is missing.
import './ready.js';
import { join } from 'node:path';
import { root } from './build.js';

const { createJiti } = await import('jiti');
process.chdir(join(root, 'examples/taskboard'));
const jiti = createJiti(import.meta.url);
for (const file of ['main.ts', 'serve.ts']) await jiti.import(join(process.cwd(), file));
