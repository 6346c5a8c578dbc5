import type { Database } from '../db/database.js';
import type { DefinitionFault } from '../errors.js';
import type { NewEvent } from '../events/envelope.js';
import type { Intake } from '../log/intake/parked.js';
import type { Log } from '../log/log.js';
import { OUTBOX } from '../log/outbox/outbox-claim.js';
import type { Logger } from '../logger.js';
import type { Job } from './job.js';
import type { ReadModel } from './read-model.js';

export interface ConnectorHost {
  readonly db: Database;
  readonly log: Log;
  readonly logger: Logger;
  /** Validates and completes an event that arrived as text. */
  admit(event: NewEvent): NewEvent;
}

/** What a connector adds to one open app. It connects when it is first run, and not before. */
export interface Attachment {
  readonly model?: ReadModel;
  readonly job?: Job;
  readonly intake?: Intake;
  close(): Promise<void>;
}

/** Brings events into the log from elsewhere, or sends them there. */
export interface Connector {
  readonly name: string;
  attach(host: ConnectorHost): Attachment;
}

/** Connectors share their names with all else that can be run, or can park something. */
export function findConnectorFaults(connectors: readonly Connector[], taken: readonly string[]): DefinitionFault[] {
  if (!Array.isArray(connectors) || !connectors.every((connector) => typeof connector?.attach === 'function')) {
    return [{ code: 'INVALID_OPTION', message: '`connectors` must be an array of sources and publishers.' }];
  }
  const names = [OUTBOX, ...new Set(taken), ...connectors.map(({ name }) => name)];
  return names
    .filter((name, index) => names.indexOf(name) !== index)
    .map((name) => ({ code: 'DUPLICATE_NAME', message: `The name ${name} is taken. Choose another.` }));
}
