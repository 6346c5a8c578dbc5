// The one connection that serves all of a client's watches. It is open while there are any, and the page is not hidden.
//
//   closed ─▶ opening, with every watch ─▶ open: other requests add and remove watches, and renew it
//                  ▲                        │ it ends, falls silent, or such a request fails
//                  └─────── a pause ◀───────┘

import { hasCode } from '../../common/errors.js';
import { successor } from '../../common/reuse-rows.js';
import { HttpError, isTransient } from './errors.js';
import { revive, type WireRows } from './revive.js';
import { type ServerSentEvent, serverSentEvents } from './server-sent-events.js';
import { pause, type Transport } from './transport.js';
import { parseJson } from './wire-text.js';

const PATH = '/v1/watches';
const MISSED_HEARTBEATS = 3;
const LONGEST_PAUSE_MS = 5000;
/** A server that says it is busy is given longer. */
const LONGEST_BUSY_PAUSE_MS = 30_000;
/** A function may give a credential that has just expired, and a new one a little later. */
const CREDENTIAL_ATTEMPTS = 6;

export interface WatchRequest {
  readonly table: string;
  readonly query: object;
  readonly token: string | undefined;
}

export interface WatchResult {
  readonly rows: unknown[];
  readonly nextCursor: string | undefined;
  readonly stale: boolean;
}

export interface WatchObserver {
  /** The result is current. It is the same object as before if it has not changed. */
  current(result: WatchResult): void;
  /** The last result may be out of date until the next call of `current`. */
  interrupted(error: unknown): void;
  /** Nothing follows. */
  failed(error: unknown): void;
}

interface Watch {
  readonly request: WatchRequest;
  readonly observer: WatchObserver;
  last?: { readonly result: WatchResult; readonly version: string };
  /** How often in a row the server has refused it for the time being. */
  refusals: number;
  /** The stream on which it last had a result. */
  servedBy?: Stream;
}

/** One attempt to be connected. */
interface Stream {
  readonly stopper: AbortController;
  /** The watches that the server has been told of. */
  readonly told: Set<number>;
  id?: string;
  isUpdating?: boolean;
  needsRenewal?: boolean;
  silenceMs?: number;
}

type Message = WireRows & { id: number; version: string; nextCursor?: string; stale: boolean };

/** What is used of a browser's `document`. */
type Page = EventTarget & { readonly hidden: boolean };

export class WatchConnection {
  readonly #transport: Transport;
  /**
   * Over HTTP/1.1 a browser's tabs share six connections to a server. If hidden tabs kept theirs, six of them would
   * hold up every other request.
   */
  readonly #page: Page | undefined;
  readonly #watches = new Map<number, Watch>();
  #nextId = 1;
  #stream: Stream | undefined;
  /** Aborts when the last watch has ended, or the page is hidden. */
  #running: AbortController | undefined;
  #isUpdateDue = false;

  constructor(transport: Transport, watchWhileHidden = false) {
    this.#page = watchWhileHidden ? undefined : (globalThis as { document?: Page }).document;
    this.#transport = transport;
  }

  /** Until the returned function is called. */
  watch(request: WatchRequest, observer: WatchObserver): () => void {
    const id = this.#nextId++;
    this.#watches.set(id, { request, observer, refusals: 0 });
    this.#scheduleUpdate();
    return () => this.#remove(id);
  }

  #remove(id: number): void {
    if (this.#watches.delete(id)) this.#scheduleUpdate();
  }

