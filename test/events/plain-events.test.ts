import { expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { defineEvent, open } from '../../src/index.js';

const Boarded = defineEvent('boarded.v1', z.object({ line: z.string(), passenger: z.string() }), {
  tenantFrom: 'line',
  identifiers: ({ passenger }) => ({ passenger }),
});
const plain = (line: string) => ({ type: Boarded.type, payload: JSON.stringify({ line, passenger: 'p1' }) });

async function openNorth() {
  const app = await open({ database: ':memory:', events: [Boarded] });
  onTestFinished(() => app.close());
  return app.tenant('north');
}

it('finds a plain event of a defined type by its derived tags, and so erases it', async () => {
  const north = await openNorth();
  await north.append([{ ...plain('north'), id: 'e1' }]);
  const again = await north.append([Boarded({ line: 'north', passenger: 'p1' }, { id: 'e1' })]);
  expect(again.events).toMatchObject([{ duplicate: true }]);
  expect(await north.erase({ identifiers: { passenger: 'p1' } })).toMatchObject({ events: 1 });
});

it("keeps a plain event out of another tenant's log", async () => {
  const north = await openNorth();
  await expect(north.append([plain('south')])).rejects.toMatchObject({ code: 'TENANT_MISMATCH' });
});
