import { z } from 'zod';
import {
  createProjectionHost,
  defineEvent,
  defineView,
  MemoryProjectionEventSource,
  MemoryProjectionSnapshotStore,
  reduce,
} from '../../src/index.js';

export const Added = defineEvent('sums.added.v1', z.object({ amount: z.int(), region: z.string().default('east') }));
export const add = (amount: number, envelope = {}) => Added({ amount }, envelope);

export const actor = { id: 'u1', type: 'user' };
export const scope = { tenantId: 'acme' };
export const allow = () => ({ allowed: true });

/** A counter beside a last value: the first shows lost and doubled events, the second their order. */
export function totalView(options = {}, factor = 1) {
  return defineView('sums/total', {
    version: '1',
    initial: () => ({ total: 0, last: 0 }),
    on: [reduce(Added, (state, { amount }) => ({ total: state.total + amount * factor, last: amount }))],
    ...options,
  });
}

export const total = totalView();

export const regional = defineView('sums/regional', {
  version: '1',
  parameterSchema: z.object({ region: z.string(), floor: z.int().default(0) }),
  stateSchema: z.object({ total: z.int() }),
  initial: () => ({ total: 0 }),
  on: [
    reduce(Added, (state, { amount, region }, { parameters }) =>
      region === parameters.region && amount >= parameters.floor ? { total: state.total + amount } : state,
    ),
  ],
});

export const about = (subjectId: string, position?: number) => ({
  identifiers: { subjectType: 'task', subjectId },
  metadata: position === undefined ? {} : { subjectSequence: String(position) },
});

/** A host over memory, with a clock that the test moves and a list of the adapters' calls. */
export function memoryHost(view: any = total, options: any = {}) {
  const source = options.source ?? new MemoryProjectionEventSource();
  const store = options.store ?? new MemoryProjectionSnapshotStore();
  const calls: string[] = [];
  const records: any[] = [];
  const clock = options.clock ?? { now: 1_800_000_000_000 };
  const watched = (adapter: any) =>
    new Proxy(adapter, {
      get: (target, name: string) =>
        target[name] &&
        ((...args: unknown[]) => {
          calls.push(name);
          return target[name](...args);
        }),
    });
  const host = createProjectionHost({
    views: [view],
    eventSource: watched(source),
    snapshotStore: watched(store),
    authorize: options.authorize ?? allow,
    onQuery: options.onQuery ?? ((record) => records.push(record)),
    now: () => clock.now,
  });
  const read = (query: any = {}): Promise<any> => host.project({ view, scope, actor, ...query });
  return { host, source, store, calls, records, clock, read, append: (...events) => source.append('acme', events) };
}

/** A promise, and what fulfils it. */
export function gate() {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}
