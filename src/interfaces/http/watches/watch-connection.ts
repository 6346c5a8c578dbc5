// One client's watches, and the stream of messages that serves them all. A watch keeps its newest result and the one that
// was last sent, so a slow reader costs no queue.
//
// A socket can stay open long after its peer has gone, and a credential can be revoked. So the client must renew the
// connection with a request, and is asked to do so in good time.

import { randomUUID } from 'node:crypto';
import { isDeepEqual } from '../../../common/deep-equal.js';
import { MAX_TIMER_MS } from '../../../common/duration.js';
import { Alarm } from '../../../db/alarm.js';
import type { QueryTable } from '../../../read-models/tables/query/query-table.js';
import { TableReader } from '../../../read-models/tables/read/table-reader.js';
import { describeFailure, TABLE_FAILURES } from '../failure.js';
import { invalidRequest } from '../read-input.js';
import type { Call } from '../route.js';
import type { Server } from '../server.js';
import { differenceOf, type Versioned, versioned } from './result-diff.js';
import type { Sized, WatchQuota } from './watch-quota.js';

export const WATCHES_PATH = '/v1/watches';

const LONGEST_HEARTBEAT_MS = 10_000;
/** After so many heartbeats without a renewal the client is asked for one, and then the connection ends. */
const RENEW_AFTER = 2;
const END_AFTER = 6;
const CHUNK_LENGTH = 2 ** 16;
const MAX_UNREAD_NOTICES = 1000;

export interface WatchSpec {
  readonly id: number;
  readonly table: string;
  readonly query?: object | undefined;
  readonly token?: string | undefined;
  readonly version?: string | undefined;
}

type Caller = Pick<Call, 'principal' | 'actor'>;

interface Watch {
  readonly spec: WatchSpec;
  readonly stopper: AbortController;
  /** What the quota counts for it: its query, and then its newest result. */
  readonly held: Sized[];
  isStarting: boolean;
  newest?: Versioned;
  sent?: Versioned;
}

export class WatchConnection {
  readonly id = randomUUID();
  readonly #server: Server;
  readonly #caller: Caller;
  readonly #quota: WatchQuota;
  readonly #onClose: () => void;
  readonly #watches = new Map<number, Watch>();
  /** The watches whose newest result has not been sent. */
  readonly #due = new Set<Watch>();
  /** The other messages that wait. */
  readonly #notices: string[] = [];
  readonly #alarm = new Alarm();
  readonly #heartbeat: NodeJS.Timeout;
  #expiry: NodeJS.Timeout | undefined;
  #beats = 0;
  #isOpen = true;

