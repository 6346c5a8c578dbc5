import { restringify } from '../../events/exact-json.js';
import type { LogEntry } from '../../log/log-entry.js';
import { printable } from '../terminal.js';

/** The line that imports as this very event. A payload that `data` would not give back exactly stays a string. */
export function formatEvent(entry: LogEntry): string {
  const { id, type, tenantId, occurredAt, identifiers, metadata, payload } = entry.toJSON();
  const envelope = JSON.stringify({ id, type, tenantId, occurredAt: occurredAt.toISOString(), identifiers, metadata });
  const content = isCompactJson(payload) ? `"data":${payload}` : `"payload":${JSON.stringify(payload)}`;
  return printable(`${envelope.slice(0, -1)},${content}}`);
}

function isCompactJson(payload: string): boolean {
  try {
    return restringify(payload, JSON.parse(payload), (whole) => whole) === payload;
  } catch {
    return false;
  }
}
