/** The events that have every one of these identifiers, or all of the tenant's. */
export type ErasureSelector =
  | { readonly identifiers: Readonly<Record<string, string>>; readonly all?: undefined }
  | { readonly all: true; readonly identifiers?: undefined };

export interface ErasureOptions {
  /** Gives the receipt, and changes nothing. */
  readonly dryRun?: boolean | undefined;
  /** False resolves once the events are erased, and leaves the rest to the background work. */
  readonly wait?: boolean | undefined;
  /** Stops the waiting. What was erased by then stays so, and the background work finishes it. */
  readonly signal?: AbortSignal | undefined;
}

/** What was taken out of the store in the erasure's own transaction. */
export interface Erased {
  readonly events: number;
  /** How many of the events had each type. */
  readonly types: Record<string, number>;
  /** Events that `rebuildFrom` had backfilled. */
  readonly listings: number;
  readonly deadLetters: number;
  /** The tenant's view snapshots, which are replayed when they are next read. */
  readonly snapshots: number;
  /** Documents that no projector owns. They are opaque, so they go only with the whole tenant. */
  readonly documents: number;
  /** The read models that are recomputed. */
  readonly readModels: string[];
}

/** It holds none of the erased values, nor the selector. */
export interface ErasureReceipt extends Erased {
  readonly id: string;
  readonly tenantId: string;
  readonly time: Date;
  readonly dryRun: boolean;
  /** True when nothing is left to do, for this erasure and for the tenant's earlier ones. */
  readonly complete: boolean;
  readonly pending: PendingErasure[];
}

export interface PendingErasure {
  /** A read model, a feed, a source, `standbys`, or `files` for what is no longer served but still takes up space, here or in another store. */
  readonly name: string;
  readonly reason: string;
}

/** An erasure that some read model, or the store's files, have yet to take in. */
export interface ErasureStatus {
  readonly id: string;
  readonly tenantId: string;
  /** The read models, feeds and sources that may still hold its events or what was made of them, and `standbys`, or else `files`. */
  readonly pending: string[];
  /** Why the last attempt left each of them unfinished. One that has not been tried yet is absent. */
  readonly reasons: PendingErasure[];
}
