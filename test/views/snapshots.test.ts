import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import {
  defineEvent,
  defineView,
  MemoryProjectionEventSource,
  ProjectionCursorUnavailableError,
  reduce,
} from '../../src/index.js';
import { FIRST_PER_KIND } from '../../src/runner/fingerprint/sampler.js';
import { Added, about, add, memoryHost, scope, total, totalView } from './fixtures.js';

function tamper(store: any, change: (snapshot: any) => unknown) {
  const load = store.load.bind(store);
  store.load = async (key) => {
    store.load = load;
    const { snapshot, revision } = await load(key);
    return { snapshot: change(snapshot), revision };
  };
}

describe('a snapshot', () => {
  it.each<[string, (snapshot: any) => unknown]>([
    ['another state', (snapshot) => ({ ...snapshot, data: '{"total":99,"last":1}' })],
    ['half a state', (snapshot) => ({ ...snapshot, data: '{"tot' })],
    ['another cursor', (snapshot) => ({ ...snapshot, cursor: 0 })],
    ['no cursor', ({ cursor, ...rest }) => rest],
    ['no subject marks', ({ subjectSequences, ...rest }) => rest],
    ['nothing but text', () => 'junk'],
  ])('with %s is rebuilt cold, and replaced', async (_, change) => {
    const { read, append, store } = memoryHost();
    append(add(1));
    await read();
    tamper(store, change);
    expect(await read()).toMatchObject({ state: { total: 1 }, source: 'cold' });
    expect((await read()).source).toBe('incremental');
  });

  it.each(['current', 'bounded-stale', 'offline'])('of another key is an error in a %s read', async (consistency) => {
    const { read, store } = memoryHost(totalView({ maximumAgeSeconds: 60 }));
    await read();
    tamper(store, (snapshot) => ({ ...snapshot, key: { ...snapshot.key, tenantId: 'other' } }));
    await expect(read({ consistency })).rejects.toMatchObject({ code: 'PROJECTION_SNAPSHOT_SCOPE_MISMATCH' });
  });

  it.each([
    ['current', true],
    ['current', false],
    ['bounded-stale', true],
  ])('of another store is rebuilt cold (%s, source picks: %s)', async (consistency, picks) => {
    const first = memoryHost();
    first.append(add(1), add(2));
    await first.read();
    const source = Object.assign(new MemoryProjectionEventSource(), !picks && { pick: undefined });
    const { read, append } = memoryHost(total, { store: first.store, source });
    append(add(10), add(20), add(30));
    expect(await read({ consistency, maximumAgeSeconds: 60 })).toMatchObject({ state: { total: 60 }, source: 'cold' });
  });

  it('is rebuilt cold when the source cannot go on from its cursor', async () => {
    const { read, append, source } = memoryHost();
    append(add(1));
    await read();
    const pages = source.read.bind(source);
    source.read = (request) => {
      if (request.after > 0) throw new ProjectionCursorUnavailableError();
      return pages(request);
    };
    expect(await read()).toMatchObject({ state: { total: 1 }, source: 'cold' });
  });

  it('is upgraded once from a compatible version, and rebuilt from any other', async () => {
    const { read, append, source, store } = memoryHost();
    append(add(1), add(2));
    await read();
    const upgrades: number[] = [];
    const inCents = (snapshotVersion: number) =>
      defineView('sums/total', {
        version: '1',
        snapshotVersion,
        compatibleSnapshotVersions: [1],
        upgradeSnapshot: (data: any, from) => ({ cents: upgrades.push(from) && data.total * 100 }),
        initial: () => ({ cents: 0 }),
        on: [reduce(Added, ({ cents }, { amount }) => ({ cents: cents + amount * 100 }))],
      });
    const next = (version: number) => memoryHost(inCents(version), { source, store });
    expect((await next(2).read({ consistency: 'offline' })).state).toEqual({ cents: 300 });
    append(add(4));
    expect(await next(2).read()).toMatchObject({ state: { cents: 700 }, source: 'incremental', eventsApplied: 1 });
    expect(await next(2).read()).toMatchObject({ state: { cents: 700 }, source: 'incremental' });
    expect(await next(3).read()).toMatchObject({ state: { cents: 700 }, source: 'cold' });
    expect(upgrades).toEqual([1, 1]);
  });

  it('is pruned once nobody has read it for long enough', async () => {
    const { host, read, clock } = memoryHost();
    const other = { scope: { tenantId: 'other' } };
    await Promise.all([read(), read(other)]);
    clock.now += 100_000;
    await read();
    expect(await host.pruneSnapshots({ unusedForSeconds: 50 })).toBe(1);
    expect([(await read()).source, (await read(other)).source]).toEqual(['incremental', 'cold']);
  });
});