  /** It counts as a watch even while it has none. */
  constructor(server: Server, { principal, actor }: Caller, quota: WatchQuota, onClose: () => void) {
    quota.addWatch();
    this.#server = server;
    this.#caller = { principal, actor };
    this.#quota = quota;
    this.#onClose = onClose;
    const heartbeatMs = Math.min(Math.ceil(server.settings.limits.stallTimeoutMs / 3), LONGEST_HEARTBEAT_MS);
    this.#heartbeat = setInterval(() => this.#beat(), heartbeatMs).unref();
    this.#notify(message('open', JSON.stringify({ connection: this.id, heartbeatMs })));
    this.renew(this.#caller);
  }

  /** Whether this caller may read just what the connection's opener could. */
  belongsTo({ principal, actor }: Caller): boolean {
    const own = this.#caller;
    const same = (name: 'tenantId' | 'actor' | 'rights'): boolean => isDeepEqual(principal[name], own.principal[name]);
    return same('tenantId') && same('actor') && same('rights') && !actor === !own.actor;
  }

  renew({ principal: { expiresAt } }: Caller): void {
    this.#beats = 0;
    clearTimeout(this.#expiry);
    if (!expiresAt) return;
    const lifetime = Math.min(Math.max(Number(expiresAt) - Date.now(), 0), MAX_TIMER_MS);
    this.#expiry = setTimeout(() => this.close(), lifetime).unref();
  }

  change(added: readonly WatchSpec[], removed: readonly number[] = []): void {
    if (this.#notices.length > MAX_UNREAD_NOTICES) this.close();
    for (const id of removed) this.#remove(id);
    for (const spec of this.#isOpen ? added : []) {
      // The request may be a repeat of one whose answer was lost.
      if (!this.#watches.has(spec.id)) void this.#follow(spec);
    }
  }

  close(): void {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    for (const id of this.#watches.keys()) this.#remove(id);
    this.#quota.removeWatch();
    clearInterval(this.#heartbeat);
    clearTimeout(this.#expiry);
    this.#onClose();
    this.#alarm.ring();
  }

  /** Each chunk is made when it is asked for, from the results of that moment. */
  async *chunks(): AsyncGenerator<string, void> {
    while (this.#isOpen) {
      if (this.#due.size > 0 && !(await this.#mayStillRead())) return;
      let chunk = this.#notices.splice(0).join('');
      for (const watch of this.#due) {
        if (chunk.length >= CHUNK_LENGTH) break;
        this.#due.delete(watch);
        chunk += this.#resultMessage(watch);
      }
      if (chunk) yield chunk;
      else await this.#alarm.wait();
    }
  }

  /** The store may have gained its first access rule since the connection was opened. */
  async #mayStillRead(): Promise<boolean> {
    try {
      return this.#caller.actor !== undefined || !(await this.#server.isBound(this.#caller.principal));
    } catch {
      return false;
    }
  }

  async #follow(spec: WatchSpec): Promise<void> {
    const { engine } = this.#server;
    const { id, table, query = {}, token } = spec;
    const watch: Watch = { spec, stopper: new AbortController(), held: [], isStarting: false };
    const { signal } = watch.stopper;
    try {
      if (this.#watches.size > 0) this.#quota.addWatch();
      this.#watches.set(id, watch);
      this.#hold(watch, 0, { bytes: JSON.stringify(spec).length });
      if ('signal' in query || 'token' in query)
        throw invalidRequest('A query has no signal, and its token stands beside it.');
      const reader = engine.tables.readers.open({ name: table }, this.#caller.principal.tenantId, this.#caller.actor);
      // Waiting for a token is no load on the server.
      this.#setStarting(watch, token === undefined);
      for await (const result of TableReader.watchShared(reader, { token, signal, ...query })) {
        if (signal.aborted) return;
        this.#setStarting(watch, false);
        watch.newest = versioned(this.#tableOf(watch), result, watch.newest);
        this.#hold(watch, 1, watch.newest);
        this.#due.add(watch);
        this.#alarm.ring();
      }
      // Only closing the app ends a watch that nobody has stopped.
      if (!signal.aborted) this.close();
    } catch (error) {
      if (signal.aborted) return;
      this.#remove(id);
      const context = { method: 'POST', path: WATCHES_PATH, errors: TABLE_FAILURES };
      const { status, body } = describeFailure(error, context, engine.logger);
      this.#notify(message('error', JSON.stringify({ id, status, ...body })));
    }
  }

  #remove(id: number): void {
    const watch = this.#watches.get(id);
    if (!watch) return;
    this.#watches.delete(id);
    this.#due.delete(watch);
    watch.stopper.abort();
    this.#setStarting(watch, false);
    for (const thing of watch.held) this.#quota.release(thing);
    if (this.#watches.size > 0) this.#quota.removeWatch();
  }

  #hold({ held }: Watch, place: number, thing: Sized): void {
    for (const old of held.splice(place)) this.#quota.release(old);
    this.#quota.hold(thing);
    held.push(thing);
  }

  #setStarting(watch: Watch, isStarting: boolean): void {
    if (watch.isStarting !== isStarting) this.#quota.countStarting(isStarting ? 1 : -1);
    watch.isStarting = isStarting;
  }

  #resultMessage(watch: Watch): string {
    const { spec, sent } = watch;
    const newest = watch.newest as Versioned;
    watch.sent = newest;
    if (newest.version === sent?.version) return '';
    if (!sent && newest.version === spec.version) return message('unchanged', `{"id":${spec.id}}`);
    return message('result', `{"id":${spec.id},${differenceOf(this.#tableOf(watch), newest, sent).slice(1)}`);
  }

  #tableOf({ spec }: Watch): QueryTable {
    return this.#server.engine.tables.readers.tables.get(spec.table) as QueryTable;
  }

  #beat(): void {
    if (++this.#beats >= END_AFTER) this.close();
    else this.#notify(this.#beats >= RENEW_AFTER ? message('renew', '{}') : ':\n\n');
  }

  #notify(text: string): void {
    this.#notices.push(text);
    this.#alarm.ring();
  }
}

function message(event: string, json: string): string {
  return `event: ${event}\ndata: ${json}\n\n`;
}
