import { hash } from 'node:crypto';
import Sqlite from 'better-sqlite3';
import type { EventRecord } from '../../db/log-store.js';
import { DiascopeError } from '../../errors.js';
import type { NewEvent } from '../../events/envelope.js';
import { show } from '../../text.js';

export interface SpooledEvent extends NewEvent {
  readonly tenantId: string;
  readonly line: number;
  /** Its place among the input's events, which blank lines do not move. */
  readonly ordinal: number;
}

const TABLES = `
  pragma journal_mode = off;
  create table pages (events text);
  create table ids (tenant text, id text, line integer, content text, occurred_at integer);
  begin`;

const DIFFERING = `
  select tenant, id from ids group by tenant, id
  having min(content) <> max(content) or min(occurred_at) <> max(occurred_at) order by max(line) limit 1`;

const FIRST_OF_EACH = `
  select min(line) from ids where tenant = @tenant and id = @id group by content, occurred_at order by 1 limit 10`;

/**
 * Holds checked events until the whole input is known to be good. It is a nameless SQLite database: that spills to a
 * private temporary file, sorts in bounded memory, and leaves nothing behind even when the process is killed.
 */
export class Spool {
  readonly #db = new Sqlite('').exec(TABLES);
  readonly #addPage = this.#db.prepare('insert into pages values (?)');
  readonly #addId = this.#db.prepare('insert into ids values (?, ?, ?, ?, ?)');

  add(page: readonly SpooledEvent[]): void {
    if (page.length > 0) this.#addPage.run(JSON.stringify(page));
  }

  noteId({ tenant, id, type, tags, payload, occurredAt }: EventRecord, line: number): void {
    this.#addId.run(tenant, id, line, hash('sha256', `${type}\0${tags}\0${payload}`, 'base64'), occurredAt);
  }

  /** Throws if two of the noted events share an id and differ. */
  checkIds(): void {
    const found = this.#db.prepare<[], { tenant: string; id: string }>(DIFFERING).get();
    if (!found) return;
    const lines = this.#db.prepare(FIRST_OF_EACH).pluck().all(found);
    throw new DiascopeError(
      'ID_CONFLICT',
      `line ${lines.join(' and line ')}: id ${show(found.id)} names events that differ. Give each an id of its own.`,
    );
  }

  *pages(): Generator<SpooledEvent[]> {
    const pages = this.#db.prepare<[], string>('select events from pages order by rowid').pluck();
    for (const page of pages.iterate()) yield JSON.parse(page);
  }

  close(): void {
    this.#db.close();
  }
}
