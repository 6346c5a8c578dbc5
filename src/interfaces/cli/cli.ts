import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { constants } from 'node:os';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { App } from '../../app.js';
import { DiascopeError, messageOf } from '../../common/errors.js';
import { type Config, DEFAULT_DATABASE } from '../../config/config.js';
import { isUnavailable } from '../../db/database-error.js';
import { loadConfig } from './load-config.js';
import { Messages } from './messages.js';
import { printable, tableLayout, toJsonLine } from './terminal.js';

/** A config in JavaScript counts too. Without it, an import would store events that no definition has checked. */
export const DEFAULT_CONFIG =
  ['ts', 'mts', 'js', 'mjs'].map((extension) => `diascope.config.${extension}`).find(existsSync) ??
  'diascope.config.ts';
const RETRY_MS = 500;

interface SharedOptions {
  readonly config?: string;
  readonly db?: string;
  readonly json?: boolean;
}

interface Needs {
  /** Whether the command is useless without a config file. */
  readonly definitions?: boolean;
  /**
   * Whether the command works on the store as it is. A missing SQLite file is then a mistyped path, and the read models
   * of a config that has not been released are not added.
   */
  readonly existingStore?: boolean;
}

/** What every command works through. All that it prints is safe for a terminal. */
export class Cli {
  /** The exit code for the signal that asked the command to stop, if one has. */
  interruptedCode: number | undefined;
  readonly #options: () => SharedOptions;
  readonly #messages = new Messages();
  readonly #apps: App[] = [];
  #abort: AbortController | undefined;

  constructor(options: () => SharedOptions) {
    this.#options = options;
  }

  get json(): boolean {
    return this.#options().json === true;
  }

  /** Aborts at the first SIGINT or SIGTERM, and a second ends the process. Until this is read, the first does. */
  get signal(): AbortSignal {
    if (!this.#abort) {
      this.#abort = new AbortController();
      for (const name of ['SIGINT', 'SIGTERM'] as const) {
        process.on(name, () => {
          if (this.interruptedCode) process.exit(this.interruptedCode);
          this.interruptedCode = 128 + constants.signals[name];
          this.#abort?.abort();
        });
      }
    }
    return this.#abort.signal;
  }

  /** For a command that runs until it is told to stop. */
  async untilStopped(): Promise<void> {
    // A signal handler alone does not keep a process alive.
    const alive = setInterval(() => {}, 2 ** 30);
    if (!this.signal.aborted) await once(this.signal, 'abort');
    clearInterval(alive);
  }

  /** For a command that runs until it is told to stop, and so outlasts an outage while it starts, as it would later. */
  async whenAvailable<Result>(work: () => Promise<Result>): Promise<Result> {
    for (let reported = ''; ; await sleep(RETRY_MS, undefined, { signal: this.#abort?.signal })) {
      try {
        return await work();
      } catch (error) {
        if (!isUnavailable(error)) throw error;
        if (messageOf(error) === reported) continue;
        reported = messageOf(error);
        this.#messages.logger(this.json).warn({ err: error }, 'Waiting for the database');
      }
    }
  }

  /** The config file's settings, with the command line's database, and logs on standard error unless it has a logger. */
  async config({ definitions = false }: Needs = {}): Promise<Config> {
    const { config: file, db } = this.#options();
    const wanted = definitions || file !== undefined || existsSync(DEFAULT_CONFIG);
    const config = wanted ? await loadConfig(file ?? DEFAULT_CONFIG) : {};
    const database = db ?? config.database ?? DEFAULT_DATABASE;
    const configModule = config.configModule ?? (wanted ? (file ?? DEFAULT_CONFIG) : undefined);
    return { ...config, database, configModule, logger: config.logger ?? this.#messages.logger(this.json) };
  }

  /** Opens the app, which is closed when the command ends. */
  async open(needs: Needs = {}, overrides: Config = {}): Promise<App> {
    const [{ App }, { Engine }, loaded] = await Promise.all([
      import('../../app.js'),
      import('../../engine.js'),
      this.config(needs),
    ]);
    const config = { ...loaded, ...overrides };
    const { database } = config;
    if (needs.existingStore && isMissingFile(database))
      throw new DiascopeError('STORE_NOT_FOUND', `There is no store at "${database}". Name it with --db.`);
    const isNamed =
      this.#options().db !== undefined || this.#options().config !== undefined || existsSync(DEFAULT_CONFIG);
    // As when a command is run in a project's subfolder.
    if (!isNamed && database === DEFAULT_DATABASE && !existsSync(database) && !this.json)
      this.note(`There is no ${DEFAULT_CONFIG} here, so this makes a new store at ${resolve(database)}.`);
    const app = new App(await Engine.open(config, { register: !needs.existingStore }));
    this.#apps.push(app);
    return app;
  }

  /** Prints a result: `value` under `--json`, and otherwise the line or lines of `text`. */
  print(value: unknown, text: string | readonly string[]): Promise<void> {
    return this.write(this.json ? [toJsonLine(value)] : [text].flat().map(printable));
  }

  /** Prints rows as a table or as JSON. Give pages of them when they may be many. */
  async printRows(rows: readonly object[] | AsyncIterable<readonly object[]>): Promise<void> {
    let layout: ReturnType<typeof tableLayout> | undefined;
    for await (const page of Symbol.asyncIterator in rows ? rows : [rows]) {
      if (this.json || page.length === 0) await this.write(page.map(toJsonLine));
      else {
        const isFirst = !layout;
        layout ??= tableLayout(page);
        await this.write([...(isFirst ? [layout.header] : []), ...page.map(layout.line)]);
      }
    }
  }

  /** Writes lines that are already printable to standard output, at the pace of its reader. */
  async write(lines: readonly string[]): Promise<void> {
    if (lines.length === 0) return;
    if (process.stdout.isTTY) this.#messages.clearProgress();
    await flushed(process.stdout, `${lines.join('\n')}\n`);
  }

  /** Says something on standard error. */
  note(text: string): void {
    this.#messages.note(text);
  }

  /** Call it as often as is handy. */
  progress(text: string): void {
    this.#messages.progress(text);
  }

  async close(): Promise<void> {
    this.#messages.clearProgress();
    try {
      for (const app of this.#apps) await app.close();
    } finally {
      await Promise.all([flushed(process.stdout, ''), flushed(process.stderr, '')]);
    }
  }
}

/** Whether it names a SQLite file that opening it would create. */
export function isMissingFile(database: Config['database']): boolean {
  return typeof database === 'string' && !/:\/\/|^:memory:$/.test(database) && !existsSync(database);
}

function flushed(stream: NodeJS.WriteStream, text: string): Promise<unknown> {
  return new Promise((resolve) => stream.write(text, resolve));
}
