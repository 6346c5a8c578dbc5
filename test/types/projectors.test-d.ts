import { defineDocument, defineEvent, defineProjector, evolve, open } from 'diascope';
import { z } from 'zod';

const Docked = defineEvent('docked', z.object({ berth: z.string() }));
const Berth = defineDocument('berth', z.object({ visits: z.int() }));

defineProjector('eventual', {
  on: [
    evolve(Docked, Berth, { id: (e) => e.berth, apply: (_, __, at) => ({ visits: at.sequence + at.time.getTime() }) }),
    // @ts-expect-error a field that the event lacks
    evolve(Docked, Berth, { id: (e) => e.vessel, apply: () => null }),
    // @ts-expect-error data that the document does not take
    evolve(Docked, Berth, { id: (e) => e.berth, apply: () => ({ visits: 'one' }) }),
    // @ts-expect-error a type without a schema holds text
    evolve(Docked, 'note', { id: (e) => e.berth, apply: () => 1 }),
  ],
});

defineProjector('atomic', {
  mode: 'atomic',
  on: [
    evolve(Docked, Berth, { id: (_, at) => at.id, apply: (berth) => ({ visits: (berth?.visits ?? 0) + 1 }) }),
    // @ts-expect-error an event has no sequence before it is written
    evolve(Docked, Berth, { id: (e) => e.berth, apply: (_, __, at) => ({ visits: at.sequence }) }),
    // @ts-expect-error nor a time
    evolve(Docked, Berth, { id: (_, at) => String(at.time), apply: () => null }),
  ],
});

const acme = (await open()).tenant('acme');
(await acme.documents.get(Berth, 'n4'))?.data.visits satisfies number | undefined;
const { value } = await acme.transaction(async (tx) => {
  // @ts-expect-error data that the document does not take
  tx.documents.save(Berth, 'n4', { visits: 'one' });
  return (await tx.documents.get('note', 'n4')) ?? '';
});
value satisfies string;
