import type { JSX } from 'preact';
import type { Wire } from '../../src/interfaces/http/admin/admin-route.js';
import type { HistoryStep, InputRow, Outcome, RowHistory } from '../../src/read-models/tables/explain/history-types.js';
import {
  effectWords,
  inputWords,
  outcomeWords,
  STATE_WORDS,
} from '../../src/read-models/tables/explain/history-words.js';
import { counted, fromTyped } from '../format.js';
import { AddressForm } from '../parts/address-form.js';
import { Badge, Empty, Facts, Field, Grid, Loaded, Notice, Section } from '../parts/basics.js';
import { EventDetail } from '../parts/event-detail.js';
import { ExpandableRow } from '../parts/expandable-row.js';
import { Pager } from '../parts/pager.js';
import { TenantField } from '../parts/tenant-field.js';
import { UndefinedHere } from '../parts/undefined-here.js';
import { Pairs, Value } from '../parts/value.js';
import { type Parameters, path, post } from '../state/api.js';
import { fromJson, link } from '../state/place.js';
import { cautionOf, type Tone } from '../state/units.js';
import { useLoad } from '../state/use-load.js';
import type { PageProps } from './page.js';

const HEADS = ['Event', 'Type', 'Group', '#Version', 'Outcome', 'Effect'];
const MORE_STEPS = '2000';

const TONES: Partial<Record<Outcome | RowHistory['state'], Tone>> = {
  visible: 'good',
  waiting: 'warn',
  current: 'good',
  added: 'good',
  late: 'warn',
  pending: 'busy',
  parked: 'bad',
  failing: 'bad',
};
const VOID: readonly Outcome[] = ['replaced', 'late', 'duplicate', 'skipped', 'discarded', 'purged'];
const UNAPPLIED: readonly Outcome[] = ['pending', 'parked', 'failing'];

type Sources = ReadonlyMap<string, Wire<HistoryStep> | undefined>;

export function RowPage({ live, parameters }: PageProps): JSX.Element {
  const { table = '', tenant = '', key, limit } = parameters;
  const given = fromJson(key) as Record<string, unknown> | undefined;
  const { columns = [] } = live.overview.catalog.find(({ name, columns }) => name === table && columns) ?? {};
  const keyColumns = columns.filter(({ isKey }) => isKey);
  const history = useLoad(
    async (signal) => {
      if (key && !given) throw new Error('The key in this address cannot be read. Was the address cut short?');
      const body = { tenantId: tenant, key: given, limit: limit && Number(limit) };
      return given ? post<RowHistory>(path`/tables/${table}/explain`, body, signal) : null;
    },
    [table, tenant, key, limit],
  );
  const texts = Object.fromEntries(keyColumns.map(({ name }) => [`key.${name}`, String(given?.[name] ?? '')]));
  function toParameters(typed: Parameters): Parameters {
    const values = keyColumns.map(({ name, type }) => [name, fromTyped(typed[`key.${name}`] ?? '', type)]);
    const hasKey = key || Object.keys(texts).some((name) => typed[name]);
    return { tenant: typed.tenant, key: hasKey ? JSON.stringify(Object.fromEntries(values)) : '', limit: '' };
  }
  if (columns.length === 0) return <UndefinedHere kind="table" name={table} href={link('rows', { tenant })} />;
  const caution = cautionOf(live.units, table);
  return (
    <>
      <h1>
        <a href={link('rows', { table, tenant })}>{table}</a> <span class="muted">/</span> Row history
      </h1>
      <AddressForm key={table} texts={{ ...texts, tenant }} toParameters={toParameters} onRepeat={history.reload}>
        <TenantField tenant={tenant} />
        {keyColumns.map(({ name }) => (
          <Field key={name} label={name}>
            <input name={`key.${name}`} />
          </Field>
        ))}
        <button type="submit">Explain</button>
      </AddressForm>
      {caution && <Notice tone="warn">{caution}</Notice>}
      <Loaded from={history}>
        {(found) =>
          found ? (
            <History history={found} more={limit ? undefined : link('row', { ...parameters, limit: MORE_STEPS })} />
          ) : (
            <Empty title="Which row?">Enter a key. The row may be deleted, or not there at all.</Empty>
          )
        }
      </Loaded>
    </>
  );
}

