import type { Command } from 'commander';
import type { Cli } from './cli.js';

/** A file in commands/. It adds its arguments, options, subcommands and action. */
interface CommandFile {
  define(command: Command, cli: Cli): void;
}

/** In the order of `--help`. A command's file is loaded only when the command line names it. */
export const COMMANDS: readonly (readonly [name: string, summary: string, load: () => Promise<CommandFile>])[] = [
  ['init', 'Start a project, with sample events and a test', () => import('./commands/init.js')],
  ['add', 'Write a new table, join, rollup, view, projector, feed, effect or timer', () => import('./commands/add.js')],
  ['import', 'Append the events of an NDJSON, JSON or CSV file', () => import('./commands/import.js')],
  ['export', 'Print the events of the log as NDJSON', () => import('./commands/export.js')],
  ['run', 'Keep the read models up to date', () => import('./commands/run.js')],
  ['query', "Print a table's rows", () => import('./commands/query.js')],
  ['document', 'Print a document', () => import('./commands/document.js')],
  ['explain', 'Show a row, and what became of each event that named it', () => import('./commands/explain.js')],
  ['list', 'List the read models that the config defines', () => import('./commands/list.js')],
  ['status', 'Show where each read model stands', () => import('./commands/status.js')],
  ['tenants', 'List the tenants that have events or documents', () => import('./commands/tenants.js')],
  ['pause', 'Stop a read model, a feed or a source in every process', () => import('./commands/pause.js')],
  ['resume', 'Let what is paused go on', () => import('./commands/pause.js')],
  ['dead-letters', 'List, show, retry or discard what is parked', () => import('./commands/dead-letters.js')],
  ['drop-projector', 'Remove a projector and its documents from the store', () => import('./commands/drop.js')],
  ['drop-effect', 'Remove an effect and its retries from the store', () => import('./commands/drop.js')],
  ['drop-timer', 'Remove a timer from the store', () => import('./commands/drop.js')],
  ['feed', 'Backfill a feed, or send its records again', () => import('./commands/feed.js')],
  ['rebuild', 'Build a read model afresh, while the old rows serve', () => import('./commands/rebuild.js')],
  ['verify', 'Compare a table with a fresh fold of its events', () => import('./commands/verify.js')],
  ['purge', 'Drop the values of rows that were deleted long ago', () => import('./commands/purge.js')],
  ['migrate', 'Create new tables and build higher versions, or print the SQL', () => import('./commands/migrate.js')],
  ['drop-table', 'Remove a table, a join or a rollup from the store', () => import('./commands/drop.js')],
  [
    'drop-access-rules',
    'Let the right read give everything again, once no table has a rule',
    () => import('./commands/drop-access-rules.js'),
  ],
  ['erase', 'Erase events for good, and all that was made of them', () => import('./commands/erase.js')],
  ['backup', 'Bring a backup file up to date, while writes go on', () => import('./commands/backup.js')],
  ['restore', 'Fill an empty store from a backup', () => import('./commands/restore.js')],
  ['move-tenant', 'Move a tenant to another store', () => import('./commands/move-tenant.js')],
  ['maintain', 'Give back disk space and refresh statistics', () => import('./commands/maintain.js')],
  ['serve', 'Serve the HTTP API, and run the background work', () => import('./commands/serve.js')],
  ['graphql', 'Write the GraphQL schema and resolvers of the views', () => import('./commands/graphql.js')],
  [
    'prune-snapshots',
    'Delete the snapshots that no view read has refreshed lately',
    () => import('./commands/prune-snapshots.js'),
  ],
];
