import fc from 'fast-check';
import { expect, it } from 'vitest';
import { assign, unitOf } from '../../src/runner/leases/assign.js';

const OFFERS = [16, 16, 1, 16, 1].map((partitions, index) => ({ key: `${index}`, name: `m${index}`, partitions }));

it('gives each partition to one worker that offers it, evenly, whatever order the workers are listed in', () => {
  fc.assert(
    fc.property(fc.array(fc.subarray(OFFERS), { minLength: 1, maxLength: 20 }), (offered) => {
      const workers = offered.map((offers, index) => ({ id: `w${index}`, offers }));
      const units = workers.map(({ id }, index) => assign(index % 2 ? workers : workers.toReversed(), id));
      for (const offer of OFFERS) {
        const all = Array.from({ length: offer.partitions }, (_, partition) => unitOf(offer.key, partition));
        const shares = units.map((own) => all.filter((unit) => own.has(unit)));
        const able = shares.filter((_, index) => offered[index]!.includes(offer));
        expect(shares.flat().sort()).toEqual(able.length > 0 ? all.sort() : []);
        expect(able.flat()).toEqual(able.length > 0 ? expect.arrayContaining(all) : []);
        const sizes = able.map((share) => share.length);
        expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThanOrEqual(1);
      }
    }),
    { seed: 7 },
  );
});

it('spreads the read models of a single tenant', () => {
  const workers = ['a', 'b'].map((id) => ({ id, offers: OFFERS.slice(0, 2) }));
  const held = workers.map(({ id }) => [...assign(workers, id)].filter((unit) => unit.endsWith('/0')));
  expect(held).toEqual([['0/0'], ['1/0']]);
});
