import type { SignalSource } from '../signals.js';
import type { Connection } from './connection.js';

const POLL_MS = 20;

/** SQLite has no notifications, but `data_version` tells for a few microseconds whether another connection committed. */
export function pollForCommits(connection: Connection): SignalSource {
  const version = (): unknown => {
    try {
      return connection.prepare('pragma data_version').pluck().get();
    } catch {
      // NaN equals nothing, so listeners wake and meet the failure in their own queries.
      return Number.NaN;
    }
  };
  return (signals) => {
    let seen = version();
    const timer = setInterval(() => {
      const current = version();
      if (current !== seen) signals.emitAll();
      seen = current;
    }, POLL_MS);
    return () => clearInterval(timer);
  };
}
