// What happens to a store in its life: it loses writes, gets new code, and has events erased. Each of these checks its
// own outcome at once, and the comparison at the end of the run finds whatever else it has harmed.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Kind, Roll } from './faults.js';
import { TENANTS } from './project/workload.js';
import { LEASE_MS, type Stage } from './stage.js';

export function storeFaults(stage: Stage): Record<string, Kind> {
  const { workers, writers } = stage;
  let people = 0;
  let failovers = 0;
  let versions = 1;
  const release = (roll: Roll): Release => ({ worker: workers[roll(workers.length)]!, version: ++versions });
  const releasing = (run: typeof goodRelease, next: Release) => ({
    targets: ['release', next.worker.name],
    inject: () => run(stage, next),
  });
  return {
    'lossy failover'(roll) {
      const person = personOf(roll, people++);
      // Every other failover meets faults of the workers too.
      const sparesWorkers = failovers++ % 2 === 0;
      const undone = sparesWorkers
        ? undoneRelease(stage, release(roll))
        : undoneErasure(stage, personOf(roll, people++));
      const spared = [...writers, ...(sparesWorkers ? workers : [])].map(({ name }) => name);
      return {
        targets: ['postgres', 'release', 'erasure', ...spared],
        inject: () => failOver(stage, person, undone),
      };
    },
    'good release': (roll) => releasing(goodRelease, release(roll)),
    'bad release': (roll) => releasing(badRelease, release(roll)),
    erasure(roll) {
      const [person, wait] = [personOf(roll, people++), roll(2) === 0];
      return { targets: ['erasure'], inject: () => erase(stage, person, wait) };
    },
  };
}

/**
 * Somebody whose events must not last. They have a task of their own, and also change rows that others write. Their erasure
 * recomputes their tenant, which would mend what earlier faults had damaged. So half of the tenants have no such people.
 */
function personOf(roll: Roll, number: number) {
  const [tenant, taskId, shared] = [TENANTS[roll(TENANTS.length / 2)]!, `gone${number}`, `t${roll(40)}`];
  const version = 1e9 + number;
  const saved = { projectId: 'p0', title: taskId, version };
  const events = [
    ['task.saved', { ...saved, taskId }],
    ['task.saved', { ...saved, taskId: shared }],
    ['task.commented', { taskId: shared }],
    ['project.saved', { projectId: 'p1', name: taskId, version }],
    ['paid', { account: 'a0', amount: 7 }],
    ['ticked', { lane: taskId }],
  ].map(([type, data], index) => ({ id: `${taskId}-0-${index}`, type, data: { ...(data as object), owner: tenant } }));
  return { tenant, taskId, events, identifiers: { person: taskId } };
}

type Person = ReturnType<typeof personOf>;
type Worker = Stage['workers'][number];

interface Release {
  readonly worker: Worker;
  readonly version: number;
}

/** Work that a failover undoes, and that the store must then do again by itself. */
interface Undone {
  prepare?(): Promise<unknown>;
  run(): Promise<unknown>;
  isRepeated(): Promise<unknown>;
}

function undoneRelease(stage: Stage, release: Release): Undone {
  return { run: () => goodRelease(stage, release), isRepeated: () => isLive(stage, release.version) };
}

function undoneErasure(stage: Stage, person: Person): Undone {
  return {
    prepare: async () => stage.ledger.erased.push(...(await introduce(stage, person)).sequences),
    run: () => stage.ask('erase', { ...person, wait: false }),
    async isRepeated() {
      const isBack = async () => (await stage.ask('read', { ...person, query: queryFor(person) })).events.length > 0;
      await stage.until(`${person.taskId} is erased again`, async () => !(await isBack()));
      await isErased(stage, person);
    },
  };
}

const DOMAINS = ['board', 'rebuilt'];

const queryFor = ({ taskId }: Person) => [{ identifiers: [{ name: 'person', value: taskId }] }];

function check(isSo: unknown, violation: string): void {
  if (!isSo) throw new Error(violation);
}

/** The status takes many queries, so it is polled at a slower pace than the rest. */
function statusOf(stage: Stage): Promise<any> {
  return sleep(150).then(() => stage.ask('status'));
}

/** Appends the person's events, and waits until the table shows them. */
async function introduce(stage: Stage, person: Person): Promise<{ token: string; sequences: number[] }> {
  const written = await stage.ask('append', person);
  await stage.until(`${person.taskId} is applied`, async () => {
    const { row, stale } = await stage.ask('find', { ...person, token: written.token });
    check(row || stale, `A fresh read lacks ${person.taskId}`);
    return !stale;
  });
  await stage.until(`a watch shows ${person.taskId}`, () => stage.ask('isWatched', person));
  return written;
}

