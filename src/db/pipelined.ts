import type { Transaction } from './executor.js';
import type { Row, RowShape } from './row-shape.js';

/** A write returns before it is sent, so its failure is that of a later statement, or of the commit. */
export interface PipelinedTransaction extends Transaction {
  /** Starts the next `loadRows` of this shape, so that it shares a round trip with the statements issued beside it. */
  prefetchRows(shape: RowShape, keys: readonly Row[]): void;
}

/** A database across a network has this. */
export interface Pipelining {
  /**
   * As `transaction`, but `work` does not wait for its writes: small ones share round trips, and the server stores large
   * ones while it goes on. If the store has lost writes, the first statements of `work` fail and it is called again.
   */
  readonly pipelined?: (<Result>(work: (tx: PipelinedTransaction) => Promise<Result>) => Promise<Result>) | undefined;
}
