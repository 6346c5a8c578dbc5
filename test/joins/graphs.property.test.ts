import { expect, it } from 'vitest';
import type { App } from '../../src/index.js';
import { eachDatabase } from '../support/databases.js';
import { openApp } from '../tables/taskboard.js';
import { computeAfresh, type Fact, pick, randomFact, randomGraph, seeded, toEvent } from './random-graph.js';

const TENANTS = ['acme', 'globex'];
const FIRST_SEED = Number(process.env.DIASCOPE_TEST_SEED ?? 1);

eachDatabase('a random graph of joins and rollups', (database) => {
  const seeds = (count: number) => Array.from({ length: count }, (_, index) => FIRST_SEED + index);

  async function setUp(seed: number, { tenants = TENANTS, batchSizes = [3, 10, 999] } = {}) {
    const random = seeded(seed);
    const nodes = randomGraph(random);
    const target = await database.create();
    const open = (count: number) =>
      openApp(target, {
        tables: nodes.slice(0, count).map(({ table }) => table),
        batchSize: pick(random, batchSizes),
      });
    const facts = new Map(tenants.map((tenant): [string, Fact[]] => [tenant, []]));
    let serial = 0;
    async function write(app: App) {
      const appends = tenants.map((tenant) => {
        const added = Array.from({ length: 1 + random(12) }, () => randomFact(random, nodes, ++serial));
        facts.get(tenant)!.push(...added);
        return app.tenant(tenant).append(added.map(toEvent));
      });
      await Promise.all(appends);
    }
    async function check(app: App, step: string) {
      await app.catchUp();
      const failed = new Map<string, number>();
      for (const tenant of tenants) {
        for (const [{ name, table }, expected] of computeAfresh(nodes, facts.get(tenant)!)) {
          const { rows } = await app.tenant(tenant).table(table).query();
          expect(rows, `${name} of ${tenant} after ${step}`).toEqual(expected.rows);
          failed.set(name, (failed.get(name) ?? 0) + expected.failed);
        }
      }
      const { readModels } = await app.status();
      for (const { name, lag, deadLetters } of readModels)
        expect({ name, lag, deadLetters }, `after ${step}`).toEqual({ name, lag: 0, deadLetters: failed.get(name) });
      return readModels.map(({ generation }) => generation);
    }
    return { random, nodes, open, facts, write, check };
  }

  it.each(seeds(database.kind === 'sqlite' ? 8 : 3))('equals a fresh computation (seed %i)', async (seed) => {
    const { random, nodes, open, facts, write, check } = await setUp(seed);
    const partial = await open(3 + random(4));
    await write(partial);
    await partial.catchUp();
    const app = await open(nodes.length);
    // An unasked rebuild would hide a wrong difference, so the steps that need none must leave the generations alone.
    const steps: Record<string, () => Promise<unknown>> = {
      'a write': () => write(app),
      'a pause': async () => {
        const { name } = pick(random, nodes);
        await app.pause(name);
        for (let round = 0; round < 2; round++) await write(app).then(() => app.catchUp());
        await app.resume(name);
      },
      'a worker that lacks definitions': async () => {
        for (let round = 0; round < 2; round++) await write(app).then(() => partial.catchUp());
      },
      'an erasure': async () => {
        const [tenant, person] = [pick(random, TENANTS), `p${random(6)}`];
        await app.tenant(tenant).erase({ identifiers: { person } });
        const kept = facts.get(tenant)!.filter((fact) => fact.person !== person);
        facts.set(tenant, kept);
      },
      "a tenant's repair": () => app.rebuild(pick(random, nodes).name, { tenantId: 'acme', acceptLoss: true }),
      'a rebuild': () => app.rebuild(pick(random, nodes).name, { acceptLoss: true }),
      'a rebuild that lacks definitions': () => partial.rebuild(nodes[random(3)]!.name, { acceptLoss: true }),
    };
    let generations = await check(app, 'the start');
    for (const left = [...Object.keys(steps), 'a write', 'a write']; left.length > 0; ) {
      const step = left.splice(random(left.length), 1)[0]!;
      await write(app);
      await steps[step]!();
      const now = await check(app, step);
      if (!step.startsWith('a rebuild')) expect(now, `the generations after ${step}`).toEqual(generations);
      generations = now;
    }
  });

  // Only batches of hundreds of rows are related in memory, with counts to show what else the tables hold.
  it.each(seeds(database.kind === 'sqlite' ? 5 : 2))('equals it after large batches (seed %i)', async (seed) => {
    const tenants = Array.from({ length: 120 }, (_, index) => `tenant${index}`);
    const { nodes, open, write, check } = await setUp(seed, { tenants, batchSizes: [10_000] });
    const app = await open(nodes.length);
    await write(app);
    await check(app, 'the first batch');
    for (let round = 0; round < 2; round++) await write(app).then(() => app.catchUp());
    await check(app, 'later batches');
  });

  it.each(seeds(2))('equals it after two workers have raced with writes and rebuilds (seed %i)', async (seed) => {
    const { random, nodes, open, write, check } = await setUp(seed);
    const [app, other] = [await open(nodes.length), await open(4)];
    await write(app);
    await Promise.all([app.start(), other.start()]);
    const rebuilt = [nodes[random(3)]!, nodes[3 + random(5)]!];
    const writing = (async () => {
      for (let round = 0; round < 15; round++) await app.catchUp().then(() => write(app));
    })();
    for (const { name } of rebuilt) await app.rebuild(name, { acceptLoss: true });
    await writing;
    await other.close();
    await check(app, 'the race');
  });
});
