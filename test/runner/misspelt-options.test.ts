import { expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { defineEvent, defineProjector, evolve, open } from '../../src/index.js';

const Boarded = defineEvent('boarded.v1', z.object({ ferry: z.string() }));

it('refuses a config that would open another store, or run less than it lists', async () => {
  await expect(open({ databse: ':memory:' } as any)).rejects.toThrow('"databse" is not a setting');
  await expect(open({ database: ':memory:', rollups: [] } as any)).rejects.toThrow('List them under `tables`');
  await expect(open(':memory:' as any)).rejects.toThrow('must be an object');
});

it('refuses a definition with an option that it does not have', () => {
  const on = [evolve(Boarded, 'seen', { id: (e) => e.ferry, apply: () => '' })];
  expect(() => defineProjector('seen', { atomic: true, on } as any)).toThrow('unknown option "atomic"');
});

it('explains a transaction that saves over a document without reading it', async () => {
  const app = await open({ database: ':memory:' });
  onTestFinished(() => app.close());
  const save = () => app.tenant('t').transaction((tx) => tx.documents.save('note', 'n', ''), { attempts: 1 });
  await save();
  await expect(save()).rejects.toThrow('A `save` only creates, unless a `get`');
});
