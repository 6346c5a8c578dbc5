import { MAX_TIMER_MS } from '../../common/duration.js';
import { refuseFaults } from '../../common/errors.js';
import { FaultList } from '../../common/fault-list.js';
import { TimeLimit } from '../../common/time-limit.js';
import type { Authorize, OnQuery } from './access.js';
import { labelOf, type ViewDefinition, type ViewId } from './define-view.js';
import type { ProjectionEventSource } from './event-source.js';
import type { ProjectionSnapshotStore } from './snapshot-store.js';

export interface ProjectionHostOptions {
  readonly views: readonly ViewDefinition[];
  readonly eventSource: ProjectionEventSource;
  readonly snapshotStore: ProjectionSnapshotStore;
  readonly authorize: Authorize;
  readonly onQuery?: OnQuery | undefined;
  /** How long each call of `authorize`, `onQuery` and the two adapters may take. 30,000 by default. */
  readonly handlerTimeoutMs?: number | undefined;
  /** The clock by which snapshots age, in milliseconds since 1970. */
  readonly now?: (() => number) | undefined;
}

export function idText({ name, version }: ViewId): string {
  return JSON.stringify([name, version]);
}

export function checkHostOptions(options: Partial<ProjectionHostOptions> = {}): void {
  const { views, eventSource, snapshotStore, authorize, onQuery } = options;
  const list = new FaultList();
  list.need(
    typeof authorize === 'function',
    'AUTHORIZE_REQUIRED',
    'Views need authorize. To let every actor read every view, say authorize: () => ({ allowed: true }).',
  );
  list.need(onQuery === undefined || typeof onQuery === 'function', 'INVALID_OPTION', 'onQuery must be a function.');
  list.need(typeof eventSource?.read === 'function', 'INVALID_OPTION', 'eventSource must have read.');
  list.need(
    typeof snapshotStore?.load === 'function' && typeof snapshotStore.save === 'function',
    'INVALID_OPTION',
    'snapshotStore must have load and save.',
  );
  list.checkCounts({ handlerTimeoutMs: options.handlerTimeoutMs });
  const areViews = Array.isArray(views) && views.every((view) => view?.reducers instanceof Map);
  list.need(areViews, 'INVALID_OPTION', 'views must be a list of what defineView returns.');
  const seen = new Set<string>();
  for (const view of areViews ? views : []) {
    list.need(!seen.has(idText(view)), 'DUPLICATE_NAME', `${labelOf(view)} is listed twice.`);
    seen.add(idText(view));
  }
  refuseFaults('The projection host', list.faults);
}

/** Gives a time limit to all that a host awaits. A refresh that hung would hold up every later read of its snapshot. */
export function withTimeLimits(options: ProjectionHostOptions): ProjectionHostOptions {
  const { eventSource: source, snapshotStore: store, authorize, onQuery } = options;
  const limit = new TimeLimit(options.handlerTimeoutMs);
  const limited =
    <Given extends unknown[], Result>(subject: string, owner: object, method: (...given: Given) => Promise<Result>) =>
    (...given: Given): Promise<Result> =>
      limit.run(subject, () => method.apply(owner, given));
  const { pick, waitForCheckpoint, erasedSubjectSequences: erased, reportMisnumbered: report } = source;
  return {
    ...options,
    authorize: (request) => limit.run('authorize', (call) => authorize(request, call)),
    onQuery: onQuery && ((record) => limit.run('onQuery', () => onQuery(record))),
    snapshotStore: {
      load: limited('The snapshot store', store, store.load),
      save: limited('The snapshot store', store, store.save),
      // It takes as long as the store is large, and no read waits for it.
      prune: store.prune?.bind(store),
    },
    eventSource: {
      read: (request) => limit.eachStep('The event source', source.read(request)),
      pick: pick && limited('The event source', source, pick),
      erasedSubjectSequences: erased && limited('The event source', source, erased),
      reportMisnumbered: report && limited('The event source', source, report),
      waitForCheckpoint:
        waitForCheckpoint &&
        ((request) => {
          const ms = Math.min(request.timeoutMs + limit.ms, MAX_TIMER_MS);
          return limit.run('The event source', () => waitForCheckpoint.call(source, request), { ms });
        }),
    },
  };
}
