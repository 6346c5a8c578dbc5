import type { Config } from './config.js';
import { Engine } from './engine.js';
import { Tenant } from './tenant.js';

/** For this package's own edges. It is not public. */
export let engineOf: (app: App) => Engine;

/** An open store and its read models. Until `start()` it holds no lease, timer or listener. */
export class App implements AsyncDisposable {
  readonly #engine: Engine;
  #closing: Promise<void> | undefined;

  static {
    engineOf = (app) => app.#engine;
  }

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  tenant(id: string): Tenant {
    return new Tenant(this.#engine, id);
  }

  /** Completes the writes and batches under way, and lets go of the database. */
  close(): Promise<void> {
    this.#closing ??= this.#engine.close();
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

/**
 * Opens a store, and creates it if it is new.
 *
 * @example
 * const app = await open({ database: './app.db', tables: [board] });
 */
export async function open(config: Config = {}): Promise<App> {
  return new App(await Engine.open(config));
}
