// npm start: runs the taskboard example, after installing and building whatever is missing.
import './ready.js';
import { join } from 'node:path';
import { root } from './build.js';

const { createJiti } = await import('jiti');
process.chdir(join(root, 'examples/taskboard'));
await createJiti(import.meta.url).import(join(process.cwd(), 'main.ts'));
