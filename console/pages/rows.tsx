import type { JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import { typeOf } from '../../src/columns/column-types.js';
import type { CatalogColumn, CatalogEntry } from '../../src/interfaces/http/admin/catalog.js';
import type { RowPage } from '../../src/read-models/tables/read/query-types.js';
import { AddressForm, Complete } from '../parts/address-form.js';
import { Empty, Field, Loaded, Notice } from '../parts/basics.js';
import { isPlainClick } from '../parts/expandable-row.js';
import { Pager } from '../parts/pager.js';
import { type Filter, FilterChips, FilterForm, failByColumn, parseFilters, toWhere } from '../parts/row-filters.js';
import { TenantField } from '../parts/tenant-field.js';
import { UndefinedHere } from '../parts/undefined-here.js';
import { Value } from '../parts/value.js';
import { type Parameters, path, post } from '../state/api.js';
import { amended, link } from '../state/place.js';
import { cautionOf } from '../state/units.js';
import { useLoad } from '../state/use-load.js';
import type { PageProps } from './page.js';

type Row = Readonly<Record<string, unknown>>;

function alignOf(column: CatalogColumn): string {
  const { units, sqlForm } = typeOf(column);
  return (units || sqlForm === 'number') && !column.isKey ? 'number' : '';
}

export function RowsPage({ live, parameters }: PageProps): JSX.Element {
  const tables = live.overview.catalog.filter(({ can }) => can.includes('query'));
  const [first] = tables;
  if (!first) return <Empty title="No tables are defined">Rows appear here once the config has a table.</Empty>;
  if (!parameters.table) return <Complete parameters={{ table: first.name }} />;
  const table = tables.find(({ name }) => name === parameters.table);
  if (table) return <Rows tables={tables} table={table} live={live} parameters={parameters} />;
  return <UndefinedHere kind="table" name={parameters.table} href={link('rows', { tenant: parameters.tenant })} />;
}

interface RowsProps extends PageProps {
  readonly tables: readonly CatalogEntry[];
  readonly table: CatalogEntry;
}

function Rows({ tables, table, live, parameters }: RowsProps): JSX.Element {
  const { tenant = '', where, search, sort, desc, cursor, current } = parameters;
  const { name, columns = [] } = table;
  const here: Parameters = { ...parameters, cursor: undefined };
  const filters = parseFilters(where);
  const filtering = {
    filters: filters ?? [],
    onChange: (next: readonly Filter[]) => location.assign(amended({ where: next.length ? JSON.stringify(next) : '' })),
  };
  const page = useLoad(
    async (signal) => {
      const orderBy = sort && { [sort]: desc ? 'desc' : 'asc' };
      const body = { tenantId: tenant, where: toWhere(filters, columns), search, orderBy, cursor, limit: 50 };
      // The rows stay in view while another order loads, so they keep the address of their own order.
      return { here, ...(await post<RowPage<Row>>(path`/tables/${name}/query`, body, signal).catch(failByColumn)) };
    },
    [name, tenant, where, search, cursor],
    [sort, desc],
  );
  // Each new overview, about once a second, is the cue to read the rows again.
  useEffect(() => {
    if (current && !page.busy) page.reload();
  }, [live.overview]);
  const caution = cautionOf(live.units, name);
  // Filters, searches and orders concern a table's columns, so they do not carry over to another table.
  const toParameters = (texts: Parameters): Parameters =>
    texts.table === name ? texts : { ...texts, where: '', search: '', sort: '', desc: '' };
  return (
    <>
      <header class="heading">
        <h1>Rows</h1>
        <div class="actions">
          {table.can.includes('explain') && (
            <a class="button" href={link('row', { table: name, tenant })}>
              Explain a missing row
            </a>
          )}
          <a class="button" href={link('rows', { ...parameters, current: current ? '' : 'yes' })}>
            {current ? 'Stop updating' : 'Keep current'}
          </a>
          <button type="button" onClick={page.reload}>
            Refresh
          </button>
        </div>
      </header>
      <div class="toolbar">
        <AddressForm texts={parameters} toParameters={toParameters}>
          <Field label="Table">
            <select name="table">
              {tables.map((each) => (
                <option key={each.name}>{each.name}</option>
              ))}
            </select>
          </Field>
          <TenantField tenant={tenant} />
          {(search || table.can.includes('search')) && (
            <Field label="Search">
              <input name="search" />
            </Field>
          )}
        </AddressForm>
        <FilterForm key={name} columns={columns} {...filtering} />
      </div>
      <FilterChips {...filtering} />
      {caution && <Notice tone="warn">{caution}</Notice>}
      <Loaded from={page}>
        {({ rows, nextCursor, here }) => (
          <>
            {rows.length > 0 ? (
              <RowGrid rows={rows} table={table} here={here} />
            ) : (
              <Empty title={where || search ? 'No row matches' : 'This tenant has no rows here'}>
                {where || search
                  ? 'Remove a filter or a word to see more.'
                  : 'Rows appear once their events have been applied.'}
              </Empty>
            )}
            <Pager
              links={[
                ['First page', cursor && link('rows', here)],
                ['Next page', nextCursor && link('rows', { ...here, cursor: nextCursor })],
              ]}
            />
          </>
        )}
      </Loaded>
    </>
  );
}

function RowGrid({ rows, table, here }: { rows: readonly Row[]; table: CatalogEntry; here: Parameters }): JSX.Element {
  const { columns = [], can } = table;
  const keyOf = (row: Row): string =>
    JSON.stringify(Object.fromEntries(columns.filter(({ isKey }) => isKey).map(({ name }) => [name, row[name]])));
  const head = (column: CatalogColumn): JSX.Element => {
    const { name, type } = column;
    const order = here.sort !== name ? undefined : here.desc ? 'descending' : 'ascending';
    const sorted = link('rows', { ...here, sort: name, desc: order === 'ascending' ? 'yes' : '' });
    return (
      <th key={name} class={alignOf(column)} aria-sort={order} title={type}>
        {!typeOf({ type }).compare ? name : <a href={sorted}>{name}</a>}
      </th>
    );
  };
  return (
    <div class="card scroll">
      <table class="data">
        <thead>
          <tr>{columns.map(head)}</tr>
        </thead>
        <tbody>
          {rows.map((row) => {
            const key = keyOf(row);
            const href = can.includes('explain') && link('row', { table: table.name, tenant: here.tenant, key });
            const open = (event: MouseEvent): unknown => href && isPlainClick(event) && location.assign(href);
            return (
              <tr key={key} class={href ? 'clickable' : ''} onClick={open}>
                {columns.map((column, index) => (
                  <td key={column.name} class={alignOf(column)}>
                    <div class="cell">
                      <Value of={row[column.name]} href={href && index === 0 ? href : undefined} />
                    </div>
                  </td>
                ))}
              </tr>
            );
          })}
        </tbody>
      </table>
    </div>
  );
}
