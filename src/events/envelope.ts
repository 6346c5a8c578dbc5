export const DEFAULT_TENANT = 'default';

/** Names and their values. Every pair of a name and one value counts as one tag. */
export type Tags = Readonly<Record<string, string | readonly string[]>>;

/** What a writer may say about an event, apart from its type and content. */
export interface Envelope {
  /** Unique within the tenant, for ever. Appending the same id and content again stores nothing. */
  readonly id?: string | undefined;
  /** When it happened, to the millisecond: a Date, or an ISO 8601 time with a zone. The default is the write's time. */
  readonly occurredAt?: Date | string | undefined;
  readonly identifiers?: Tags | undefined;
  readonly metadata?: Tags | undefined;
}

/** An event on its way into the log. */
export interface NewEvent extends Envelope {
  readonly type: string;
  /** The log never parses it. */
  readonly payload: string;
  /** Set by `tenantFrom`. An append through any other tenant is refused. */
  readonly tenantId?: string | undefined;
}

/** The envelope of an event in the log. */
export interface StoredEnvelope {
  readonly sequence: number;
  readonly id: string;
  readonly type: string;
  readonly tenantId: string;
  /** When it was written. */
  readonly time: Date;
  readonly occurredAt: Date;
  readonly identifiers: Tags;
  readonly metadata: Tags;
}

export interface StoredEvent extends StoredEnvelope {
  readonly payload: string;
}
