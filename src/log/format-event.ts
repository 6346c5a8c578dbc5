import { restringify } from '../events/exact-json.js';
import type { LogEntry } from './log-entry.js';

const UNTAGGED = { identifiers: {}, metadata: {} };

/** Formatting a time is slow, and the events of one write share theirs. */
let lastTime = { ms: Number.NaN, text: '' };

/** The line that imports as this very event. A payload that `data` would not give back exactly stays a string. */
export function formatEvent(entry: LogEntry): string {
  const { id, type, tenantId, payload } = entry;
  const { identifiers, metadata } = entry.tags === '[]' ? UNTAGGED : entry.toJSON();
  if (entry.occurredAtMs !== lastTime.ms) lastTime = { ms: entry.occurredAtMs, text: entry.occurredAt.toISOString() };
  const envelope = JSON.stringify({ id, type, tenantId, occurredAt: lastTime.text, identifiers, metadata });
  const content = isCompactJson(payload) ? `"data":${payload}` : `"payload":${JSON.stringify(payload)}`;
  return `${envelope.slice(0, -1)},${content}}`;
}

function isCompactJson(payload: string): boolean {
  try {
    return restringify(payload, JSON.parse(payload), (whole) => whole) === payload;
  } catch {
    return false;
  }
}
