// The HTTP client imports this file, so it must run without Node.

export const LIMITS = {
  tenantBytes: 256,
  idBytes: 512,
  typeBytes: 1024,
  /** Type, payload and tags together. */
  eventBytes: 2 ** 20,
  eventsPerAppend: 100_000,
  bytesPerAppend: 128 * 2 ** 20,
  conditionsPerAppend: 1000,
  documentsPerAppend: 100_000,
  /** A document's type, and its id. */
  documentNameBytes: 1024,
  documentBytes: 4 * 2 ** 20,
  queryItems: 100,
  valuesPerQueryItem: 100,
  defaultEventsPerPage: 1000,
  eventsPerPage: 100_000,
  tenantsPerPage: 1000,
} as const;

export const APPEND_OPTIONS = ['conditions', 'documents', 'signal'];
export const READ_OPTIONS = ['query', 'afterSequence', 'store', 'limit'];
export const EVENTS_OPTIONS = ['query', 'afterSequence', 'store'];
export const SUBSCRIBE_OPTIONS = [...EVENTS_OPTIONS, 'signal'];
