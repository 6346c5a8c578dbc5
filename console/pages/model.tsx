import type { JSX } from 'preact';
import type { Ability } from '../../src/interfaces/http/admin/catalog.js';
import { whole } from '../format.js';
import { Badge, Empty, Facts, Grid, Notice, Report, Section } from '../parts/basics.js';
import { Confirm } from '../parts/confirm.js';
import { Plot } from '../parts/plot.js';
import { TaskPanel } from '../parts/task-panel.js';
import { Workers } from '../parts/workers.js';
import { path, post } from '../state/api.js';
import { link } from '../state/place.js';
import { levels, rates, reading } from '../state/series.js';
import type { Unit } from '../state/units.js';
import type { Live } from '../state/use-live.js';
import { useAction } from '../state/use-load.js';
import type { PageProps } from './page.js';

export function ModelPage({ live, parameters }: PageProps): JSX.Element {
  const unit = live.units.find(({ id }) => id === parameters.id);
  if (unit) return <Model key={unit.id} unit={unit} live={live} />;
  return (
    <Empty title="Nothing has this name">
      The <a href={link('overview')}>overview</a> lists all that the store and this server know.
    </Empty>
  );
}

function Model({ unit, live: { overview, samples, refresh } }: { unit: Unit; live: Live }): JSX.Element {
  const { name, kind, entry, serving, lag, position, deadLetters, error } = unit;
  const action = useAction(refresh);
  const ask =
    (verb: string, search = '') =>
    () =>
      action.run(() => post(path`/read-models/${name}/${verb}` + search));
  const can = (ability: Ability): boolean =>
    (entry?.can.includes(ability) ?? false) && !(unit.isSuperseded && ['verify', 'rebuild'].includes(ability));
  const task = serving && overview.tasks.find((each) => each.name === name);
  const isBusy = action.busy || task?.state === 'running';
  const isPaused = unit.state === 'paused';
  const problem = serving && !isPaused && overview.readiness.problems.find((each) => each.name === name);
  const refusal = unit.building?.refusal;
  const letters = <a href={link('dead-letters', { name })}>{whole(deadLetters)}</a>;
  return (
    <>
      <header class="heading">
        <h1>{name}</h1>
        <Badge tone={unit.tone}>{unit.state}</Badge>
        <div class="actions">
          {can('query') && (
            <a class="button" href={link('rows', { table: name })}>
              Browse rows
            </a>
          )}
          {kind === 'view' && (
            <a class="button" href={link('view', { name })}>
              Read its state
            </a>
          )}
          {(can('pause') || kind === 'source' || isPaused) && (
            <button type="button" class={isPaused ? 'primary' : ''} onClick={ask(isPaused ? 'resume' : 'pause')}>
              {isPaused ? 'Resume' : 'Pause'}
            </button>
          )}
          {can('verify') && (
            <button type="button" aria-disabled={isBusy} onClick={isBusy ? undefined : ask('verify')}>
              Verify
            </button>
          )}
          {can('rebuild') && (
            <Confirm label="Rebuild" question={`Rebuild ${name}?`} disabled={isBusy} onConfirm={ask('rebuild')}>
              It is built afresh for every tenant, with this server's code. The old one serves until the new one is
              complete.
            </Confirm>
          )}
          {can('rebuild') && refusal?.includes('--accept-loss') && (
            <Confirm
              label="Accept the loss"
              question={`Rebuild ${name} without what it parks?`}
              isFinal
              disabled={isBusy}
              onConfirm={ask('rebuild', '?acceptLoss=true')}
            >
              It is built afresh with this server's code, and replaces the old one. Whatever fails becomes a dead
              letter, and is missing from it until a retry succeeds.
            </Confirm>
          )}
        </div>
      </header>
      <Report action={action} />
      {error ? (
        <Notice tone="bad">{error}</Notice>
      ) : (
        problem && problem.reason !== 'refused' && <Notice tone="warn">{problem.message}</Notice>
      )}
      <TaskPanel
        unit={unit}
        task={task}
        head={overview.head}
        onStop={ask('stop')}
        onAbandon={can('rebuild') ? ask('abandon') : undefined}
      />
      <div class="card padded">
        <Facts
          facts={[
            ['Kind', kind],
            ['Version', serving?.version],
            ['Generation', serving?.generation],
            ['Position', position === undefined ? undefined : `${whole(position)} of ${whole(overview.head)}`],
            ['Dead letters', kind === 'view' ? undefined : letters],
            ['Made from', entry && <Inputs unit={unit} />],
            [
              'Documents',
              entry?.documentTypes?.map((type) => (
                <a key={type} class="chip" href={link('documents', { type })}>
                  {type}
                </a>
              )),
            ],
          ]}
        />
      </div>
      {kind === 'view' && <Notice tone="plain">A view is reduced when somebody reads it, so it has no lag.</Notice>}
      {lag !== undefined && (
        <div class="plots">
          <Plot
            title="Lag"
            unit={serving ? 'events behind' : 'waiting'}
            hue="lag"
            series={levels(samples, reading(unit, 'lag'))}
          />
          {serving && (
            <Plot
              title="Throughput"
              unit="log events a second"
              hue="rate"
              series={rates(samples, reading(unit, 'position'))}
            />
          )}
        </div>
      )}
      {kind === 'feed' && <Domains unit={unit} feeds={overview.feeds.filter((each) => each.name === name)} />}
      {kind !== 'view' && <Workers overview={overview} of={name} />}
    </>
  );
}

function Inputs({ unit }: { unit: Unit }): JSX.Element {
  const links = {
    event: (type: string) => link('events', { type: type === '*' ? undefined : type }),
    model: (id: string) => link('model', { id }),
  };
  return (
    <>
      {unit.entry?.inputs.map(({ kind, name }) => (
        <a key={name} class="chip" href={kind === 'sql' ? undefined : links[kind](name)}>
          {name}
        </a>
      ))}
    </>
  );
}

function Domains({ unit, feeds }: { unit: Unit; feeds: Live['overview']['feeds'] }): JSX.Element {
  return (
    <Section title="Domains">
      <Grid heads={['Domain', 'State', '#Waiting', '#Dead letters']}>
        {feeds.map(({ domain, state, lag, deadLetters }) => (
          <tr key={domain}>
            <th scope="row">{domain}</th>
            <td>{unit.state === 'not running' ? unit.state : state}</td>
            <td class="number" data-label="waiting">
              {whole(lag)}
            </td>
            <td class="number" data-label="dead letters">
              {whole(deadLetters)}
            </td>
          </tr>
        ))}
      </Grid>
    </Section>
  );
}