describe('a change of code under the same version', () => {
  async function afterChange(before: any, after: any, steps: any[][], query = {}) {
    const { read, append, source, store } = memoryHost(before);
    for (const events of steps) {
      append(...events);
      await read(query);
    }
    return memoryHost(after, { source, store }).read(query);
  }

  it.each(['current', 'bounded-stale'])('is found by a %s read, which replays cold', async (consistency) => {
    const query = { consistency, maximumAgeSeconds: 60 };
    expect(await afterChange(total, totalView({}, 2), [[add(1), add(2)]], query)).toMatchObject({
      state: { total: 6 },
      source: 'cold',
    });
  });

  it('is not seen in the same code, defined anew', async () => {
    const steps = Array.from({ length: 9 }, (_, n) => [add(n)]);
    expect(await afterChange(total, totalView(), steps)).toMatchObject({ source: 'incremental', eventsApplied: 0 });
  });

  it('is found in the initial state and in the list of events', async () => {
    const Reset = defineEvent('sums.reset.v1', z.object({}));
    const steps = [[add(1), Reset({})]];
    const seeded = totalView({ initial: () => ({ total: 10, last: 0 }) });
    const resetting = totalView({ on: [...total.reducers.values(), reduce(Reset, () => ({ total: 0 }))] });
    expect((await afterChange(total, seeded, steps)).state.total).toBe(11);
    expect((await afterChange(total, resetting, steps)).state.total).toBe(0);
  });

  it.each([
    [[600], 500],
    [[300, 200, 100], 550],
    [[5000], 1500],
    [[1900, 600], 1950],
  ])('is found in a branch that needs a long history (appends of %j, branch at %i)', async (appends, limit) => {
    const capped = (step: number) =>
      totalView({ on: [reduce(Added, (state: any) => ({ total: state.total + (state.total < limit ? 1 : step) }))] });
    const { source, store, append } = memoryHost();
    const hosts = [1, 2].map(() => memoryHost(capped(1), { source, store }));
    for (const [index, count] of appends.entries()) {
      append(...Array.from({ length: count }, () => add(1)));
      expect((await hosts[index % 2].read()).source).toBe(index === 0 ? 'cold' : 'incremental');
    }
    expect((await memoryHost(capped(1), { source, store }).read()).source).toBe('incremental');
    expect(await memoryHost(capped(0), { source, store }).read()).toMatchObject({ state: { total: limit } });
  });

  it('is found by a running host when another release has replaced its snapshot of the same events', async () => {
    const capped = (step: number) =>
      totalView({ on: [reduce(Added, (state: any) => ({ total: state.total + (state.total < 500 ? 1 : step) }))] });
    const { read, append, source, store } = memoryHost(capped(1));
    append(...Array.from({ length: 600 }, () => add(1)));
    const other = memoryHost(capped(0), { source, store });
    const totals: number[] = [];
    for (const each of [read, other.read, read, other.read]) totals.push((await each()).state.total);
    expect(totals).toEqual([600, 500, 600, 500]);
  });

  it('is not seen in a state that holds one constant in several places', async () => {
    const none: string[] = [];
    const listing = () =>
      defineView('sums/listing', {
        version: '1',
        initial: (): string[][] => [],
        on: [reduce(Added, (lists) => [...lists, none])],
      });
    const steps = [[add(1), add(2)], [add(3)], [add(4)]];
    expect(await afterChange(listing(), listing(), steps)).toMatchObject({ source: 'incremental', eventsApplied: 0 });
  });

  it('costs a cold read no second run of its history', async () => {
    let runs = 0;
    const { read, append, calls } = memoryHost(totalView({ on: [reduce(Added, () => ({ total: ++runs }))] }));
    append(...Array.from({ length: 2000 }, () => add(1)));
    await read();
    expect(runs).toBe(2000 + FIRST_PER_KIND);
    expect(calls).not.toContain('pick');
  });

  it('is found in a reducer whose events came late, need earlier ones, and mostly do nothing', async () => {
    const Closed = defineEvent('sums.closed.v1', z.int());
    const closing = (mark: string) =>
      defineView('sums/closing', {
        version: '1',
        initial: () => new Map<number, string>(),
        on: [
          reduce(Added, (open, { amount }) => open.set(amount, 'open')),
          reduce(Closed, (open, amount) => (open.has(amount) ? open.set(amount, mark) : open)),
        ],
      });
    const steps = [[add(1)], Array(50).fill(Closed(7)), [Closed(1)]];
    expect((await afterChange(closing('done'), closing('closed'), steps)).state).toEqual(new Map([[1, 'closed']]));
  });

  it("takes with it the view's snapshots whose own samples would not show it", async () => {
    const capped = (cap: number) =>
      totalView({ on: [reduce(Added, (state: any, { amount }) => ({ total: state.total + Math.min(amount, cap) }))] });
    const { read, append, source, store } = memoryHost(capped(100));
    const hidden = { scope: { ...scope, subjectType: 'task', subjectId: 't1' } };
    append(add(50), ...Array(20).fill(add(1, about('t1'))), add(50, about('t1')));
    await Promise.all([read(), read(hidden)]);
    const changed = memoryHost(capped(10), { source, store });
    await changed.read();
    expect(await changed.read(hidden)).toMatchObject({ state: { total: 30 }, source: 'cold' });
  });
});
