import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Nats } from '../support/nats.js';
import { Actor } from './actor.js';
import type { LoggedEvent } from './fold.js';
import { Ledger } from './ledger.js';
import { writeOf } from './project/workload.js';
import type { Servers } from './servers.js';

export const LEASE_MS = 1000;
/** Between a lane's writes. At a higher rate, two cores that also run the servers have no time left for rebuilds. */
const PAUSE_MS = { sqlite: 100, postgres: 300 };
/** Only ends a run that hangs. */
export const PATIENCE_MS = 90_000;

const WORKER = ['node_modules/diascope/dist/interfaces/cli/main.js', 'run', '--config', 'worker-config.js'];

interface Setting {
  readonly seed: number;
  readonly directory: string;
  readonly servers: Servers;
  readonly receiver: { url: string; secret: string; state(): Record<string, unknown> };
  readonly violations: string[];
}

/** Three workers, two writers, a reader, an operator and an administrator on one store, and all that they have reported. */
export class Stage {
  readonly servers: Servers;
  readonly ledger: Ledger;
  readonly counts = { refused: 0, fresh: 0, stale: 0, rebuilds: 0, catchUps: 0 };
  readonly actors: Actor[] = [];
  readonly workers: readonly Actor[];
  readonly writers: readonly Actor[];
  /** The processes besides the workers that faults may strike. */
  readonly clients: readonly Actor[];
  readonly received: () => Record<string, unknown>;
  /** The version of the table `released` that a process gets when it starts. */
  version = 1;
  /** By worker, a version that fails on old events, which it gets in place of that. */
  readonly badVersions = new Map<string, number>();
  readonly lanes: readonly string[];
  readonly #setting: Setting;
  readonly #admin: Actor;
  readonly #answers: ((answer: any) => void)[] = [];
  readonly #reader: Actor;
  readonly #operator: Actor;
  readonly #publishing: Promise<void> | undefined;
  #isWriting = true;
  #dump: any;
  /** The reader's watches that differed from a query, when it was last asked. */
  #differing: string[] | undefined;

