import { z } from 'zod';
import { defineEvent, upcast } from '../../src/index.js';

const Counted = defineEvent('things.counted.v1', z.object({ count: z.int() }));

Counted({ count: 1 });
// @ts-expect-error: the schema decides the type of each field
Counted({ count: 'one' });

const listed = z.object({ counts: z.array(z.int()), unit: z.enum(['box', 'crate']), at: z.coerce.date<Date>() });
defineEvent('things.counted.v2', listed, {
  upcasts: [upcast(Counted, ({ count }) => ({ counts: [count], unit: 'box', at: new Date(0) }))],
});
defineEvent('things.counted.v2', listed, {
  // @ts-expect-error: an upcast gives what the newer schema takes
  upcasts: [upcast(Counted, ({ count }) => ({ counts: [count], unit: 'bag', at: new Date(0) }))],
});
