import { column, defineConfig, defineEvent, defineTable, delta, fullState, group, lookup, tombstone } from 'diascope';
import { z } from 'zod';

// A file's version is the number of its commit along the first parents, so events need no order.
export const FileSaved = defineEvent(
  'git.file.saved.v1',
  z.object({ path: z.string(), version: z.int(), mode: z.string(), blob: z.string(), commit: z.string() }),
);
export const FileDeleted = defineEvent('git.file.deleted.v1', z.object({ path: z.string(), version: z.int() }));
export const CommitRecorded = defineEvent(
  'git.commit.recorded.v1',
  z.object({ commit: z.string(), version: z.int(), subject: z.string(), committedAt: z.coerce.date() }),
);
export const FileTouched = defineEvent('git.file.touched.v1', z.object({ path: z.string() }));

/** The files of the newest commit, each with its number of changes and the commit that last changed it. */
export const files = defineTable('git.files', {
  key: { path: column.text() },
  groups: {
    file: group({
      version: 'version',
      owns: { mode: column.text(), blob: column.text(), commit: column.text() },
      on: [fullState(FileSaved, (e) => ({ mode: e.mode, blob: e.blob, commit: e.commit })), tombstone(FileDeleted)],
    }),
    churn: group({ owns: { changes: column.integer() }, on: [delta(FileTouched, () => ({ changes: 1 }))] }),
    lastCommit: lookup({
      by: 'commit',
      version: 'version',
      owns: { subject: column.text(), committedAt: column.timestamp() },
      on: [fullState(CommitRecorded, (e) => ({ subject: e.subject, committedAt: e.committedAt }))],
    }),
  },
});

export default defineConfig({ tables: [files] });