function History({ history, more }: { history: Wire<RowHistory>; more: string | undefined }): JSX.Element {
  const { table, tenantId, state, row, steps, inputs, omitted, unreadable } = history;
  const sources = sourcesOf(history);
  return (
    <>
      <section class="card padded stack" aria-label="Row">
        <p>
          <Badge tone={TONES[state] ?? 'plain'}>{state}</Badge> <span class="muted">{STATE_WORDS[state]}</span>
        </p>
        {row && <Facts facts={Object.entries(row).map(([name, value]) => [name, <Value key={name} of={value} />])} />}
      </section>
      {unreadable > 0 && (
        <Notice tone="warn">
          <span>
            No key can be read from {counted(unreadable, 'event')} of this tenant, so any row may be affected.
          </span>
          <a href={link('dead-letters', { name: table, tenant: tenantId })}>See the dead letters</a>
        </Notice>
      )}
      {inputs ? (
        <Inputs inputs={inputs} tenant={tenantId} omitted={omitted} />
      ) : steps.length === 0 ? (
        <Empty title="No event names this row">Check the key and the tenant. Erased events are not shown.</Empty>
      ) : (
        <Section
          title={omitted > 0 ? `Its events, without ${counted(omitted, 'earlier step')}` : 'Its events, in log order'}
        >
          <Grid heads={HEADS}>
            {steps.map((step, index) => (
              <Step key={`${step.event.id} ${step.group} ${index}`} step={step} sources={sources} />
            ))}
          </Grid>
        </Section>
      )}
      <Pager links={[[inputs ? 'Show more rows' : 'Show earlier steps', omitted > 0 && more]]} />
    </>
  );
}

interface InputsProps {
  readonly inputs: readonly Wire<InputRow>[];
  readonly tenant: string;
  readonly omitted: number;
}

function Inputs({ inputs, tenant, omitted }: InputsProps): JSX.Element {
  if (inputs.length === 0)
    return <Empty title="No row of its source gives this row">Check the key and the tenant.</Empty>;
  return (
    <Section title={`The rows that it is made of${omitted > 0 ? `, without ${counted(omitted, 'further row')}` : ''}`}>
      <Grid heads={['Table', 'Relation', 'Row', 'Gives']}>
        {inputs.map((input, index) => (
          <tr key={index}>
            <td class="tight code">
              <a href={link('row', { table: input.table, tenant, key: JSON.stringify(input.key) })}>{input.table}</a>
            </td>
            <td class="tight muted">{input.relation}</td>
            <td class="wide">
              <Pairs of={input.row} />
            </td>
            <td class="wide" data-label={input.gives && 'gives'}>
              {input.gives ? <Pairs of={input.gives} /> : inputWords(input)}
            </td>
          </tr>
        ))}
      </Grid>
    </Section>
  );
}

/** For each column, the step whose value the stored row has. A sum has none. */
function sourcesOf({ row, steps }: Wire<RowHistory>): Sources {
  // A deleted row keeps the values of its newest state, although the tombstone is the current step.
  const beaten = steps
    .filter(({ outcome }) => outcome === 'replaced' || outcome === 'late')
    .sort((a, b) => (b.version ?? 0) - (a.version ?? 0));
  const sourceOf = (column: string, stored: unknown): Wire<HistoryStep> | undefined =>
    steps.find(({ supplies }) => supplies?.includes(column)) ??
    steps.find(({ outcome, values = {} }) => outcome === 'current' && column in values) ??
    beaten.find(({ values }) => JSON.stringify(values?.[column]) === JSON.stringify(stored));
  return new Map(Object.entries(row ?? {}).map(([column, stored]) => [column, sourceOf(column, stored)]));
}

function Step({ step, sources }: { step: Wire<HistoryStep>; sources: Sources }): JSX.Element {
  const { event, listed, group, version, outcome, values, supplies, error } = step;
  const isStruck = (column: string): boolean => {
    const source = sources.get(column);
    return source && !UNAPPLIED.includes(outcome) ? source !== step : VOID.includes(outcome);
  };
  const label = listed ? 'listed' : `#${event.sequence}`;
  return (
    <ExpandableRow label={label} columns={HEADS.length} detail={() => <EventDetail event={event} />}>
      <td class="tight code">{event.type}</td>
      <td class="tight muted">{group}</td>
      <td class="tight number" data-label="version">
        {version}
      </td>
      <td class="tight">
        <Badge tone={TONES[outcome] ?? 'plain'}>{outcomeWords(step)}</Badge>
      </td>
      <td class="wide">
        {values ? <Pairs of={values} isStruck={isStruck} /> : effectWords(step)}
        {supplies && <div class="muted">Supplies {supplies.join(', ')}</div>}
        {error && <div class="cause">{error}</div>}
      </td>
    </ExpandableRow>
  );
}
