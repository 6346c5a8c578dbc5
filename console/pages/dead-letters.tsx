import type { JSX } from 'preact';
import type { StoredEvent } from '../../src/events/envelope.js';
import type { Wire } from '../../src/interfaces/http/admin/admin-route.js';
import type { DeadLetterPage } from '../../src/runner/dead-letters/dead-letters.js';
import type { DeadLetter, DeadLetterDetail, RetryResult } from '../../src/runner/dead-letters/source.js';
import { counted, moment, whole } from '../format.js';
import { AddressForm } from '../parts/address-form.js';
import { Empty, Field, Grid, Loaded, Report } from '../parts/basics.js';
import { Confirm } from '../parts/confirm.js';
import { EventDetail } from '../parts/event-detail.js';
import { ExpandableRow } from '../parts/expandable-row.js';
import { Pager } from '../parts/pager.js';
import { Value } from '../parts/value.js';
import { get, path, post } from '../state/api.js';
import { link } from '../state/place.js';
import { deadLettersOf, type Unit } from '../state/units.js';
import { type Action, useAction, useLoad } from '../state/use-load.js';
import type { PageProps } from './page.js';

const HEADS = ['ID', 'Tenant', 'Type', 'Cause', 'Failed (UTC)', 'Actions'];

const NOT_IN_LOG = 'What is parked here never reached the log, so the store keeps no copy of it.';

/** What a discard gives up, by the kind of what parked it, where that is not an event of a table or a projector. */
const LOSSES: Readonly<Record<string, string>> = {
  source: NOT_IN_LOG,
  outbox: NOT_IN_LOG,
  view: 'A discarded event stays in the log, where tables still read it, but every view passes over it.',
  timer: 'The timer does not fire for this time of the row.',
  effect: 'A discarded event stays in the log, but the effect is never performed for it.',
  feed: 'The receiver does not get this revision of the record.',
};

export function DeadLettersPage({ live, parameters: { name, tenant, cursor } }: PageProps): JSX.Element {
  const page = useLoad(
    (signal) => get<DeadLetterPage>('/dead-letters', { name, tenantId: tenant, cursor, limit: '50' }, signal),
    [name, tenant, cursor],
    deadLettersOf(live.units),
  );
  const action = useAction(() => live.refresh().then(page.reload));
  const counts = new Map(
    live.units.filter((unit) => unit.deadLetters > 0).map((unit) => [unit.name, unit.deadLetters]),
  );
  return (
    <>
      <h1>Dead letters</h1>
      <AddressForm texts={{ name, tenant }} onRepeat={page.reload}>
        <Field label="Parked by">
          <select name="name">
            <option value="">Anything</option>
            {[...new Set([...counts.keys(), ...(name ? [name] : [])])].map((each) => (
              <option key={each} value={each}>
                {each} ({whole(counts.get(each) ?? 0)})
              </option>
            ))}
          </select>
        </Field>
        <Field label="Tenant">
          <input name="tenant" placeholder="every tenant" />
        </Field>
        <button type="submit">Show</button>
      </AddressForm>
      <Report action={action} />
      <Loaded from={page}>
        {({ deadLetters, nextCursor }) => (
          <>
            {deadLetters.length === 0 && (
              <Empty title={name || tenant || cursor ? 'No dead letter matches' : 'Nothing is parked'}>
                What cannot be applied or delivered waits here, while all else goes on.
              </Empty>
            )}
            {[...new Map(deadLetters.map((each) => [each.name, each.kind]))].map(([owner, kind]) => (
              <section key={owner} class="card" aria-label={owner}>
                <header class="heading">
                  <h2>{owner}</h2>
                  <Remedies
                    name={owner}
                    kind={kind}
                    tenantId={tenant || undefined}
                    total={totalOf(live.units.find((unit) => unit.name === owner && unit.deadLetters > 0))}
                    action={action}
                  />
                </header>
                <Grid heads={HEADS}>
                  {deadLetters
                    .filter((each) => each.name === owner)
                    .map((letter) => (
                      <Letter key={letter.id} letter={letter} action={action} />
                    ))}
                </Grid>
              </section>
            ))}
            <Pager
              links={[
                ['First page', cursor && link('dead-letters', { name, tenant })],
                ['Next page', nextCursor && link('dead-letters', { name, tenant, cursor: nextCursor })],
              ]}
            />
          </>
        )}
      </Loaded>
    </>
  );
}

