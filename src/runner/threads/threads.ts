// A process's worker threads. They start when a scan has a large backlog, and end when no scan has used them for a while.
//
//   stopped ─▶ loading the config ─▶ idle ⇄ taken by one scan
//                                any failure ─▶ given up: the main thread folds alone from then on

import { availableParallelism, totalmem } from 'node:os';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Worker, workerData } from 'node:worker_threads';
import { type DefinitionFault, DiascopeError } from '../../common/errors.js';
import { FaultList } from '../../common/fault-list.js';
import type { Logger } from '../../common/logger.js';
import { VERSION } from '../../common/version.js';
import type { Scan } from '../../log/scanner.js';
import type { FoldedRange, RangeStart } from './range-fold.js';

/** Each thread has a heap of its own, and the main thread cannot read the log fast enough for more with light mappers. */
const MAX_DEFAULT_THREADS = 3;
const MAX_THREADS = 64;
const IDLE_MS = 5000;
/** The most that a catch-up takes without threads, and then for each thread. */
const MAIN_BYTES = 400 * 2 ** 20;
const THREAD_BYTES = 200 * 2 ** 20;

export interface ThreadSettings {
  readonly configModule?: string | URL | undefined;
  readonly threads?: number | undefined;
}

export function findThreadFaults({ configModule: given, threads }: ThreadSettings): DefinitionFault[] {
  const list = new FaultList();
  const isFile = given instanceof URL ? given.protocol === 'file:' : typeof given === 'string' && given !== '';
  list.need(given === undefined || isFile, 'INVALID_OPTION', '`configModule` must be a path or a file: URL.');
  const isCount = threads === undefined || (Number.isInteger(threads) && threads >= 0 && threads <= MAX_THREADS);
  list.need(isCount, 'INVALID_OPTION', `\`threads\` must be a whole number from 0 to ${MAX_THREADS}.`);
  return list.faults;
}

/** A small container may see all of its host's cores, so its memory counts too. */
export function defaultThreadCount(
  cores = availableParallelism(),
  bytes = process.constrainedMemory() || totalmem(),
): number {
  const fitting = Math.floor((bytes - MAIN_BYTES) / THREAD_BYTES);
  return Math.max(0, Math.min(cores - 1, fitting, MAX_DEFAULT_THREADS));
}

/** What a thread is started with. */
export interface ThreadData {
  readonly diascopeConfig: string;
  /** When the main thread had loaded the config. A file that has changed since holds other code. */
  readonly loadedAt: number;
  /** Of the main thread's Diascope, which may be part of a bundle. */
  readonly version: string;
}

/** A thread answers each message in turn. Its first answer, to no message, says that it has loaded the config. */
export type ThreadMessage = { readonly start: RangeStart } | { readonly page: Scan } | { readonly end: true };

/** The thread's file in the package that the config imports. This code may itself be in a bundle, whose bundler must not follow it. */
function entryFor(config: string): string {
  const library = process.getBuiltinModule('node:module').createRequire(config).resolve('diascope');
  return resolve(library, '../interfaces/thread.js');
}

export class FoldThread {
  readonly worker: Worker;
  readonly loaded: Promise<unknown>;
  readonly #waiting: { resolve(answer: unknown): void; reject(error: unknown): void }[] = [];
  #ended: unknown;

  constructor(entry: string, data: ThreadData, onEnd: (error: unknown) => void) {
    const end = (error: unknown): void => {
      this.#ended ??= error;
      onEnd(this.#ended);
      for (const { reject } of this.#waiting.splice(0)) reject(this.#ended);
    };
    this.worker = new Worker(entry, { workerData: data, argv: process.argv.slice(2) })
      .on('message', (answer) => this.#waiting.shift()?.resolve(answer))
      .on('error', end)
      .on('exit', (code) => end(new Error(`The thread exited with code ${code}.`)));
    this.worker.unref();
    this.loaded = this.#answer();
  }

  start(start: RangeStart): Promise<unknown> {
    return this.#ask({ start });
  }

  /** Gives whether the range would take another page. */
  add(page: Scan): Promise<boolean> {
    return this.#ask({ page });
  }

  end(): Promise<FoldedRange> {
    return this.#ask({ end: true });
  }

  #ask<Answer>(message: ThreadMessage): Promise<Answer> {
    this.worker.postMessage(message);
    return this.#answer();
  }

  #answer<Answer>(): Promise<Answer> {
    const answer = new Promise<Answer>((resolve, reject) =>
      this.#ended ? reject(this.#ended) : this.#waiting.push({ resolve, reject }),
    );
    // When a thread ends, all its answers fail, and the first that is awaited stands for the others.
    answer.catch(() => {});
    return answer;
  }
}

export class Threads {
  /** It is 0 where there are to be none. */
  count: number;
  readonly #data: ThreadData;
  readonly #logger: Logger;
  #running: readonly FoldThread[] = [];
  /** Set while they are idle. */
  #idleTimer: NodeJS.Timeout | undefined;

  constructor({ configModule, threads }: ThreadSettings, logger: Logger) {
    if ((workerData as Partial<ThreadData> | null)?.diascopeConfig)
      throw new DiascopeError('INVALID_CONFIG', 'Worker threads load `configModule`, so it must not open the app.');
    const path = String(configModule);
    this.count = configModule ? (threads ?? defaultThreadCount()) : 0;
    this.#data = {
      diascopeConfig: /^file:/.test(path) ? fileURLToPath(path) : resolve(path),
      loadedAt: Date.now(),
      version: VERSION,
    };
    this.#logger = logger;
  }

  /** Gives all the threads if they are idle, until `giveBack` or `stop`. If they are stopped, it starts them. */
  take(): readonly FoldThread[] | undefined {
    if (this.#running.length < this.count) this.#start();
    if (!this.#idleTimer) return undefined;
    clearTimeout(this.#idleTimer);
    this.#idleTimer = undefined;
    for (const { worker } of this.#running) worker.ref();
    return this.#running;
  }

  giveBack(threads: readonly FoldThread[]): void {
    if (threads !== this.#running) return;
    for (const { worker } of threads) worker.unref();
    this.#idleTimer = setTimeout(() => this.stop(), IDLE_MS).unref();
  }

  /** Ends the threads, whatever they are doing. */
  stop(): void {
    clearTimeout(this.#idleTimer);
    this.#idleTimer = undefined;
    for (const { worker } of this.#running) void worker.terminate();
    this.#running = [];
  }

  close(): void {
    this.count = 0;
    this.stop();
  }

  giveUp(err: unknown): void {
    if (this.count > 0) this.#logger.warn({ err }, 'Worker threads failed, so this process folds on its main thread');
    this.close();
  }

  #start(): void {
    const threads: FoldThread[] = [];
    const onEnd = (error: unknown): void => void (threads === this.#running && this.giveUp(error));
    this.#running = threads;
    try {
      const entry = entryFor(this.#data.diascopeConfig);
      while (threads.length < this.count) threads.push(new FoldThread(entry, this.#data, onEnd));
      Promise.all(threads.map(({ loaded }) => loaded)).then(() => this.giveBack(threads), onEnd);
    } catch (error) {
      onEnd(error);
    }
  }
}
