import { rangeOf, type Tokens } from './tokens.js';
import type { Committed, Written } from './writer.js';

/** What an append answers. Signing costs more than the rest of a small one, so its token is made when it is asked for. */
export class Receipt implements Written {
  /** `token` is an own property, so that copies have it. Receipts share one getter, or V8 would make each a dictionary. */
  static readonly #TOKEN: PropertyDescriptor = {
    enumerable: true,
    get(this: Receipt): string {
      this.#token ??= this.#tokens.issue({
        storeId: this.storeId,
        tenant: this.#tenant,
        ...this.#range,
        mark: this.#mark,
        stamp: this.#stamp,
      });
      return this.#token;
    },
  };

  readonly storeId: string;
  readonly events: Written['events'];
  readonly documents: Written['documents'];
  declare readonly token: string;
  readonly #tokens: Tokens;
  readonly #tenant: string;
  /** The range is computed at once, because the caller may change `events`. */
  readonly #range: ReturnType<typeof rangeOf>;
  readonly #mark: number | undefined;
  readonly #stamp: number | undefined;
  #token: string | undefined;

  constructor(tokens: Tokens, tenant: string, { storeId, events, documents, stamp }: Committed) {
    this.storeId = storeId;
    this.events = events;
    this.documents = documents;
    this.#tokens = tokens;
    this.#tenant = tenant;
    this.#range = rangeOf(events);
    this.#mark = events.findLast(({ sequence }) => sequence === this.#range.last)?.time.getTime();
    this.#stamp = stamp;
    Object.defineProperty(this, 'token', Receipt.#TOKEN);
  }
}
