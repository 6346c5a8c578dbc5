import type { Consumer, ConsumerMessages, JsMsg } from '@nats-io/jetstream';
import { Alarm } from '../../db/alarm.js';

const FIRST_PULL = 32;
const MAX_PULL = 2000;
const PULL_BYTES = 4 * 2 ** 20;
const EXPIRES_MS = 2000;
/** The client waits for ever on a pull that a lost connection took with it. */
const ABANDON_MS = EXPIRES_MS + 2000;

/** What a consumer has delivered, with one pull at a time behind it. Nothing renews a pull but a call. */
export class Deliveries {
  readonly #consumer: Consumer;
  readonly #onChange: () => void;
  readonly #alarm = new Alarm();
  #messages: JsMsg[] = [];
  #pulling = false;
  #pull: ConsumerMessages | undefined;
  #count = FIRST_PULL;
  #failure: { readonly error: unknown } | undefined;
  /** Whether the last pull ended before it was full. */
  ranDry = false;

  constructor(consumer: Consumer, onChange: () => void) {
    this.#consumer = consumer;
    this.#onChange = onChange;
  }

  /** What has arrived. It throws if a pull has failed. */
  take(): JsMsg[] {
    if (this.#failure) throw this.#failure.error;
    const messages = this.#messages;
    this.#messages = [];
    return messages;
  }

  /** As `take`, once something has arrived or a pull has ended with nothing. */
  async next(): Promise<JsMsg[]> {
    if (this.#messages.length === 0) this.pull();
    while (this.#messages.length === 0 && this.#pulling) await this.#alarm.wait();
    return this.take();
  }

  pull(): void {
    if (this.#pulling) return;
    this.#pulling = true;
    this.ranDry = false;
    const timer = setTimeout(() => this.close(), ABANDON_MS);
    void this.#receive(timer)
      .catch((error: unknown) => {
        this.#failure = { error };
      })
      .finally(() => {
        clearTimeout(timer);
        this.#pulling = false;
        this.#ring();
      });
  }

  close(): void {
    this.#pull?.stop();
  }

  async #receive(timer: NodeJS.Timeout): Promise<void> {
    const wanted = this.#count;
    let [count, bytes] = [0, 1];
    this.#pull = await this.#consumer.fetch({ max_messages: wanted, expires: EXPIRES_MS });
    for await (const message of this.#pull) {
      count++;
      bytes += message.data.length;
      if (this.#messages.push(message) > 1) continue;
      timer.refresh();
      // The rest of what the socket has brought joins it first.
      setImmediate(this.#ring);
    }
    this.ranDry = count < wanted;
    if (count > 0) this.#count = Math.min(MAX_PULL, wanted * 8, Math.ceil((count * PULL_BYTES) / bytes));
  }

  readonly #ring = (): void => {
    this.#alarm.ring();
    this.#onChange();
  };
}