/** Two generations may have parked different events, and the status does not say how many they share. */
function totalOf(unit: Unit | undefined): string {
  const isExact = !unit?.serving?.deadLetters || !unit.building?.deadLetters;
  return `${isExact ? '' : 'at least '}${whole(unit?.deadLetters ?? 0)}`;
}

interface RemediesProps {
  readonly name: string;
  readonly kind: string;
  /** Without it, all of the name's dead letters, or the tenant's. */
  readonly id?: string;
  readonly tenantId?: string | undefined;
  /** Of all tenants. */
  readonly total?: string;
  readonly action: Action;
}

function Remedies({ name, kind, id, tenantId, total, action }: RemediesProps): JSX.Element {
  const choice = id === undefined ? { all: true, tenantId } : { ids: [id] };
  const all = id === undefined ? ' all' : '';
  const whose = tenantId ? `of the tenant ${tenantId}` : `${total} across all tenants`;
  const which = all ? `all dead letters of ${name}, ${whose}` : `${id} of ${name}`;
  // Without the row, a join or a rollup would be wrong with no sign of it.
  const canDiscard = kind !== 'join' && kind !== 'rollup';
  async function retry(): Promise<string> {
    const { applied, failed } = await post<RetryResult>(path`/dead-letters/${name}/retry`, choice);
    const text = `${counted(applied, 'dead letter')} went through`;
    if (failed > 0) throw new Error(`${text}, and ${whole(failed)} failed again.`);
    return `${text}.`;
  }
  async function discard(): Promise<string> {
    const { discarded } = await post<{ discarded: number }>(path`/dead-letters/${name}/discard`, choice);
    return `${counted(discarded, 'dead letter')} discarded.`;
  }
  return (
    <div class="actions small">
      {all ? (
        <Confirm
          label="Retry all"
          question={`Retry ${which}?`}
          disabled={action.busy}
          onConfirm={() => action.run(retry)}
        >
          Each is tried again, in order, with this server's code. Those that fail again stay here.
        </Confirm>
      ) : (
        <button type="button" aria-disabled={action.busy} onClick={() => action.run(retry)}>
          Retry
        </button>
      )}
      {canDiscard && (
        <Confirm
          label={`Discard${all}`}
          question={`Discard ${which}?`}
          isFinal
          disabled={action.busy}
          onConfirm={() => action.run(discard)}
        >
          This cannot be undone.{' '}
          {LOSSES[kind] ?? 'A discarded event stays in the log, but even a rebuild passes over it.'}
        </Confirm>
      )}
    </div>
  );
}

function Letter({ letter, action }: { letter: Wire<DeadLetter>; action: Action }): JSX.Element {
  const { name, kind, id, tenantId, type, code, message, parkedAt } = letter;
  return (
    <ExpandableRow label={id} columns={HEADS.length} detail={() => <Item name={name} id={id} />}>
      <td class="tight">
        <Value of={tenantId} />
      </td>
      <td class="tight code">
        <Value of={type} />
      </td>
      <td class="wide">
        <Value of={message} /> <span class="code muted">{code}</span>
      </td>
      <td class="tight muted">{moment(parkedAt)}</td>
      <td class="tight">
        <Remedies name={name} kind={kind} id={id} action={action} />
      </td>
    </ExpandableRow>
  );
}

function Item({ name, id }: { name: string; id: string }): JSX.Element {
  const detail = useLoad((signal) => get<DeadLetterDetail>(path`/dead-letters/${name}`, { id }, signal), [name, id]);
  return (
    <Loaded from={detail}>
      {({ item }) => {
        if (item === null) return <p class="muted">What was parked has been erased.</p>;
        const isEvent = typeof item === 'object' && 'sequence' in item && 'payload' in item;
        if (isEvent) return <EventDetail event={item as Wire<StoredEvent>} />;
        return <pre>{typeof item === 'string' ? item : JSON.stringify(item, null, 2)}</pre>;
      }}
    </Loaded>
  );
}
