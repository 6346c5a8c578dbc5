// During a rollout, a generation passes over the event types that only another release reads, and its checkpoint moves
// all the same. A token for such an event must not count as applied. A process that defines the other release sees this
// from the two shapes. For those that do not, the new release records its new types on the live generation.
//
// A type that was in the log before is one that the old release writes without reading it. Its own tokens for that type
// must stay fresh, even if the new release is given up. So such a type counts only in the tokens of the new release.

import { digest } from '../common/digest.js';
import type { Database, Executor } from '../db/database.js';
import type { TokenClaim } from '../log/tokens.js';
import { fenceGeneration } from './checkpoints.js';
import { type Generation, generationsInUse, liveGeneration } from './generations.js';
import { type ReadModel, typesRead } from './read-model.js';

type Announced = [type: string, wasInLog: boolean];

/**
 * Records the types that this process's higher versions add, and names the live versions that lack them. It must run before
 * the process writes any event.
 */
export async function announceNewTypes(db: Database, models: readonly ReadModel[]): Promise<string[]> {
  const ahead: string[] = [];
  for (const live of models.length > 0 ? await generationsInUse(db) : []) {
    const model = models.find(({ name, version }) => name === live.name && version > live.version);
    if (!model || live.state !== 'live') continue;
    const lacking = typesLacking(live, model);
    if (lacking.length > 0) ahead.push(nameOf(live));
    const known = new Map(announcedTypes(live));
    const introduced: Announced[] = [];
    for (const type of lacking) if (!known.has(type)) introduced.push([type, await isInLog(db, type)]);
    if (introduced.length === 0) continue;
    await db.transaction(async (tx) => {
      await tx.lockSchema();
      const current = await liveGeneration(tx, live.name);
      if (current?.id !== live.id) return;
      // The generation's workers load it again before they commit another batch.
      await fenceGeneration(tx, live.id);
      const unread_types = JSON.stringify([...new Map([...introduced, ...announcedTypes(current)])]);
      await tx.run(tx.sql.updateTable('diascope_generations').set({ unread_types }).where('id', '=', live.id));
    });
  }
  return ahead;
}

/** The announced types that `next` passes over too, as it stores them when it replaces `old`. */
export function stillUnread(old: Generation, next: Generation): string | null {
  const types = announcedTypes(old).filter(([type]) => !typesRead(next)?.has(type));
  return types.length > 0 ? JSON.stringify(types) : null;
}

/** Whether the write has an event that the generation passes over, though `own` or a later release reads its type. */
export async function passesOver(
  db: Executor,
  generation: number,
  own: ReadModel | undefined,
  { first, last, ahead }: TokenClaim,
  tenant: string,
): Promise<boolean> {
  const [stored] = await db.all(db.sql.selectFrom('diascope_generations').selectAll().where('id', '=', generation));
  if (!stored) return false;
  const types = own ? typesLacking(stored, own) : [];
  for (const [type, wasInLog] of announcedTypes(stored))
    if (!wasInLog || ahead?.includes(nameOf(stored))) types.push(type);
  if (types.length === 0) return false;
  const ofWrite = eventsOf(db, types).where('tenant', '=', tenant).where('sequence', '>=', first);
  return (await db.all(ofWrite.where('sequence', '<=', last))).length > 0;
}

function typesLacking(generation: Generation, model: ReadModel): string[] {
  const read = typesRead(generation);
  return read ? [...(typesRead(model) ?? [])].filter((type) => !read.has(type)) : [];
}

function nameOf({ name, version }: Generation): string {
  return digest(`${version} ${name}`);
}

function announcedTypes({ unread_types }: Generation): Announced[] {
  return JSON.parse(unread_types ?? '[]');
}

async function isInLog(db: Executor, type: string): Promise<boolean> {
  return (await db.all(eventsOf(db, [type]))).length > 0;
}

function eventsOf({ sql }: Executor, types: readonly string[]) {
  const events = sql.selectFrom('diascope_events').select('sequence').where('payload', 'is not', null);
  return events.where('type', 'in', types).limit(1);
}
