import type { JSX } from 'preact';
import { counted, duration, moment, whole } from '../format.js';
import { link } from '../state/place.js';
import { modelInputs, type Unit } from '../state/units.js';
import type { Overview } from '../state/use-live.js';
import { Notice } from './basics.js';
import { Confirm } from './confirm.js';
import { Differences } from './differences.js';

type Task = Overview['tasks'][number];

interface TaskPanelProps {
  readonly unit: Unit;
  readonly task: Task | undefined;
  readonly head: number;
  onStop(): void;
  /** Undefined where this server cannot drop an unfinished generation. */
  readonly onAbandon: (() => void) | undefined;
}

/** The verify or rebuild that this server ran last, and a rebuild that the store knows of from elsewhere. */
export function TaskPanel({ unit, task, head, onStop, onAbandon }: TaskPanelProps): JSX.Element {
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
      <Unfinished unit={unit} head={head} onAbandon={onAbandon} />
    </>
  );
}

function Unfinished({ unit, head, onAbandon }: Omit<TaskPanelProps, 'task' | 'onStop'>): JSX.Element | null {
  if (!unit.building) return null;
  const { generation, version, position, refusal, deadLetters } = unit.building;
  if (!refusal && !unit.isRebuildStopped) {
    const what = version === unit.serving?.version ? `Generation ${generation}` : `Version ${version}`;
    return (
      <Notice tone="busy">
        <Progress text={`${what} is being built`} done={position} of={head} />
      </Notice>
    );
  }
  return (
    <Notice tone={refusal ? 'bad' : 'warn'}>
      <span>
        {refusal ??
          `Generation ${generation} is unfinished, and nothing is building it. A rebuild carries on from there.`}
      </span>
      {deadLetters > 0 && <a href={link('dead-letters', { name: unit.name })}>See what failed</a>}
      {onAbandon && (
        <Confirm label="Drop it" question={`Drop generation ${generation} of ${unit.name}?`} onConfirm={onAbandon}>
          The generation that serves is not touched. The next rebuild starts from the beginning.
        </Confirm>
      )}
    </Notice>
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

function Progress({ text, done, of }: { text: string; done?: number; of?: number }): JSX.Element {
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
  const [tone, text] = summary(task, modelInputs(unit.entry));
  return (
    <>
      <Notice tone={tone}>
        <span>{text ?? `The ${action} was stopped.`}</span>
        {when}
      </Notice>
      {task.action === 'verify' && task.result?.differing ? <Differences key={endedAt} unit={unit} /> : null}
    </>
  );
}

/** A join or a rollup has `inputs`, and is compared with their stored rows, which may themselves be damaged. */
function summary(task: Task, inputs: readonly string[]): ['good' | 'bad' | 'plain', string?] {
  if (task.state === 'failed') return ['bad', `The ${task.action} failed: ${task.error}`];
  if (!task.result) return ['plain'];
  if (task.action === 'rebuild') {
    const { generation, deadLetters } = task.result;
    return ['good', `Rebuilt. Generation ${generation} serves, with ${counted(deadLetters, 'dead letter')}.`];
  }
  const { rows, differing } = task.result;
  const names = inputs.join(' and ');
  const measure = names ? `what the stored rows of ${names} give` : 'a fresh fold';
  if (differing === 0) return ['good', `Verified: ${counted(rows, 'row')} compared with ${measure}, and none differs.`];
  const advice = names
    ? `Either side may be wrong, so verify ${names} before you rebuild.`
    : 'A rebuild repairs the table.';
  return ['bad', `${counted(differing, 'difference')} from ${measure}, in ${counted(rows, 'row')}. ${advice}`];
}
