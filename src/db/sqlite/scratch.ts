import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Transaction } from '../database.js';
import { Connection } from './connection.js';
import { SqliteTransaction } from './transaction.js';

/** SQLite unlinks its file as it makes it, so not even a kill leaves data. */
export class Scratch extends SqliteTransaction {
  readonly #native: Connection['native'];

  constructor() {
    const connection = new Connection('');
    super(connection);
    this.#native = connection.native;
    this.#native.exec('pragma temp_store = file; pragma cache_size = -48000; begin');
  }

  async transaction(work: (tx: Transaction) => Promise<void>): Promise<void> {
    await nextTurn();
    await this.script(['savepoint work']);
    try {
      await work(this);
    } catch (error) {
      if (this.#native.inTransaction) await this.script(['rollback to work', 'release work']);
      throw error;
    }
    await this.script(['release work']);
  }

  close(): void {
    this.#native.close();
  }
}
