import { groupBy } from '../../common/group-by.js';
import type { Executor } from '../../db/database.js';
import { generationsInUse } from '../../runner/generations.js';
import { describeDoubts, loadDoubts } from './doubts.js';
import { loadTasks, STANDBYS, taskOwnerOf } from './erasure-tasks.js';
import type { ErasureStatus } from './erasure-types.js';
import { type Holders, loadReceivers } from './holders.js';

export async function unfinishedErasures(db: Executor, holders: Holders): Promise<ErasureStatus[]> {
  const [tasks, doubts] = [await loadTasks(db), await loadDoubts(db)];
  if (tasks.length + doubts.length === 0) return [];
  const receivers = (await loadReceivers(db, holders)).map((each) => ({ id: taskOwnerOf(each), name: each.name }));
  const owners = [...(await generationsInUse(db)), ...receivers];
  const tenants = new Map([...tasks, ...doubts].map(({ erasure, tenant }) => [erasure, tenant]));
  const [tasksOf, doubtsOf] = [groupBy(tasks, ({ erasure }) => erasure), groupBy(doubts, ({ erasure }) => erasure)];
  return [...tenants].map(([id, tenantId]) => {
    const tasksLeft = tasksOf.get(id)?.filter(({ state }) => state !== 'lingering') ?? [];
    const unreplicated = tasksOf.get(id)?.filter(({ standby_position }) => standby_position !== null) ?? [];
    const waiting = [
      ...owners.flatMap(({ id, name }) =>
        tasksLeft.filter(({ generation }) => generation === id).map(({ reason }) => ({ name, reason })),
      ),
      ...describeDoubts(doubtsOf.get(id) ?? []),
      ...unreplicated.map(({ reason }) => ({ name: STANDBYS, reason })),
    ];
    const pending = waiting.length > 0 ? [...new Set(waiting.map(({ name }) => name))] : ['files'];
    return { id, tenantId, pending, reasons: waiting.flatMap(({ name, reason }) => (reason ? { name, reason } : [])) };
  });
}
