import Sqlite from 'better-sqlite3';
import pg from 'pg';
import { onTestFinished } from 'vitest';
import type { App, NewEvent, OutboxResult } from '../../src/index.js';

export interface Application {
  readonly connection: any;
  sql(text: string): Promise<unknown>;
  append(events: NewEvent[], tenant?: string): Promise<OutboxResult>;
  /** One transaction that only appends. */
  commit(events: NewEvent[], tenant?: string): Promise<OutboxResult>;
}

/** An application's own connection to the store's database. */
export async function connectApplication(target: string, app: App): Promise<Application> {
  const connection: any = target.startsWith('postgres') ? new pg.Client(target) : new Sqlite(target);
  await connection.connect?.();
  onTestFinished(() => void (connection.end ?? connection.close).call(connection));
  const application: Application = {
    connection,
    sql: async (text) => (connection.query ?? connection.exec).call(connection, text),
    append: async (events, tenant = 'acme') => app.tenant(tenant).append(events, { transaction: connection }),
    async commit(events, tenant) {
      await application.sql('begin');
      const result = await application.append(events, tenant);
      await application.sql('commit');
      return result;
    },
  };
  return application;
}

export async function idsInLog(app: App, tenant = 'acme'): Promise<string[]> {
  return (await app.tenant(tenant).read({ limit: 100_000 })).events.map(({ id }) => id);
}

export const note = (id: string, payload = ''): NewEvent => ({ id, type: 'note', payload });
