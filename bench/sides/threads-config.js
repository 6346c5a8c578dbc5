// The module that worker threads load.
import { items } from './diascope.js';

export default { tables: [items] };
