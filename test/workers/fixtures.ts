import { z } from 'zod';
import { type App, column, defineEvent, defineTable, delta, group } from '../../src/index.js';
import { type Running, userProject } from '../support/user-project.js';

/** No lease expires within a test, so whatever changes hands was handed over. */
export const FOR_EVER = 3_600_000;
export const TENANTS = Array.from({ length: 24 }, (_, index) => `t${index}`);

export const Counted = defineEvent('counted', z.object({ key: z.string() }));

export const counter = (name = 'counts', { version = 1, onEvent = (): unknown => undefined } = {}) =>
  defineTable(name, {
    version,
    key: { key: column.text() },
    groups: {
      total: group({
        owns: { count: column.integer() },
        on: [
          delta(Counted, () => {
            onEvent();
            return { count: 1 };
          }),
        ],
      }),
    },
  });
export const counts = counter();

/** Counts one for every tenant, and gives the tokens. */
export function countAll(app: App): Promise<string[]> {
  return Promise.all(TENANTS.map(async (id) => (await app.tenant(id).append([Counted({ key: 'k' })])).token));
}

/** The distinct counts of the tenants. */
export async function countsOf(app: App, table = counts): Promise<(number | undefined)[]> {
  const rows = await Promise.all(TENANTS.map((id) => app.tenant(id).table(table).get({ key: 'k' })));
  return [...new Set(rows.map((row) => row?.count))];
}

/** How many partitions of `name` each worker holds, oldest first. */
export async function sharesOf(app: App, name = 'counts'): Promise<number[]> {
  const { workers } = await app.status();
  return workers.map(({ leases }) => leases.find((lease) => lease.name === name)?.partitions.length ?? 0);
}

/** A project whose config has `counts`. */
export function counterProject(database: string, leaseMs: number) {
  const project = userProject();
  project.write(
    'config.js',
    `import { column, defineEvent, defineTable, delta, group } from 'diascope';
    import { z } from 'zod';
    export const Counted = defineEvent('counted', z.object({ key: z.string() }));
    const total = group({ owns: { count: column.integer() }, on: [delta(Counted, () => ({ count: 1 }))] });
    const counts = defineTable('counts', { key: { key: column.text() }, groups: { total } });
    export default { ...${JSON.stringify({ database, leaseMs })}, tables: [counts] };`,
  );
  return {
    cli: (...args: string[]) => project.cli([...args, '--config', 'config.js']),
    worker: (): Running => project.start(['run', '--config', 'config.js']),
    /** Runs `code` with an open `app`. */
    script: (code: string): Running =>
      project.node([
        project.write(
          'script.js',
          `import { open } from 'diascope';
          import config, { Counted } from './config.js';
          const app = await open(config);
          ${code}
          await app.close();`,
        ),
      ]),
  };
}
