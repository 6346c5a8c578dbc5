import type { JSX } from 'preact';
import { ranges } from '../format.js';
import type { Overview } from '../state/use-live.js';
import { Grid, Section } from './basics.js';

/** Who holds what: of everything, or `of` one name. */
export function Workers({ overview, of }: { overview: Overview; of?: string }): JSX.Element | null {
  const workers = overview.workers
    .map((worker) => ({ ...worker, leases: worker.leases.filter(({ name }) => of === undefined || name === of) }))
    .filter(({ leases }) => of === undefined || leases.length > 0);
  if (workers.length === 0) return null;
  // What has only one partition is held whole, and a 0 beside its name would read as a count.
  const isDivided = (name: string): boolean =>
    workers.some(({ leases }) => leases.some((lease) => lease.name === name && lease.partitions.some(Boolean)));
  return (
    <Section title="Workers">
      <Grid heads={['Host', '#Process', 'Holds, with its partitions']}>
        {workers.map(({ id, host, pid, leases }) => (
          <tr key={id}>
            <td class="tight">{host}</td>
            <td class="number tight" data-label="process">
              {pid}
            </td>
            <td>
              {leases.length === 0 && <span class="muted">None. It stands by.</span>}
              {leases.map(({ name, partitions }, index) => (
                <span key={index} class="chip">
                  {name} {isDivided(name) && <span class="muted">{ranges(partitions)}</span>}
                </span>
              ))}
            </td>
          </tr>
        ))}
      </Grid>
    </Section>
  );
}
