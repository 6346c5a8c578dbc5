import type { Transaction } from './executor.js';
import type { RecentRows } from './recent-rows.js';
import type { Row, RowShape } from './row-shape.js';

/** A write returns before it is sent, so its failure is that of a later statement, or of the commit. */
export interface PipelinedTransaction extends Transaction {
  /**
   * Starts the next `loadRows` of this shape, so that it shares a round trip with the statements issued beside it.
   * Nothing is sent if `recent` has the rows. The transaction keeps `recent` up to date with its writes.
   */
  prefetchRows(shape: RowShape, keys: readonly Row[], recent?: RecentRows): void;
  /** Unless the statement gives `count` rows, the server runs no later one, and the transaction fails with `failure`. */
  expectRows(sql: string, parameters: readonly unknown[], count: number, failure: () => Error): void;
}

/** A database across a network has this. */
export interface Pipelining {
  /**
   * As `transaction`, but `work` does not wait for its writes: small ones share round trips, and the server stores large
   * ones while it goes on. If the store has lost writes, its first read or its commit fails, and `work` is called again.
   */
  readonly pipelined?: (<Result>(work: (tx: PipelinedTransaction) => Promise<Result>) => Promise<Result>) | undefined;
}
