import type { Transaction } from '../../db/database.js';
import { pagesOf } from '../../db/keyed-pages.js';
import type { Tag } from '../../events/tags.js';
import { indexTags, TAG_INDEX } from '../../log/tag-index.js';

const PAGE_SIZE = 2000;

type Found = [sequence: number, type: string, tags: string | null, time: number];

const SELECT = 'select e.sequence, e.type, e.tags, e.time';

export interface ErasedEvent {
  readonly sequence: number;
  readonly time: number;
  readonly tags: Tag[];
}

/** Whether stored tags hold all of the wanted ones. */
export function tagMatcher(tenant: string, wanted: readonly Tag[]): (tags: string | null) => boolean {
  const texts = indexTags(tenant, wanted).tags;
  return (tags) => texts.every((text) => tags?.includes(text));
}

/**
 * Takes payload and tags from the matching events after `after`, and deletes their dead letters in `generations`. With
 * `only`, it looks at no other sequences.
 */
export async function eraseEvents(
  tx: Transaction,
  tenant: string,
  wanted: readonly Tag[],
  after: number,
  generations: readonly number[],
  beforeErasing: (events: readonly ErasedEvent[]) => Promise<void>,
  only?: readonly number[],
): Promise<{ types: Map<string, number>; deadLetters: number }> {
  const { table, parameter, oneOf } = tx.dialect;
  const matches = tagMatcher(tenant, wanted);
  const types = new Map<string, number>();
  let deadLetters = 0;
  const pages = only
    ? [await eventsAt(tx, only)]
    : candidatePages(tx, tenant, after, indexTags(tenant, wanted).tagHashes[0]);
  for await (const candidates of pages) {
    const page = candidates.filter(([, , tags]) => matches(tags));
    if (page.length === 0) continue;
    for (const [, type] of page) types.set(type, (types.get(type) ?? 0) + 1);
    const tagged = page.map(([sequence, , tags, time]) => ({
      sequence,
      time,
      tags: JSON.parse(tags ?? '[]') as Tag[],
    }));
    await beforeErasing(tagged);
    await tx.deleteRows(
      TAG_INDEX,
      tagged.flatMap(({ sequence, tags }) => indexTags(tenant, tags).tagHashes.map((hash) => [hash, sequence])),
    );
    const { sql, parameter: sequences } = oneOf(
      'sequence',
      parameter(1),
      page.map(([sequence]) => sequence),
    );
    await tx.rows(`update ${table('diascope_events')} set payload = null, tags = null where ${sql} returning 1`, [
      sequences,
    ]);
    if (generations.length === 0) continue;
    const remove = `delete from ${table('diascope_dead_letters')} where generation in (${generations}) and ${sql}`;
    deadLetters += (await tx.rows(`${remove} returning 1`, [sequences])).length;
  }
  return { types, deadLetters };
}

async function eventsAt(tx: Transaction, sequences: readonly number[]): Promise<Found[]> {
  const { sql, parameter } = tx.dialect.oneOf('e.sequence', tx.dialect.parameter(1), sequences);
  const query = `${SELECT} from ${tx.dialect.table('diascope_events')} e where ${sql} and e.payload is not null`;
  return (await tx.rows(query, [parameter])) as Found[];
}

/** The tenant's events that are not yet erased: those under one hash of the tag index, or all. */
function candidatePages(
  tx: Transaction,
  tenant: string,
  after: number,
  hash: number | undefined,
): AsyncGenerator<Found[]> {
  const { table, parameter } = tx.dialect;
  const [one, two, three] = [1, 2, 3].map(parameter);
  const own = `e.tenant = ${one} and e.payload is not null`;
  const byTag = `${SELECT} from ${table('diascope_tags')} t cross join ${table('diascope_events')} e
    where ${own} and t.hash = ${two} and t.sequence > ${three} and e.sequence = t.sequence order by t.sequence`;
  const byType = `${SELECT} from ${table('diascope_events')} e
    where ${own} and (e.type, e.sequence) > (${two}, ${three}) order by e.type, e.sequence`;
  // The expression keeps the planner off the tenant's index, which still lists all that this transaction has erased.
  const newest = `${SELECT} from ${table('diascope_events')} e
    where e.tenant || '' = ${one} and e.payload is not null and e.sequence > ${two} order by e.sequence`;
  const query = ([sequence, type]: Found): [string, ...unknown[]] => {
    if (hash !== undefined) return [byTag, hash, sequence];
    return after === 0 ? [byType, type, sequence] : [newest, sequence];
  };
  return pagesOf<Found>(PAGE_SIZE, async (last = [after, '', null, 0]) => {
    const [sql, ...values] = query(last);
    return (await tx.rows(`${sql} limit ${PAGE_SIZE}`, [tenant, ...values])) as Found[];
  });
}
