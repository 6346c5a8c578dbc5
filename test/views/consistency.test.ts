import { describe, expect, it } from 'vitest';
import { MemoryProjectionEventSource, ProjectionCheckpointTimeoutError } from '../../src/index.js';
import { add, gate, memoryHost, total, totalView } from './fixtures.js';

describe('a bounded-stale read', () => {
  it("serves a snapshot within the stricter of the view's bound and the caller's", async () => {
    const { read, append, clock, calls } = memoryHost(totalView({ maximumAgeSeconds: 30 }));
    const stale = (maximumAgeSeconds?: number) => read({ consistency: 'bounded-stale', maximumAgeSeconds });
    append(add(1));
    expect(await stale()).toMatchObject({ source: 'cold', ageSeconds: 0, eventsApplied: 1 });
    append(add(2));
    clock.now += 20_000;
    calls.length = 0;
    expect(await stale()).toMatchObject({
      state: { total: 1 },
      source: 'snapshot',
      ageSeconds: 20,
      checkpoint: { eventSequence: 1 },
    });
    expect(calls).toEqual(['load']);
    expect(await stale(10)).toMatchObject({ state: { total: 3 }, source: 'incremental', ageSeconds: 0 });
    append(add(4));
    clock.now += 31_000;
    expect((await stale(3600)).state.total).toBe(7);
  });

  it('is current when there is no bound, the bound is 0, or the snapshot comes from the future', async () => {
    const { read, append, clock } = memoryHost();
    await read();
    append(add(1));
    expect((await read({ consistency: 'bounded-stale' })).state.total).toBe(1);
    append(add(1));
    expect((await read({ consistency: 'bounded-stale', maximumAgeSeconds: 0 })).state.total).toBe(2);
    append(add(1));
    clock.now -= 3_600_000;
    expect((await read({ consistency: 'bounded-stale', maximumAgeSeconds: 60 })).state.total).toBe(3);
  });

  it('counts age from the last read that found nothing new', async () => {
    const { read, clock } = memoryHost();
    await read();
    clock.now += 60_000;
    await read();
    clock.now += 2000;
    expect(await read({ consistency: 'offline', maximumAgeSeconds: 5 })).toMatchObject({ ageSeconds: 2 });
  });
});

describe('an offline read', () => {
  it('never touches the source, and says why it cannot be served', async () => {
    const online = memoryHost();
    const { read, calls, clock } = memoryHost(total, { source: online.source, store: online.store });
    const offline = (query = {}) => read({ consistency: 'offline', ...query });
    const unavailable = (message: RegExp) => ({
      code: 'PROJECTION_OFFLINE_UNAVAILABLE',
      message: expect.stringMatching(message),
    });
    await expect(offline()).rejects.toMatchObject(unavailable(/no usable snapshot/));
    online.append(add(1));
    await online.read();
    online.append(add(2));
    clock.now += 86_400_000;
    expect(await offline()).toMatchObject({ state: { total: 1 }, source: 'snapshot', ageSeconds: 86_400 });
    await expect(offline({ maximumAgeSeconds: 60 })).rejects.toMatchObject(unavailable(/last 60 seconds/));
    await expect(offline({ minimumCheckpoint: { eventSequence: 2 } })).rejects.toMatchObject(unavailable(/behind/));
    await expect(offline({ minimumCheckpoint: { token: 't' } })).rejects.toMatchObject(unavailable(/token/));
    expect(new Set(calls)).toEqual(new Set(['load']));
  });

  it('is refused by a view that forbids it', async () => {
    const { read } = memoryHost(totalView({ offline: false }));
    await read();
    await expect(read({ consistency: 'offline' })).rejects.toMatchObject({ code: 'PROJECTION_OFFLINE_FORBIDDEN' });
  });
});

describe('minimumCheckpoint', () => {
  it('passes over a fresh snapshot that is behind it, and waits for the log', async () => {
    const { read, append, calls } = memoryHost(totalView({ maximumAgeSeconds: 60 }));
    await read();
    const result = read({
      consistency: 'bounded-stale',
      minimumCheckpoint: { eventSequence: 1 },
      checkpointTimeoutMs: 60_000,
    });
    await expect.poll(() => calls).toContain('waitForCheckpoint');
    append(add(5));
    expect((await result).state.total).toBe(5);
  });

  it('throws when the time is up, rather than answer with less', async () => {
    const late = memoryHost().read({ minimumCheckpoint: { eventSequence: 1 }, checkpointTimeoutMs: 10 });
    await expect(late).rejects.toBeInstanceOf(ProjectionCheckpointTimeoutError);
    await expect(late).rejects.toMatchObject({ code: 'PROJECTION_CHECKPOINT_TIMEOUT' });
  });

  it('needs a source that can wait only when the log is behind', async () => {
    const log = new MemoryProjectionEventSource();
    log.append('acme', [add(1)]);
    const { read } = memoryHost(total, { source: { read: (request) => log.read(request) } });
    expect((await read({ minimumCheckpoint: { eventSequence: 1 } })).state.total).toBe(1);
    for (const minimumCheckpoint of [{ eventSequence: 2 }, { token: 't' }])
      await expect(read({ minimumCheckpoint })).rejects.toMatchObject({ code: 'PROJECTION_CHECKPOINT_UNSUPPORTED' });
  });
});

describe('concurrent readers', () => {
  it('share one refresh, and each gets a state of its own', async () => {
    const { read, append, calls, records } = memoryHost();
    append(add(1));
    const results = await Promise.all(Array.from({ length: 20 }, () => read()));
    expect([calls, records.length]).toEqual([['load', 'read', 'save'], 20]);
    results[0].state.total = 99;
    expect([results[1].state.total, (await read()).state.total]).toEqual([1, 1]);
  });

  it('see their own writes, though a refresh that began earlier is still under way', async () => {
    const { read, append, store, calls } = memoryHost();
    const [saving, resume] = [gate(), gate()];
    const save = store.save.bind(store);
    store.save = async (...args) => {
      saving.open();
      await resume.opened;
      return save(...args);
    };
    append(add(1));
    const early = read();
    await saving.opened;
    append(add(2));
    const late = [read(), read(), read()];
    await new Promise(setImmediate);
    resume.open();
    expect((await Promise.all([early, ...late])).map(({ state }) => state.total)).toEqual([1, 3, 3, 3]);
    expect(calls.filter((call) => call === 'read')).toHaveLength(2);
  });

  it('do not inherit the failure of an earlier refresh', async () => {
    const { read, store } = memoryHost();
    const load = store.load.bind(store);
    store.load = () => {
      store.load = load;
      return Promise.reject(new Error('down'));
    };
    await expect(read()).rejects.toThrow('down');
    expect((await read()).source).toBe('cold');
  });

  it('in two hosts never put an older snapshot over a newer one', async () => {
    const fast = memoryHost();
    const [saving, resume] = [gate(), gate()];
    const store = {
      load: (key) => fast.store.load(key),
      async save(...args) {
        saving.open();
        await resume.opened;
        return fast.store.save(...args);
      },
    };
    fast.append(add(1));
    const slow = memoryHost(total, { source: fast.source, store }).read();
    await saving.opened;
    fast.append(add(2));
    await fast.read();
    resume.open();
    expect((await slow).state.total).toBe(1);
    expect((await fast.read({ consistency: 'offline' })).state.total).toBe(3);
  });
});
