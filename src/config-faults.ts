import type { Config } from './config.js';
import { findProjectorFaults } from './documents/define-projector.js';
import type { DefinitionFault } from './errors.js';
import { isEventType } from './events/define-event.js';
import { findFeedFaults } from './feeds/define/define-feed.js';
import { findConnectorFaults } from './runner/connector.js';
import { findSourceFaults } from './tables/rollups/define-rollup.js';
import { findStoreFaults } from './tables/targets/targets.js';
import { isPlainObject, show } from './text.js';

const SETTINGS = Object.keys({
  database: true,
  events: true,
  tables: true,
  projectors: true,
  views: true,
  feeds: true,
  connectors: true,
  stores: true,
  authorize: true,
  onQuery: true,
  http: true,
  readiness: true,
  tokenKeys: true,
  batchSize: true,
  leaseMs: true,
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

function findSettingFaults({
  tables = [],
  projectors = [],
  feeds = [],
  connectors = [],
  events = [],
  batchSize,
  stores,
}: Config): DefinitionFault[] {
  const faults: DefinitionFault[] = [];
  if (batchSize !== undefined && !(Number.isSafeInteger(batchSize) && batchSize >= 1)) {
    faults.push({
      code: 'INVALID_OPTION',
      message: `\`batchSize\` must be a whole number from 1, but is ${show(batchSize)}.`,
    });
  }
  if (!Array.isArray(events) || !events.every(isEventType)) {
    faults.push({ code: 'INVALID_OPTION', message: '`events` must be an array of what defineEvent() gives.' });
  }
  if (!Array.isArray(tables) || !tables.every((table) => typeof table?.sqlName === 'string')) {
    return [...faults, { code: 'INVALID_OPTION', message: '`tables` must be an array of what defineTable() gives.' }];
  }
  faults.push(...findSourceFaults(tables));
  for (const [index, { name, sqlName }] of tables.entries()) {
    const twin = tables
      .slice(0, index)
      .find((other) => other.name === name || other.sqlName.toLowerCase() === sqlName.toLowerCase());
    if (twin?.name === name) faults.push({ code: 'DUPLICATE_NAME', message: `Two tables are named ${name}.` });
    else if (twin) {
      faults.push({
        code: 'DUPLICATE_NAME',
        message: `${twin.name} and ${name} have the SQL name ${sqlName}. Set \`sqlName\` on one.`,
      });
    }
  }
  return [
    ...faults,
    ...findStoreFaults(tables, stores),
    ...findConnectorFaults(
      connectors,
      [tables, projectors, feeds].flat().map((each) => each?.name),
    ),
    ...findFeedFaults(
      feeds,
      [tables, projectors].flat().map((each) => each?.name),
    ),
    ...findProjectorFaults(
      projectors,
      tables.map(({ name }) => name),
    ),
  ];
}
