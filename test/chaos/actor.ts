import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';

export interface Role {
  readonly name: string;
  readonly directory: string;
  readonly args: readonly string[];
  /** Asked at each start. */
  settings(): object;
  onReport(message: any): void;
}

/** The exit code of `diascope run` when SIGTERM comes while it is still starting. */
const INTERRUPTED = 143;

/** One process of the suite. It is a violation if it fails, or dies of a signal that the suite did not send. */
export class Actor {
  readonly name: string;
  readonly #role: Role;
  #child!: ChildProcessWithoutNullStreams;
  #closed!: Promise<unknown>;
  #isEnding = false;
  /** The end of what its current process has written to standard error. */
  stderr = '';

  constructor(role: Role) {
    this.name = role.name;
    this.#role = role;
    this.start();
  }

  get pid(): number {
    return this.#child.pid!;
  }

  start(): void {
    const { directory, args, settings, onReport } = this.#role;
    const env = { ...process.env, DIASCOPE_DB: undefined, CHAOS: JSON.stringify(settings()) };
    const child = spawn(process.execPath, args, { cwd: directory, env });
    const abandon = (): void => void child.kill('SIGKILL');
    process.on('exit', abandon);
    [this.#child, this.#isEnding, this.stderr] = [child, false, ''];
    let hasRun = false;
    child.stdin.on('error', () => {});
    createInterface(child.stdout).on('line', (line) => onReport(JSON.parse(line)));
    child.stderr.setEncoding('utf8').on('data', (text) => {
      hasRun ||= text.includes('Running.');
      this.stderr = (this.stderr + text).slice(-3000);
    });
    this.#closed = once(child, 'close').then(([code, signal]) => {
      process.off('exit', abandon);
      const wasInterrupted = signal !== null || (code === INTERRUPTED && !hasRun);
      if (wasInterrupted ? !this.#isEnding : code !== 0)
        onReport({ violation: `${this.name} ended with ${signal ?? `exit code ${code}`}:\n${this.stderr}` });
    });
  }

  signal(signal: 'SIGSTOP' | 'SIGCONT'): void {
    this.#child.kill(signal);
  }

  /** Drops the message when the process is not reading. */
  tell(message: object): void {
    if (!this.#child.stdin.writableNeedDrain) this.#child.stdin.write(`${JSON.stringify(message)}\n`);
  }

  /** Resolves once all its reports are in. Without a signal, it ends the process's input. */
  async end(signal?: 'SIGKILL' | 'SIGTERM'): Promise<void> {
    this.#isEnding = true;
    if (signal) this.#child.kill(signal);
    else this.#child.stdin.end();
    await this.#closed;
  }
}
