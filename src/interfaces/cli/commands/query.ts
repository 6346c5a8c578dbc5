import { type Command, Option } from 'commander';
import { type App, engineOf } from '../../../app.js';
import { isDeepEqual } from '../../../common/deep-equal.js';
import { followCursor } from '../../../common/follow-cursor.js';
import { show } from '../../../common/text.js';
import { DEFAULT_TENANT } from '../../../events/envelope.js';
import type { Actor } from '../../../read-models/tables/define/query-options.js';
import type { FacetCount, QueryOptions, WatchOptions } from '../../../read-models/tables/read/query-types.js';
import type { Cli } from '../cli.js';
import { toCsvLine } from '../csv-output.js';
import { repeated, wholeNumber } from '../option-values.js';
import { addFilter, addOrder, type Filter, jsonFilter, type OrderBy, toActor, toWhere } from '../query-options.js';
import { counted } from '../terminal.js';

const ROWS_PER_PAGE = 2000;

interface Options {
  readonly tenant: string;
  readonly where?: readonly Filter[];
  readonly filter?: unknown;
  readonly search?: string;
  readonly include?: readonly string[];
  readonly facet?: readonly string[];
  readonly as?: Actor;
  readonly orderBy?: OrderBy;
  readonly limit: number;
  readonly all?: boolean;
  readonly count?: boolean;
  readonly csv?: boolean;
  readonly watch?: boolean;
}

export function define(command: Command, cli: Cli): void {
  command
    .argument('<table>')
    .option('--tenant <id>', 'whose rows', DEFAULT_TENANT)
    .option('--where <test>', "such as status=open, 'points>=3' or 'dueAt is null' (may be repeated)", addFilter)
    .option('--filter <json>', 'a whole filter, with OR, NOT and relations, which must hold too', jsonFilter)
    .option('--search <text>', 'only rows that have these words, best first')
    .option('--include <relation>', 'add related rows to each row (may be repeated)', repeated)
    .option('--as <type:id>', 'show only what the access rules allow this actor', toActor)
    .option('--order-by <column[:desc]>', 'may be repeated (default: the key)', addOrder)
    .option('--limit <rows>', 'print no more than this', wholeNumber, 100)
    .addOption(new Option('--all', 'print every row').conflicts('limit'))
    .addOption(new Option('--count', 'print only the number of rows').conflicts(['limit', 'all']))
    .addOption(
      new Option('--facet <column>', 'print only the number of rows for each value (may be repeated)')
        .argParser(repeated)
        .conflicts(['limit', 'all', 'count', 'include']),
    )
    .addOption(new Option('--csv', 'print the rows as CSV, for a spreadsheet').conflicts(['count', 'json']))
    .addOption(
      new Option('--watch', 'print the result again whenever it changes, until stopped').conflicts(['all', 'csv']),
    )
    .action(async (name: string, options: Options) => {
      const app = await cli.open({ definitions: true, existingStore: true });
      await printRows(cli, app, name, options);
      if (options.watch) return;
      const { readModels } = await app.status();
      const { lag = 0, version } = readModels.find((model) => model.name === name) ?? {};
      if (lag > 0) cli.note(`${name} is ${counted(lag, 'event')} behind the log. To catch up: diascope run --once`);
      const defined = engineOf(app).tables.plan(name).table.version;
      if (version !== undefined && version < defined)
        cli.note(`These rows are of version ${version}. To build version ${defined}: diascope run --once`);
    });
}

async function printRows(cli: Cli, app: App, name: string, options: Options): Promise<void> {
  const { table, layout } = engineOf(app).tables.plan(name);
  const { filter, search, include, facet } = options;
  const tenant = app.tenant(options.tenant);
  const reader = (options.as ? tenant.as(options.as) : tenant).table(table);
  const tests = toWhere(options.where ?? [], layout.fields);
  const where = filter === undefined ? tests : options.where ? { AND: [tests, filter] } : filter;
  const print = (columns: readonly string[], pages: AsyncIterable<object[]> | object[]): Promise<void> =>
    options.csv ? printCsv(cli, columns, Array.isArray(pages) ? [pages] : pages) : cli.printRows(pages);
  if (options.watch) {
    const { orderBy, count } = options;
    const query = {
      where,
      search,
      orderBy,
      include,
      facets: facet,
      total: count,
      limit: facet || count ? 1 : options.limit,
    };
    return printResults(cli, reader.watch({ ...query, signal: cli.signal } as WatchOptions<unknown>));
  }
  if (facet) {
    const { facets = {} } = await reader.query({ where, search, facets: facet, limit: 1 } as QueryOptions<unknown>);
    return print(['column', 'value', 'count'], countsOf(facets));
  }
  if (options.count) {
    const count = await reader.count({ where, search } as QueryOptions<unknown>);
    return cli.print({ count }, String(count));
  }

  const wanted = options.all ? Number.POSITIVE_INFINITY : options.limit;
  let printed = 0;
  let hasMore = false;
  const read = (cursor: string | undefined) => {
    const limit = Math.min(ROWS_PER_PAGE, wanted - printed);
    return reader.query({ where, search, orderBy: options.orderBy, limit, cursor, include } as QueryOptions<unknown>);
  };
  async function* pages(): AsyncGenerator<object[]> {
    for await (const { rows, nextCursor } of followCursor(read)) {
      yield rows as object[];
      printed += rows.length;
      hasMore = nextCursor !== undefined;
      if (printed >= wanted) return;
    }
  }
  await print([...layout.fields.keys(), ...(include ?? [])], pages());
  const advice = options.tenant === DEFAULT_TENANT ? ' Name another with --tenant.' : '';
  if (printed === 0)
    cli.note(
      `No ${options.where || filter || search || options.as ? 'matching ' : ''}rows for tenant ${show(options.tenant)}.${advice}`,
    );
  if (hasMore) cli.note(`It stopped after ${counted(printed, 'row')}. Add --all for the rest.`);
}

function countsOf(facets: object): object[] {
  return Object.entries<FacetCount[]>(facets as never).flatMap(([column, all]) =>
    all.map((each) => ({ column, ...each })),
  );
}

/** Under `--json` each result is one line. */
async function printResults(
  cli: Cli,
  results: AsyncIterable<{
    readonly rows: unknown[];
    readonly total?: number | undefined;
    readonly facets?: object | undefined;
    readonly stale: boolean;
  }>,
): Promise<void> {
  let last: unknown;
  for await (const { rows, total, facets, stale } of results) {
    const content = total === undefined ? { rows: facets ? countsOf(facets) : (rows as object[]) } : { count: total };
    const shown = { ...content, ...(stale && { stale }) };
    const mark = stale ? ' (stale)' : '';
    // A count is watched through a row, which may change alone.
    if (isDeepEqual(shown, last)) continue;
    last = shown;
    if (cli.json || !shown.rows) await cli.print(shown, `${total}${mark}`);
    else {
      await cli.write([`${new Date().toISOString()}: ${counted(shown.rows.length, 'row')}${mark}`]);
      await cli.printRows(shown.rows);
      await cli.write(['']);
    }
  }
}

async function printCsv(
  cli: Cli,
  columns: readonly string[],
  pages: AsyncIterable<object[]> | object[][],
): Promise<void> {
  // The header waits for the first page, so that a refused query prints nothing.
  let header = [toCsvLine(columns)];
  for await (const rows of pages) {
    const lines = rows.map((row) => toCsvLine(columns.map((name) => (row as Record<string, unknown>)[name])));
    await cli.write([...header, ...lines]);
    header = [];
  }
}
