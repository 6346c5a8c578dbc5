import { useEffect, useState } from 'preact/hooks';

export interface Loading<Data> {
  /** That of the last load, while the next is under way. */
  readonly data?: Data;
  readonly error?: Error;
  readonly busy: boolean;
  reload(): void;
}

/** Loads again whenever `inputs` change. An answer that has been overtaken is dropped. */
export function useLoad<Data>(load: (signal: AbortSignal) => Promise<Data>, inputs: readonly unknown[]): Loading<Data> {
  const [round, setRound] = useState(0);
  const asked = JSON.stringify([round, inputs]);
  const [answer, setAnswer] = useState<{ asked?: string; data?: Data; error?: Error }>({});
  useEffect(() => {
    const stopper = new AbortController();
    const { signal } = stopper;
    load(signal).then(
      (data) => signal.aborted || setAnswer({ asked, data }),
      (error: Error) => signal.aborted || setAnswer({ asked, error }),
    );
    return () => stopper.abort();
  }, [asked]);
  return { ...answer, busy: answer.asked !== asked, reload: () => setRound((last) => last + 1) };
}

export interface Action {
  readonly busy: boolean;
  readonly report?: { readonly text: string; readonly failed: boolean };
  /** `work` may give a sentence that says what it did. */
  run(work: () => Promise<unknown>): Promise<void>;
}

/** Runs one action at a time, and `after` when it has ended either way. */
export function useAction(after: () => unknown): Action {
  const [state, setState] = useState<Omit<Action, 'run'>>({ busy: false });
  async function run(work: () => Promise<unknown>): Promise<void> {
    if (state.busy) return;
    setState({ busy: true });
    const report = await work().then(
      (text) => (typeof text === 'string' ? { text, failed: false } : undefined),
      (error: Error) => ({ text: error.message, failed: true }),
    );
    await after();
    setState({ busy: false, report });
  }
  return { ...state, run };
}
