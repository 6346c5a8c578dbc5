import { column, defineTable, delta, fullState, group } from '../../src/index.js';
import { CommentAdded, TaskSaved } from '../tables/taskboard.js';

/** A counter beside a last value. Its mapper throws for the counts in `broken`, until a test takes them out. */
export function fragileTable(broken: Set<number>, name = 'ops.fragile') {
  return defineTable(name, {
    key: { taskId: column.text() },
    groups: {
      activity: group({
        owns: { comments: column.integer() },
        on: [
          delta(CommentAdded, (e) => {
            if (broken.has(e.count)) throw new Error(`cannot count ${e.count}`);
            return { comments: e.count };
          }),
        ],
      }),
      task: group({
        version: 'version',
        owns: { title: column.text() },
        on: [fullState(TaskSaved, (e) => ({ title: e.title }))],
      }),
    },
  });
}

export const comments = (...counts: number[]) => counts.map((count) => CommentAdded({ taskId: 't1', count }));
