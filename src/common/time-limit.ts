import { isPromise } from './callbacks.js';
import { closedError, DiascopeError } from './errors.js';

export const HANDLER_TIMEOUT = 'HANDLER_TIMEOUT';
const DEFAULT_MS = 30_000;
/** How long a call may go on once its app is closing. */
const GRACE_MS = 2000;

export interface CallOptions {
  /** The call's own signal aborts with this one. */
  readonly signal?: AbortSignal | undefined;
  /** In place of the app's limit. */
  readonly ms?: number | undefined;
  /** The option that sets `ms`, for the error's advice. */
  readonly option?: string;
}

/** Bounds how long an app waits for users' code. A call cannot be stopped, so a late one has its signal aborted, and is no longer awaited. */
export class TimeLimit {
  readonly ms: number;
  /** For each call under way, the function that aborts it and starts its grace period. */
  readonly #running = new Set<() => void>();
  #isClosing = false;

  constructor(ms = DEFAULT_MS) {
    this.ms = ms;
  }

  /** Rejects with `HANDLER_TIMEOUT` when `work` is too late, and ignores what it does afterwards. */
  run<Result>(
    subject: string,
    work: (call: { readonly signal: AbortSignal }) => Result | PromiseLike<Result>,
    { signal, ms = this.ms, option = 'handlerTimeoutMs' }: CallOptions = {},
  ): Promise<Result> {
    const call = new Call(signal);
    return new Promise<Result>((resolve, reject) => {
      let timer: NodeJS.Timeout | undefined;
      const end = (): void => {
        clearTimeout(timer);
        this.#running.delete(hurry);
        call.end();
      };
      const fail = (error: unknown): void => {
        end();
        reject(error);
      };
      const succeed = (result: Result): void => {
        end();
        resolve(result);
      };
      const hurry = (): void => {
        clearTimeout(timer);
        timer = setTimeout(() => fail(closedError()), GRACE_MS);
        call.abort(closedError());
      };
      const timeOut = (): void => {
        const advice = `Let it end when its signal aborts, or raise ${option}.`;
        const error = new DiascopeError(HANDLER_TIMEOUT, `${subject} did not end within ${ms} ms. ${advice}`);
        fail(error);
        call.abort(error);
      };
      try {
        const result = work(call);
        if (!isPromise(result)) return succeed(result as Result);
        this.#running.add(hurry);
        if (this.#isClosing) hurry();
        else timer = setTimeout(timeOut, ms);
        (result as PromiseLike<Result>).then(succeed, fail);
      } catch (error) {
        fail(error);
      }
    });
  }

  /** The items, which are in time as long as each step is. */
  async *eachStep<Item>(subject: string, items: AsyncIterable<Item> | Iterable<Item>): AsyncGenerator<Item> {
    const steps = (async function* () {
      yield* items;
    })();
    try {
      for (;;) {
        const step = await this.run(subject, () => steps.next());
        if (step.done) return;
        yield step.value;
      }
    } finally {
      // It is not awaited, since it would wait behind a step that hangs.
      steps.return().catch(() => {});
    }
  }

  close(): void {
    this.#isClosing = true;
    for (const hurry of this.#running) hurry();
  }
}

/** A signal is costly to make, and most calls never ask for theirs. */
class Call {
  readonly #controller = new AbortController();
  #outer: AbortSignal | undefined;
  #unlink: (() => void) | undefined;

  constructor(outer: AbortSignal | undefined) {
    this.#outer = outer;
  }

  get signal(): AbortSignal {
    const outer = this.#outer;
    if (outer?.aborted) this.abort(outer.reason);
    else if (outer && !this.#unlink) {
      const abort = (): void => this.abort(outer.reason);
      outer.addEventListener('abort', abort);
      this.#unlink = () => outer.removeEventListener('abort', abort);
    }
    return this.#controller.signal;
  }

  abort(reason: unknown): void {
    this.#controller.abort(reason);
  }

  end(): void {
    this.#unlink?.();
    this.#outer = undefined;
  }
}
