import { z } from 'zod';
import { defineEvent } from '../../src/index.js';

const Counted = defineEvent('things.counted.v1', z.object({ count: z.int() }));

Counted({ count: 1 });
// @ts-expect-error: the schema decides the type of each field
Counted({ count: 'one' });
