import { Backoff } from '../common/backoff.js';
import { detached } from '../common/text.js';
import type { LogEntry } from '../log/log-entry.js';
import { type Checkpoint, lowestPosition, partitionOf } from './checkpoints.js';
import type { Consumer } from './consumer.js';
import type { Generation } from './generations.js';

/** What this process knows of one generation that it can apply events to. */
export class Follower {
  readonly consumer: Consumer;
  readonly backoff = new Backoff();
  /** They are called for each checkpoint move that this process commits, with the argument of `Assignment.moved`. */
  readonly moveListeners = new Set<(appliedIn: string | undefined) => void>();
  generation: Generation;
  /** By partition. */
  checkpoints: readonly Checkpoint[] = [];
  /** Events that it has yet to reach, and must pass over. */
  discarded: ReadonlySet<number> | undefined;
  /** Its pass over the log, which is its part in a shared scan, while one is under way. It never rejects. */
  pass: Promise<void> | undefined;
  /** By partition, the passes of those that were set aside, and that `pass` leaves out meanwhile. They never reject. */
  readonly aside = new Map<number, Promise<void>>();
  /** True when the log may hold something new for it. */
  due = true;
  /** True once it has lost a compare-and-swap or its leases have changed, until its checkpoints are loaded again. */
  hasStaleCheckpoints = false;
  /** When it last lost a compare-and-swap, and with that the work of a batch. */
  interruptedAt = Number.NEGATIVE_INFINITY;
  /** What a `catchUp()` is waiting for. Background passes take along the partitions that are short of it, leased or not. */
  goal = 0;
  /** When it last took checkpoints that somebody else had changed, as a time of `performance.now()`. */
  adoptedAt = 0;
  /** For a checkpoint, a later sequence up to which its partition is known to have nothing to apply. */
  readonly #reached = new WeakMap<Checkpoint, number>();
  /** By partition, the revisions that were known to be stored when the last load ended, and so before the next began. */
  #stored: readonly number[] = [];

  constructor(generation: Generation, consumer: Consumer) {
    this.generation = generation;
    this.consumer = consumer;
  }

  get position(): number {
    return lowestPosition(this.checkpoints);
  }

  /** How far the partition has come, which its checkpoint may not say yet. */
  reached(checkpoint: Checkpoint): number {
    return Math.max(checkpoint.position, this.#reached.get(checkpoint) ?? 0);
  }

  reach(checkpoints: readonly Checkpoint[], sequence: number): void {
    for (const checkpoint of checkpoints) this.#reached.set(checkpoint, sequence);
  }

  /** Resolves when the passes that are now under way have ended. */
  settled(): Promise<unknown> {
    return Promise.all([this.pass, ...this.aside.values()]);
  }

  /** Takes checkpoints that were loaded from the store. Two loads must not overlap. */
  adopt(loaded: readonly Checkpoint[]): void {
    if (!this.pass) this.#take(loaded);
    this.#stored = this.checkpoints.map(({ revision }) => revision);
  }

  /**
   * A load may have begun before this follower's last commit, so a lower revision is normally ignored. If the follower
   * had passed that revision before the load began, the database has gone back, as in a failover. The lower revision is
   * then adopted, since no compare-and-swap would succeed otherwise.
   */
  #take(loaded: readonly Checkpoint[]): void {
    const before = this.checkpoints;
    this.checkpoints = loaded.map((checkpoint) => {
      const known = this.checkpoints[checkpoint.partition];
      const hasGoneBack = checkpoint.revision < (this.#stored[checkpoint.partition] ?? 0);
      const isSame = known?.revision === checkpoint.revision && known.position === checkpoint.position;
      if (known && (isSame || known.revision > checkpoint.revision) && !hasGoneBack) return known;
      this.due = true;
      return checkpoint;
    });
    if (this.checkpoints.some((checkpoint, index) => checkpoint !== before[index])) {
      this.adoptedAt = performance.now();
      this.consumer.forget?.();
      this.consumer.changes?.forget();
    }
    this.hasStaleCheckpoints = false;
  }
}

/** The partitions of one follower that a pass over the log applies. */
export class Assignment {
  readonly follower: Follower;
  readonly checkpoints: readonly Checkpoint[];
  /** Whether a slow partition may be set aside for a scan of its own. Only background work can wait for such scans. */
  maySetAside = false;
  /** After this sequence the assignment needs every event, whatever its tenant. */
  readonly #everyAfter: number;
  readonly #byTenant = new Map<string, Checkpoint | undefined>();

  constructor(follower: Follower, checkpoints: readonly Checkpoint[] = follower.checkpoints) {
    this.follower = follower;
    this.checkpoints = checkpoints;
    const hasAll = checkpoints.length === follower.checkpoints.length;
    this.#everyAfter = hasAll ? Math.max(...checkpoints.map(({ position }) => position)) : Number.POSITIVE_INFINITY;
  }

  get position(): number {
    return lowestPosition(this.checkpoints);
  }

  /** Whether the event is in one of these partitions, and neither applied nor discarded. */
  needs({ sequence, tenantId }: LogEntry): boolean {
    if (this.follower.discarded?.has(sequence)) return false;
    if (sequence > this.#everyAfter) return true;
    if (!this.#byTenant.has(tenantId)) {
      const own = partitionOf(tenantId, this.follower.checkpoints.length);
      this.#byTenant.set(
        detached(tenantId),
        this.checkpoints.find(({ partition }) => partition === own),
      );
    }
    return sequence > (this.#byTenant.get(tenantId)?.position ?? Number.POSITIVE_INFINITY);
  }

  /** Mirrors a committed `moveCheckpoints`. `appliedIn` is the store's ID, if known, when no event was parked on the way. */
  moved(position: number, appliedIn?: string): void {
    for (const checkpoint of this.checkpoints) {
      checkpoint.position = Math.max(checkpoint.position, position);
      checkpoint.revision++;
    }
    for (const listener of this.follower.moveListeners) listener(appliedIn);
  }
}
