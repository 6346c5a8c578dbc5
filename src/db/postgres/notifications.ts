// A notification wakes every listening connection, the sender's own too, and that delays a live write. So a process
// sends none while it is the only one that listens.
//
// The first listener holds one advisory lock, and all later ones share another. A commit of the first listener's process
// stays silent if it can take the second lock. A new listener waits for such commits to end, and then looks at the store.

import { randomUUID } from 'node:crypto';

export const CHANNEL = 'diascope';

const FIRST_LOCK = "hashtextextended('diascope first listener', 0)";
const LATER_LOCK = "hashtextextended('diascope later listeners', 0)";
const FIRST = ' first';

export const JOIN_LISTENERS = `select case when pg_try_advisory_lock(${FIRST_LOCK}) then 'first'
  else pg_advisory_lock_shared(${LATER_LOCK})::text end as place`;

/** The process that sends a notification. */
export class Origin {
  /** Marks its own notifications, which have been signalled in this process by the time they arrive. */
  readonly id = randomUUID();
  isFirst = false;

  /** What {@link notifySql} takes. */
  get text(): string {
    return this.isFirst ? this.id + FIRST : this.id;
  }
}

/** An expression for the last statement before a commit. `origin` is SQL that gives the text of an {@link Origin}. */
export function notifySql(topic: string, origin: string): string {
  return `case when ${origin} like '%${FIRST}' and pg_try_advisory_xact_lock(${LATER_LOCK}) then null
    else pg_notify('${CHANNEL}', '${topic} ' || ${origin}) end`;
}