function leavesWatch(stage: Stage, person: Person): Promise<void> {
  return stage.until(`${person.taskId} has left the watch`, async () => !(await stage.ask('isWatched', person)));
}

/** The other processes stay up. The writers come back as new processes, and repeat what may be lost. */
async function failOver(stage: Stage, person: Person, undone: Undone): Promise<void> {
  const { ledger, servers, writers } = stage;
  const { tenant, taskId } = person;
  await undone.prepare?.();
  // A copy from before a domain's first delivery knows no sender, whose records it could retract.
  await stage.until('both domains have sent', () =>
    DOMAINS.every((table) => Object.keys(stage.received()).some((key) => key.startsWith(`feed ${table} `))),
  );
  const safe = ledger.mark();
  await servers.lossy.copy();
  const { token, sequences } = await introduce(stage, person);
  const { condition } = await stage.ask('read', { tenant, query: queryFor(person) });
  await undone.run();
  // The feed's sender may be down, and then the failover comes first.
  const isSent = () => DOMAINS.some((table) => stage.received()[`feed ${table} ${tenant} ${taskId}`]);
  for (let waitedMs = 0; waitedMs < LEASE_MS && !isSent(); waitedMs += 20) await sleep(20);

  await Promise.all(writers.map((writer) => writer.end('SIGKILL')));
  ledger.rewind(safe);
  await servers.lossy.goBack();
  for (const writer of writers) writer.start();
  await stage.until('the log has reused the lost sequences', () => ledger.lastSequence > sequences.at(-1)!);
  // Until then, mere lag would make the lost token stale.
  await hasApplied(stage, 'board', sequences.at(-1)!);

  const { row, stale } = await stage.ask('find', { ...person, token });
  check(!row, `The table still has ${taskId}, whose events were lost`);
  check(stale, `The token of ${taskId}, whose events were lost, reads as fresh`);
  await leavesWatch(stage, person);
  const guarded = { tenant, events: [{ ...person.events[2], id: `${taskId}-1-0` }], conditions: [condition] };
  const outcome = await stage.ask('append', guarded).catch((error) => error);
  check(outcome.code === 'CONDITION_FAILED', `A condition from lost history gave ${JSON.stringify(outcome)}`);
  await stage.until(`the receiver is told that ${taskId} is gone`, () => !isSent());
  await undone.isRepeated();
}

/** With `wait` the eraser does what it can itself. Without, it is all left to the workers. */
async function erase(stage: Stage, person: Person, wait: boolean): Promise<void> {
  const { sequences } = await introduce(stage, person);
  stage.ledger.erased.push(...sequences);
  await stage.ask('erase', { ...person, wait });
  await isErased(stage, person);
}

async function isErased(stage: Stage, person: Person): Promise<void> {
  await stage.until(`${person.taskId} is erased`, async () => {
    const { erasures } = await statusOf(stage);
    return erasures.every(({ pending }) => pending.every((name) => name === 'files'));
  });
  check(!(await stage.ask('find', person)).row, `The table still has ${person.taskId}, whose erasure is finished`);
  await leavesWatch(stage, person);
}

async function generationsOf(stage: Stage, table = 'released'): Promise<any[]> {
  return (await statusOf(stage)).readModels.filter(({ name }) => name === table);
}

function hasApplied(stage: Stage, table: string, sequence: number): Promise<void> {
  return stage.until(`${table} has applied event ${sequence}`, async () =>
    (await generationsOf(stage, table)).some(({ state, position }) => state === 'live' && position >= sequence),
  );
}

async function restart(worker: Worker): Promise<void> {
  await worker.end('SIGTERM');
  worker.start();
}

/** One worker gets the new version now, and each of the others when a fault next restarts it. */
async function goodRelease(stage: Stage, { worker, version }: Release): Promise<void> {
  stage.version = version;
  await restart(worker);
  await isLive(stage, version);
}

function isLive(stage: Stage, version: number): Promise<void> {
  return stage.until(`version ${version} is live`, async () =>
    (await generationsOf(stage)).some((each) => each.state === 'live' && each.version === version),
  );
}

/** One worker gets a version that fails on old events, and is rolled back once that has been refused. */
async function badRelease(stage: Stage, { worker, version }: Release): Promise<void> {
  // A swap is refused only for events that the live version has applied, and early in a run it may have applied none.
  await hasApplied(stage, 'released', stage.ledger.lastSequence);
  stage.badVersions.set(worker.name, version);
  await restart(worker);
  await stage.until(`version ${version} is refused`, async () => {
    const generations = await generationsOf(stage);
    const live = generations.find(({ state }) => state === 'live');
    check(live.version === stage.version, `Version ${live.version}, which fails on old events, was swapped in`);
    return generations.some((each) => each.state === 'refused' && each.version === version);
  });
  stage.badVersions.delete(worker.name);
  await restart(worker);
}