  constructor(setting: Setting) {
    const { seed, servers, receiver } = setting;
    this.#setting = setting;
    this.servers = servers;
    this.received = receiver.state;
    this.ledger = new Ledger(seed);
    const lanes = [0, 1].map((index) => [`a${index}`, `b${index}`, ...(servers.postgres ? [`outbox${index}`] : [])]);
    this.lanes = lanes.flat();
    const forWorkers = () => ({
      receiver: { url: receiver.url, secret: receiver.secret },
      servers: servers.nats?.servers,
    });
    this.workers = [0, 1, 2].map((index) => this.#cast(`worker-${index}`, WORKER, forWorkers));
    this.writers = lanes.map((own, index) =>
      this.#cast(`writer-${index}`, ['writer.js'], () => ({
        seed,
        pauseMs: PAUSE_MS[servers.postgres ? 'postgres' : 'sqlite'],
        lanes: Object.fromEntries(own.map((lane) => [lane, [this.ledger.next(lane), this.ledger.reached(lane)]])),
      })),
    );
    this.#reader = this.#cast('reader', ['reader.js'], () => ({ readsReleased: true }));
    this.#operator = this.#cast('operator', ['operator.js']);
    this.clients = [...this.writers, this.#reader, this.#operator];
    this.#admin = this.#cast('admin', ['admin.js']);
    this.#publishing =
      servers.nats && this.#publish(servers.nats).catch((error) => this.#hear({ violation: `${error}` }));
  }

  /** Throws at a violation, or when patience runs out. */
  async until(what: string, isSo: () => unknown, patienceMs = PATIENCE_MS): Promise<void> {
    for (const deadline = Date.now() + patienceMs; !(await isSo()); await sleep(20)) {
      if (this.#setting.violations.length > 0) throw new Error(`Gave up waiting until ${what}`);
      if (Date.now() < deadline) continue;
      const logs = this.actors.map(({ name, stderr }) => `${name}: ${stderr.slice(-800)}`);
      throw new Error(`Waited in vain until ${what}\n${logs.join('\n')}`);
    }
  }

  /** Runs one of the commands of `admin.js`, and throws what that throws. */
  async ask(command: string, input?: object): Promise<any> {
    let answer: any;
    const id = this.#answers.push((given) => {
      answer = given;
    });
    this.#admin.tell({ id, command, input });
    await this.until(`${command} is answered`, () => answer);
    if (answer.error) throw Object.assign(new Error(answer.error.stack), { code: answer.error.code });
    return answer.value;
  }

  /** Waits until every lane has written, and a token has been read as fresh. */
  async progress(): Promise<void> {
    const [next, { fresh }] = [this.lanes.map((lane) => this.ledger.next(lane)), this.counts];
    await this.until('every lane writes', () => this.lanes.every((lane, at) => this.ledger.next(lane) > next[at]! + 2));
    await this.until('a read is fresh', () => this.counts.fresh > fresh + 1);
  }

  /** Ends the writing, waits for the workers alone to finish, and gives what the store then holds. */
  async finish(): Promise<any> {
    await this.#operator.end('SIGKILL');
    await this.progress();
    const { ledger } = this;
    await this.until('lost writes are repeated', () =>
      this.lanes.every((lane) => ledger.next(lane) === ledger.reached(lane)),
    );
    this.#isWriting = false;
    await Promise.all([this.#publishing, ...this.writers.map((writer) => writer.end())]);
    this.#cast('dump', ['dump.js'], () => ({
      events: ledger.events + ledger.erased.length,
      patienceMs: PATIENCE_MS,
      readsReleased: true,
    }));
    await this.until('the store is read', () => this.#dump, 2 * PATIENCE_MS);
    return this.#dump;
  }

  /** Waits until every watch shows what its query gives. The writing must have ended. */
  async watchesAreCurrent(): Promise<void> {
    await this.until(
      "the administrator's watches are current",
      async () => (await this.ask('differingWatches')).length === 0,
    );
    await this.until("the reader's watches are current", () => {
      this.#reader.tell({ compareWatches: true });
      return sleep(200).then(() => this.#differing?.length === 0);
    });
  }

  /** Waits until each subscription has given exactly its tenant's events, but for those that were erased since. */
  async subscriptionsHave(log: readonly LoggedEvent[]): Promise<void> {
    const erased = new Set(this.ledger.erased);
    await this.until('every subscription has given its events', async () => {
      await sleep(200);
      return Object.entries<[number, string][]>(await this.ask('subscribed')).every(([tenant, given]) =>
        isDeepStrictEqual(
          given.filter(([sequence]) => !erased.has(sequence)),
          log.filter((event) => event.tenant === tenant).map(({ sequence, id }) => [sequence, id]),
        ),
      );
    });
  }

  async stop(): Promise<void> {
    this.#isWriting = false;
    await Promise.all([this.#publishing, ...this.actors.map((actor) => actor.end('SIGKILL'))]);
  }

  #cast(name: string, args: string[], own = (): object => ({})): Actor {
    const { directory, servers } = this.#setting;
    const database = servers.routes[this.actors.length % servers.routes.length];
    const release = () => ({ version: this.badVersions.get(name) ?? this.version, isBad: this.badVersions.has(name) });
    const settings = () => ({ database, redis: servers.redis.url, leaseMs: LEASE_MS, release: release(), ...own() });
    const actor = new Actor({ name, directory, args, settings, onReport: (message) => this.#hear(message) });
    this.actors.push(actor);
    return actor;
  }

  #hear({ acknowledged, refused, read, rebuilt, overtook, dump, differing, answer, violation, failovers }: any): void {
    if (answer) this.#answers[answer.id - 1]!(answer);
    if (acknowledged) this.#reader.tell(this.ledger.add(acknowledged));
    if (refused) this.counts.refused++;
    if (read) this.counts[read as 'fresh' | 'stale']++;
    if (rebuilt) this.counts.rebuilds++;
    if (overtook) this.counts.catchUps++;
    if (dump) this.#dump = dump;
    if (differing) this.#differing = differing;
    // A write that was acknowledged before a failover may rightly be gone.
    if (violation && (failovers ?? this.ledger.failovers) === this.ledger.failovers)
      this.#setting.violations.push(violation);
  }

  /** As another service would, with no deduplication id: a repeat is the log's to notice. */
  async #publish(nats: Nats): Promise<void> {
    for (let n = 0; this.#isWriting; await sleep(PAUSE_MS.postgres)) {
      const { tenant, events, isSentTwice } = writeOf(this.#setting.seed, 'nats', n);
      for (const event of isSentTwice ? [...events, ...events] : events)
        await nats.publish('in.events', JSON.stringify({ ...event, tenantId: tenant }));
      this.ledger.add({ lane: 'nats', n: n++ });
    }
  }
}