  /** The watches that one render begins and ends cost one request. */
  readonly #scheduleUpdate = (): void => {
    if (this.#isUpdateDue) return;
    this.#isUpdateDue = true;
    queueMicrotask(() => {
      this.#isUpdateDue = false;
      if (this.#watches.size === 0) this.#page?.removeEventListener('visibilitychange', this.#scheduleUpdate);
      else this.#page?.addEventListener('visibilitychange', this.#scheduleUpdate);
      if (this.#watches.size === 0 || this.#page?.hidden) {
        this.#running?.abort();
        this.#stream?.stopper.abort();
        this.#running = undefined;
        for (const { observer } of this.#watches.values()) observer.interrupted(undefined);
      } else if (!this.#running) {
        this.#running = new AbortController();
        void this.#run(this.#running.signal);
      } else if (this.#stream) void this.#update(this.#stream);
    });
  };

  async #run(signal: AbortSignal): Promise<void> {
    let replaces: string | undefined;
    for (let failures = 0; !signal.aborted; failures++) {
      const stream: Stream = { stopper: new AbortController(), told: new Set() };
      this.#stream = stream;
      const error = await this.#read(stream, replaces).catch((thrown: unknown) => thrown);
      const wasGivenUp = stream.stopper.signal.aborted;
      stream.stopper.abort();
      if (signal.aborted) return;
      if (stream.id) [replaces, failures] = [stream.id, 0];
      for (const [id, watch] of this.#watches) {
        if (error && !wasGivenUp && stream.told.has(id) && !this.#mayPass(error, watch, failures))
          this.#fail(id, error);
        else watch.observer.interrupted(wasGivenUp ? undefined : error);
      }
      await pause(failures + 1, signal, hasCode(error, 'TOO_MANY_READS') ? LONGEST_BUSY_PAUSE_MS : LONGEST_PAUSE_MS);
    }
  }

  /** Whether a watch should outlast this failure. */
  #mayPass(error: unknown, { last }: Watch, failures: number): boolean {
    // After a lost connection, the server may for a minute still count the old watches.
    if (hasCode(error, 'TOO_MANY_WATCHES')) return last !== undefined && failures < 20;
    if (hasCode(error, 'UNAUTHORIZED'))
      return last !== undefined && this.#transport.renewsCredential && failures < CREDENTIAL_ATTEMPTS;
    // Any other error than the server's is that of a credential's function, which may need the network too.
    return isTransient(error) || (last !== undefined && !(error instanceof HttpError));
  }

  #fail(id: number, error: unknown): void {
    const watch = this.#watches.get(id);
    this.#remove(id);
    watch?.observer.failed(error);
  }

  async #read(stream: Stream, replaces: string | undefined): Promise<void> {
    const { stopper } = stream;
    const body = { watches: this.#untold(stream), replaces };
    const { lines } = await this.#transport.open({ path: PATH, body, signal: stopper.signal });
    let silence: ReturnType<typeof setTimeout> | undefined;
    try {
      for await (const messages of serverSentEvents(lines)) {
        for (const message of messages) if (!stopper.signal.aborted) this.#receive(stream, message);
        clearTimeout(silence);
        if (stream.silenceMs) silence = setTimeout(() => stopper.abort(), stream.silenceMs);
      }
    } finally {
      clearTimeout(silence);
    }
  }

  #receive(stream: Stream, { event, data }: ServerSentEvent): void {
    if (data === undefined) return;
    if (event === 'open' || event === 'renew') {
      const { connection, heartbeatMs } = parseJson<{ connection: string; heartbeatMs: number }>(data);
      if (event === 'open') Object.assign(stream, { id: connection, silenceMs: MISSED_HEARTBEATS * heartbeatMs });
      else stream.needsRenewal = true;
      void this.#update(stream);
      return;
    }
    const message = parseJson<Message & { status: number; code: string; message: string }>(data);
    const watch = this.#watches.get(message.id);
    if (!watch) return;
    if (event === 'error') {
      void this.#refused(stream, message.id, watch, new HttpError(message.status, message.code, message.message));
      return;
    }
    if (event === 'result') watch.last = { version: message.version, result: applied(message, watch.last?.result) };
    else if (event !== 'unchanged') return;
    Object.assign(watch, { refusals: 0, servedBy: stream });
    if (watch.last) watch.observer.current(watch.last.result);
  }

  async #refused(stream: Stream, id: number, watch: Watch, error: HttpError): Promise<void> {
    const hasOutgrownLimit = watch.servedBy === stream && hasCode(error, 'TOO_MANY_WATCHES');
    if (hasOutgrownLimit || !this.#mayPass(error, watch, watch.refusals++)) return this.#fail(id, error);
    watch.observer.interrupted(error);
    await pause(watch.refusals, stream.stopper.signal, LONGEST_PAUSE_MS);
    stream.told.delete(id);
    await this.#update(stream);
  }

  #untold({ told }: Stream): object[] {
    const untold = [...this.#watches].filter(([id]) => !told.has(id));
    for (const [id] of untold) told.add(id);
    return untold.map(([id, { request, last }]) => ({ id, ...request, version: last?.version }));
  }

  /** Tells the server what has changed, one request at a time. */
  async #update(stream: Stream): Promise<void> {
    const { id, told, stopper } = stream;
    if (id === undefined || stream.isUpdating || stopper.signal.aborted) return;
    const add = this.#untold(stream);
    const remove = [...told].filter((each) => !this.#watches.has(each) && told.delete(each));
    const isChange = add.length + remove.length > 0;
    if (!isChange && !stream.needsRenewal) return;
    Object.assign(stream, { isUpdating: true, needsRenewal: false });
    try {
      await this.#transport.open({ path: `${PATH}/${id}`, body: { add, remove }, signal: stopper.signal });
    } catch (error) {
      // Behind a load balancer a renewal may reach another server, and the next one the right one.
      if (isChange || !(isTransient(error) || hasCode(error, 'NOT_FOUND'))) stopper.abort();
    }
    stream.isUpdating = false;
    await this.#update(stream);
  }
}

function applied(message: Message, last: WatchResult | undefined): WatchResult {
  const { nextCursor, total, facets, stale } = message;
  const parts = message.rows ?? [];
  revive({ ...message, rows: parts.filter((part) => !Array.isArray(part)) });
  const rows: WatchResult['rows'][number][] = [];
  for (const part of parts) {
    if (Array.isArray(part)) rows.push(...(last?.rows.slice(part[0], part[0] + part[1]) ?? []));
    else rows.push(Object.freeze(part));
  }
  return successor(last, { rows, nextCursor, ...(total !== undefined && { total }), ...(facets && { facets }), stale });
}
