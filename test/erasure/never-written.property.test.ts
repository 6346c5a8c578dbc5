import fc from 'fast-check';
import { expect, it } from 'vitest';
import { shopEvent, toEvent } from '../rollups/shop-history.js';
import { eachDatabase } from '../support/databases.js';
import { openApp } from '../tables/taskboard.js';
import { everything, holdings, received } from './everything.js';

const history = fc.array(fc.tuple(shopEvent, fc.constantFrom('ann', 'bob')), {
  minLength: 4,
  maxLength: 14,
  size: 'max',
});

eachDatabase('an erasure', (database) => {
  it('leaves every kind of read model as if the events had never been written', async () => {
    const { config, sink } = everything();
    const app = await openApp(database, config);
    let [run, changed] = [0, 0];
    await fc.assert(
      fc.asyncProperty(history, fc.nat(4), async (steps, unapplied) => {
        const [erased, never] = [app.tenant(`erased${run}`), app.tenant(`never${run++}`)];
        const events = steps.map(([event, person], n) =>
          toEvent(event, { id: `e${n}`, occurredAt: new Date(n * 1000), identifiers: { person } }),
        );
        const kept = events.filter((_, n) => steps[n]![1] === 'bob');
        const applied = events.length - unapplied;
        if (applied > 0) await erased.append(events.slice(0, applied));
        if (kept.length > 0) await never.append(kept);
        await app.catchUp();
        const before = await holdings(app, erased.id);
        if (unapplied > 0) await erased.append(events.slice(applied));

        expect(await erased.erase({ identifiers: { person: 'ann' } })).toMatchObject({
          events: events.length - kept.length,
          complete: true,
        });
        const expected = await holdings(app, never.id);
        if (unapplied === 0) expect(await holdings(app, erased.id)).toEqual(expected);
        // Importing them again brings nothing back.
        await erased.append(events);
        await app.catchUp();
        expect(await holdings(app, erased.id)).toEqual(expected);
        const [got, wanted] = [received(sink.got, erased.id), received(sink.got, never.id)];
        expect(got).toEqual(wanted);
        if (JSON.stringify(before.stored) !== JSON.stringify(expected.stored)) changed++;
      }),
      { seed: 13, numRuns: 12 },
    );
    expect(changed).toBeGreaterThan(5);
    expect(await app.status()).toMatchObject({ erasures: [] });
    for (const name of ['shop.lines', 'shop.revenue']) expect(await app.verify(name)).toMatchObject({ differing: 0 });
  });
});
