import type { DefinitionFault } from '../common/errors.js';
import { FaultList } from '../common/fault-list.js';
import { isPlainObject, show } from '../common/text.js';
import { isEventType } from '../events/define-event.js';
import { OUTBOX } from '../intake/outbox/outbox-claim.js';
import { findTokenKeyFaults } from '../log/tokens.js';
import { findFeedFaults } from '../outbound/feeds/define/define-feed.js';
import { findTimerFaults } from '../outbound/timers/define-timer.js';
import { findProjectorFaults } from '../read-models/documents/define-projector.js';
import { findInputFaults } from '../read-models/tables/define/input-tables.js';
import { findRelatedTableFaults } from '../read-models/tables/define/query-faults.js';
import type { AnyTable } from '../read-models/tables/tables.js';
import { findStoreFaults } from '../read-models/tables/targets/targets.js';
import { waitFault } from '../runner/freshness.js';
import { findLeaseFaults } from '../runner/leases/lease-time.js';
import { findThreadFaults } from '../runner/threads/threads.js';
import type { Config } from './config.js';

const SETTINGS = Object.keys({
  database: true,
  events: true,
  tables: true,
  projectors: true,
  views: true,
  feeds: true,
  effects: true,
  timers: true,
  connectors: true,
  stores: true,
  authorize: true,
  onQuery: true,
  http: true,
  readiness: true,
  tokenKeys: true,
  batchSize: true,
  configModule: true,
  threads: true,
  leaseMs: true,
  waitMs: true,
  handlerTimeoutMs: true,
  replayHorizon: true,
  logger: true,
} satisfies Record<keyof Config, true>);

/** What is wrong with a config as a whole. Each definition in it has checked itself. */
export function findConfigFaults(config: Config): DefinitionFault[] {
  // The value is left out, since it may be a URL with a password.
  if (!isPlainObject(config as unknown))
    return [{ code: 'INVALID_OPTION', message: "The config must be an object, such as { database: './app.db' }." }];
  // A misspelt `database` would otherwise put the events into another store.
  const unknown = Object.keys(config).filter((name) => !SETTINGS.includes(name));
  const advice = (name: string): string =>
    ['rollups', 'consumers'].includes(name) ? 'List them under `tables`.' : `There are: ${SETTINGS.join(', ')}.`;
  return [
    ...unknown.map((name) => ({ code: 'UNKNOWN_OPTION', message: `${show(name)} is not a setting. ${advice(name)}` })),
    ...findSettingFaults(config),
  ];
}

function findSettingFaults(config: Config): DefinitionFault[] {
  const { tables = [], projectors = [], feeds = [], connectors = [], events = [], batchSize } = config;
  const { effects = [], timers = [] } = config;
  const list = new FaultList();
  const isList = <Item>(name: string, given: readonly Item[], of: string, isItem: (item: Item) => boolean): boolean => {
    const holds = Array.isArray(given) && given.every(isItem);
    if (!holds) list.add('INVALID_OPTION', `\`${name}\` must be an array of ${of}.`);
    return holds;
  };
  list.checkCounts({ batchSize, handlerTimeoutMs: config.handlerTimeoutMs });
  list.faults.push(...findTokenKeyFaults(config.tokenKeys), ...findLeaseFaults(config.leaseMs));
  list.faults.push(...findThreadFaults(config));
  const badWait = config.waitMs !== undefined && waitFault(config.waitMs);
  if (badWait) list.add('INVALID_OPTION', `${badWait}.`);
  const areLists = [
    isList('events', events, 'what defineEvent() gives', isEventType),
    isList('tables', tables, 'tables, consumers, joins and rollups', (table) => typeof table?.sqlName === 'string'),
    isList('projectors', projectors, 'what defineProjector() gives', (projector) => Array.isArray(projector?.owns)),
    isList('feeds', feeds, 'what defineFeed() gives', (feed) => feed?.kind === 'feed'),
    isList('effects', effects, 'what defineEffect() gives', (effect) => effect?.kind === 'effect'),
    isList('timers', timers, 'what defineTimer() gives', (timer) => timer?.kind === 'timer'),
    isList('connectors', connectors, 'sources and publishers', (each) => typeof each?.attach === 'function'),
  ];
  if (areLists.includes(false)) return list.faults;
  return [
    ...list.faults,
    ...findInputFaults(tables),
    ...findRelatedTableFaults(tables),
    ...findStoreFaults(tables, config.stores),
    ...findFeedFaults(feeds, tables),
    ...findTimerFaults(timers, tables),
    ...findProjectorFaults(projectors),
    ...findNameFaults([...tables, ...projectors, ...feeds, ...effects, ...timers, ...connectors]),
    ...findSqlNameFaults(tables),
  ];
}

/** All that can be run, or can park something, shares one set of names. */
function* findNameFaults(named: readonly { readonly name: string }[]): Generator<DefinitionFault> {
  const taken = new Set([OUTBOX]);
  for (const { name } of named) {
    if (taken.has(name)) yield { code: 'DUPLICATE_NAME', message: `The name ${name} is taken. Choose another.` };
    taken.add(name);
  }
}

function* findSqlNameFaults(tables: readonly AnyTable[]): Generator<DefinitionFault> {
  for (const { name, sqlName } of tables) {
    const first = tables.find((other) => other.sqlName.toLowerCase() === sqlName.toLowerCase())?.name;
    const message = `${first} and ${name} have the SQL name ${sqlName}. Set \`sqlName\` on one.`;
    if (first !== name) yield { code: 'DUPLICATE_NAME', message };
  }
}
