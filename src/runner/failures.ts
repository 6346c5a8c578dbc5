import type { Backoff } from '../common/backoff.js';
import { messageOf } from '../common/errors.js';
import type { Follower } from './follower.js';
import type { JobRunner } from './job.js';

/** An outage that a process is retrying. */
export interface Failure {
  /** The read model or the job. */
  readonly name: string;
  /** Left out when the failure concerns every generation of that name, or a job. */
  readonly generation?: number;
  /** Lets a process that lacks the source list it in its status. */
  readonly isIntake?: boolean;
  readonly message: string;
}

const LONGEST_MESSAGE = 2000;

export function listFailures(followers: readonly Follower[], jobs: readonly JobRunner[]): Failure[] {
  const describe = ({ error, isWithheld }: NonNullable<Backoff['failure']>): string =>
    isWithheld ? 'The next attempt will say why it failed.' : messageOf(error).slice(0, LONGEST_MESSAGE);
  return [
    ...followers.flatMap(({ generation: { name, id }, backoff: { failure } }) =>
      failure ? [{ name, generation: id, message: describe(failure) }] : [],
    ),
    ...jobs.flatMap(({ job: { name, phase }, backoff: { failure } }) =>
      failure
        ? [{ name, isIntake: phase === 'intake' && !name.startsWith('diascope.'), message: describe(failure) }]
        : [],
    ),
    ...jobs.flatMap(({ job }) =>
      [...(job.outages ?? [])].map(([name, error]) => ({ name, message: describe({ error }) })),
    ),
  ];
}

/** The `error` field of a status, to be spread into it. */
export function errorOf(failures: readonly Failure[], name: string, generation?: number): { error?: string } {
  const found = failures.find((each) => each.name === name && (each.generation ?? generation) === generation);
  return found ? { error: found.message } : {};
}
