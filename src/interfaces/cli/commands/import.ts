import { open } from 'node:fs/promises';
import { basename } from 'node:path';
import { type Command, Option } from 'commander';
import { type App, engineOf } from '../../../app.js';
import { DiascopeError } from '../../../common/errors.js';
import { show } from '../../../common/text.js';
import type { Database } from '../../../db/database.js';
import type { EventCatalog } from '../../../events/event-catalog.js';
import { type ImportResult, importEvents } from '../../../intake/import/import-events.js';
import { FORMATS, type Format, type Input } from '../../../intake/import/read-records.js';
import type { RecordMap } from '../../../intake/import/to-events.js';
import { loadCursors } from '../../../outbound/effects/cursors.js';
import { chooseEffects } from '../../../outbound/effects/skips.js';
import { loadOwners } from '../../../read-models/documents/owners.js';
import { type Cli, isMissingFile } from '../cli.js';
import { EXIT } from '../exit-codes.js';
import { loadModule } from '../load-config.js';
import { counted, withCommas } from '../terminal.js';

const DECIMAL_MARKS = { point: '.', comma: ',' } as const;
const TYPES_NAMED = 5;

interface Options {
  readonly tenant?: string;
  readonly source?: string;
  readonly format?: Format;
  readonly decimal?: keyof typeof DECIMAL_MARKS;
  readonly map?: string;
  readonly dryRun?: boolean;
  readonly effects?: boolean;
}

export function define(command: Command, cli: Cli): void {
  command
    .argument('<file>', 'NDJSON, JSON or CSV, which may be gzipped, or - for standard input')
    .addOption(new Option('--format <format>', "(default: by the file's extension)").choices(FORMATS))
    .option('--map <file>', 'a module whose default export turns a record into an event, several, or none')
    .option('--dry-run', 'store nothing, and show the first events and the counts by type')
    .option('--effects', 'let effects act on these events, as on new ones')
    .option('--no-effects', 'store these events as history, on which no effect acts')
    .option('--tenant <id>', 'the tenant of every event')
    .option(
      '--source <name>',
      "identify events without an id by this name and their position, not by the file's name and content",
    )
    .addOption(
      new Option('--decimal <mark>', "the decimal mark of a CSV's numbers").choices(Object.keys(DECIMAL_MARKS)),
    )
    .action(async (file: string, { format, decimal, ...options }: Options) => {
      const map = options.map === undefined ? undefined : await loadMap(options.map);
      const input = { ...(await openInput(file)), format, decimalMark: decimal && DECIMAL_MARKS[decimal] };
      const engine = engineOf(await (options.dryRun ? openToLook(cli) : cli.open()));
      const result = await importEvents(engine, input, {
        ...options,
        map,
        atomicTypes: new Set((await loadOwners(engine.db)).atomic.flatMap(({ events }) => events)),
        stopSignal() {
          if (!options.dryRun)
            cli.signal.addEventListener('abort', () =>
              cli.note('Stopping. Run the same import again to store the rest.'),
            );
          return cli.signal;
        },
        planStoring: (types) => planEffects(engine.db, types, options),
        onChecked: (events) => cli.progress(`Checked ${counted(events, 'event')}`),
        onStored: (stored, total) => cli.progress(`Stored ${withCommas(stored)} of ${counted(total, 'event')}`),
      });
      await printResult(cli, result, options.dryRun === true);
      warn(cli, result, engine.events);
    });
}

/** Nobody may be mailed about old events by accident, nor miss mail about new ones. So there is no default. */
async function planEffects(db: Database, types: readonly string[], { effects, dryRun }: Options) {
  const cursors = (await loadCursors(db)).filter(({ type }) => types.includes(type));
  if (cursors.length === 0 || dryRun) return undefined;
  if (effects !== undefined) return (events: Parameters<typeof chooseEffects>[1]) => chooseEffects(db, events, effects);
  const named = cursors.slice(0, TYPES_NAMED).map(({ name, type }) => `${name} on ${show(type)}`);
  throw new DiascopeError(
    'INVALID_ARGUMENT',
    `Effects act on events of this input: ${named.join(', ')}. Give --no-effects if these events are history, or --effects to perform them.`,
  );
}

async function openInput(file: string): Promise<Input> {
  if (file === '-') return { bytes: process.stdin };
  const handle = await open(file);
  // The shell makes up a name for `<(command)`, which may be another the next time.
  const fileName = (await handle.stat()).isFile() ? basename(file) : undefined;
  return { bytes: handle.createReadStream(), fileName };
}

async function loadMap(file: string): Promise<RecordMap> {
  const { default: map } = await loadModule(file);
  if (typeof map === 'function') return map as RecordMap;
  throw new DiascopeError('INVALID_CONFIG', `${file} must end with: export default (record) => ({ type: …, data: … })`);
}

/** A dry run makes no SQLite file, and adds no read model to a store. */
async function openToLook(cli: Cli): Promise<App> {
  const { database } = await cli.config();
  return isMissingFile(database) ? cli.open({}, { database: ':memory:' }) : cli.open({ existingStore: true });
}

function printResult(cli: Cli, result: ImportResult, isDryRun: boolean): Promise<void> {
  const { events, stored, duplicates, erased, dropped, types } = result;
  const counts = { events, stored, duplicates, ...(erased > 0 && { erased }), ...(dropped > 0 && { dropped }) };
  const summary = [
    `${isDryRun ? 'This dry run stored nothing. An import would store' : 'Stored'} ${counted(stored, 'event')}.`,
    ...(duplicates > 0
      ? [`${isDryRun ? 'It would skip' : 'Skipped'} ${counted(duplicates, 'event')} already stored.`]
      : []),
    ...(dropped > 0 ? [`The map made no event of ${counted(dropped, 'record')}.`] : []),
  ].join(' ');
  if (!isDryRun) return cli.print(counts, summary);

  const first = result.first.map(({ line: _, ordinal: __, ...event }) => event);
  const byCount = [...types].sort(([, left], [, right]) => right - left);
  const width = withCommas(events).length;
  return cli.print({ ...counts, stored: 0, wouldStore: stored, types: Object.fromEntries(byCount), first }, [
    ...first.map(({ payload, ...envelope }) => `${JSON.stringify(envelope)} ${payload}`),
    '',
    ...byCount.map(([type, count]) => `${withCommas(count).padStart(width)}  ${type}`),
    '',
    summary,
  ]);
}

function warn(cli: Cli, { erased, types, isRepeat }: ImportResult, catalog: EventCatalog): void {
  if (erased > 0) {
    cli.note(
      `The store does not have ${counted(erased, 'event')} of this input, because their ids name erased events. ` +
        'An import never brings back what was erased.',
    );
    process.exitCode = EXIT.needsAttention;
  }
  const undefinedTypes = [...types.keys()].filter((type) => !catalog.find(type)).slice(0, TYPES_NAMED);
  if (undefinedTypes.length > 0 && catalog.definitions.length > 0) {
    const named = undefinedTypes.map(show).join(', ');
    cli.note(`The config defines no event for some types, so those were not validated and change no row: ${named}.`);
  }
  if (isRepeat)
    cli.note('These same records were imported before. If they are new events, name them with --source NAME.');
}
