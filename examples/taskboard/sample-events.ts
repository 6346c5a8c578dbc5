import type { NewEvent } from 'diascope';
import { CommentAdded, ProjectSaved, TaskDeleted, TaskSaved } from './diascope.config.js';

const project = (projectId: string, version: number, name: string) =>
  ProjectSaved({ projectId, version, name }, { id: `${projectId}@${version}` });
const task = (taskId: string, version: number, projectId: string, title: string, status: 'open' | 'doing' | 'done') =>
  TaskSaved({ taskId, version, projectId, title, status }, { id: `${taskId}@${version}` });
const comment = (id: string, taskId: string, text: string) => CommentAdded({ taskId, text }, { id });

/** Each tenant's events, delivered as badly as a queue might. They have ids, so a second run stores nothing. */
export const sampleEvents: Record<string, NewEvent[]> = {
  acme: [
    // A comment comes before its task, and a task before its project.
    comment('c1', 't1', 'Keep the old logo?'),
    task('t1', 1, 'p1', 'Redraw the home page', 'doing'),
    // The rename overtakes the first name.
    project('p1', 2, 'Website'),
    project('p1', 1, 'Untitled'),
    project('p2', 1, 'Billing'),
    // One comment is delivered twice.
    comment('c2', 't1', 'Yes.'),
    comment('c2', 't1', 'Yes.'),
    // A task moves to another project.
    task('t2', 1, 'p1', 'Send invoices by email', 'open'),
    task('t2', 2, 'p2', 'Send invoices by email', 'done'),
    // A late save does not bring a deleted task back.
    TaskDeleted({ taskId: 't3', version: 2 }, { id: 't3@2' }),
    task('t3', 1, 'p1', 'Add a splash screen', 'open'),
    task('t4', 1, 'p2', 'Round taxes by line', 'open'),
  ],
  // The same ids in another tenant name other things.
  globex: [
    project('p1', 1, 'Warehouse'),
    task('t1', 1, 'p1', 'Label the shelves', 'done'),
    task('t2', 1, 'p1', 'Count the stock', 'doing'),
    comment('c1', 't2', 'Aisle 4 is left.'),
  ],
};
