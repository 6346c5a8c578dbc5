import type { JSX } from 'preact';
import { counted, duration, moment, whole } from '../format.js';
import { link } from '../state/place.js';
import type { Unit } from '../state/units.js';
import type { Overview } from '../state/use-live.js';
import { Badge, Grid, Notice, Pairs, Value } from './basics.js';

type Task = Overview['tasks'][number];
type Verified = NonNullable<Extract<Task, { action: 'verify' }>['result']>;

interface TaskPanelProps {
  readonly unit: Unit;
  readonly task: Task | undefined;
  readonly head: number;
  onStop(): void;
}

/** The verify or rebuild that this server ran last, and a rebuild that the store knows of from elsewhere. */
export function TaskPanel({ unit, task, head, onStop }: TaskPanelProps): JSX.Element {
  if (task?.state === 'running') {
    return (
      <Notice tone="busy">
        <Running task={task} />
        <button type="button" onClick={onStop}>
          Stop
        </button>
      </Notice>
    );
  }
  return (
    <>
      {task && <Ended task={task} unit={unit} />}
      {unit.building && (
        <Notice tone="busy">
          <Progress
            text={`Generation ${unit.building.generation} is unfinished`}
            done={unit.building.position}
            of={head}
          />
          <span>Another process is building it, or it was interrupted. A rebuild carries on from there.</span>
        </Notice>
      )}
    </>
  );
}

function Running({ task: { action, progress } }: { task: Task }): JSX.Element {
  const text = action === 'verify' ? 'Verifying' : 'Rebuilding';
  if (!progress) return <Progress text={text} />;
  if (progress.phase === 'listing')
    return <Progress text={`Listing the source: ${counted(progress.listed, 'event')}`} />;
  if (progress.phase === 'swapping') return <Progress text="Swapping the new generation in" />;
  return <Progress text={text} done={progress.position} of={progress.head} />;
}

export function Progress({ text, done, of }: { text: string; done?: number; of?: number }): JSX.Element {
  return (
    <div class="progress">
      <span>{of ? `${text}: ${whole(done ?? 0)} of ${counted(of, 'event')}` : `${text}…`}</span>
      {of ? <progress key="known" aria-label={text} value={done} max={of} /> : <progress aria-label={text} />}
    </div>
  );
}

function Ended({ task, unit }: { task: Task; unit: Unit }): JSX.Element {
  const { action, startedAt, endedAt = startedAt } = task;
  const when = (
    <span class="muted">
      {moment(endedAt)} UTC, after {duration(Date.parse(endedAt) - Date.parse(startedAt))}
    </span>
  );
  const [tone, text] = summary(task);
  return (
    <>
      <Notice tone={tone}>
        <span>{text ?? `The ${action} was stopped.`}</span>
        {when}
      </Notice>
      {task.action === 'verify' && task.result?.differing ? <Differences result={task.result} unit={unit} /> : null}
    </>
  );
}

function summary(task: Task): ['good' | 'bad' | 'plain', string?] {
  if (task.state === 'failed') return ['bad', `The ${task.action} failed: ${task.error}`];
  if (!task.result) return ['plain'];
  if (task.action === 'rebuild') {
    const { generation, deadLetters } = task.result;
    return ['good', `Rebuilt. Generation ${generation} serves, with ${counted(deadLetters, 'dead letter')}.`];
  }
  const { rows, differing, differences } = task.result;
  if (differing === 0)
    return ['good', `Verified: ${counted(rows, 'row')} compared with a fresh fold, and none differs.`];
  const shown = differences.length < differing ? ` These are the first ${differences.length}.` : '';
  return [
    'bad',
    `${counted(differing, 'difference')} from a fresh fold, in ${counted(rows, 'row')}. A rebuild repairs the table.${shown}`,
  ];
}

function Differences({ result, unit }: { result: Verified; unit: Unit }): JSX.Element {
  return (
    <section class="card" aria-label="Differences">
      <Grid heads={['Tenant', 'Key', 'Row', 'Stored, and expected']}>
        {result.differences.map(({ tenantId, key, kind, lookup, columns = {} }) => {
          const address = { table: unit.name, tenant: tenantId, key: JSON.stringify(key) };
          return (
            <tr key={JSON.stringify([address, lookup])}>
              <td>
                <Value of={tenantId} />
              </td>
              <td>
                <a href={!lookup && unit.entry?.can.includes('explain') ? link('row', address) : undefined}>
                  <Pairs of={key} />
                </a>
              </td>
              <td>
                <Badge tone="bad">{lookup ? `${kind} in lookup ${lookup}` : kind}</Badge>
              </td>
              <td>
                {Object.entries(columns).map(([name, { stored, expected }]) => (
                  <div key={name}>
                    <span class="muted">{name}</span>{' '}
                    <del>
                      <Value of={stored} />
                    </del>{' '}
                    <ins>
                      <Value of={expected} />
                    </ins>
                  </div>
                ))}
              </td>
            </tr>
          );
        })}
      </Grid>
    </section>
  );
}
