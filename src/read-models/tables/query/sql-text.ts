const MAX_CONTINUATIONS = 5000;
const MAX_LENGTH = 20_000;

/**
 * The start of a statement, which remembers how it has been continued. So queries of one form share one string, and it is
 * neither built nor hashed again: for a short read, that cost as much as the database's own work.
 */
export class SqlText {
  readonly text: string;
  readonly #next = new Map<unknown, Map<string | number, SqlText>>();
  /** Shared by all that continue one start. Callers choose the forms, so memory must not grow with them. */
  readonly #budget: { left: number };

  constructor(text: string, budget = { left: MAX_CONTINUATIONS }) {
    this.text = text;
    this.#budget = budget;
  }

  /** This text and then `more()`, which must depend on nothing but this text, `subject` and `verb`. */
  followedBy(subject: unknown, verb: string | number, more: () => string): SqlText {
    const byVerb = this.#next.get(subject);
    let next = byVerb?.get(verb);
    if (next) return next;
    next = new SqlText(this.text + more(), this.#budget);
    if (next.text.length <= MAX_LENGTH && this.#budget.left-- > 0)
      this.#next.set(subject, (byVerb ?? new Map<string | number, SqlText>()).set(verb, next));
    return next;
  }
}

/** A statement that is being written, and its parameters. */
export class SqlWriter {
  readonly parameters: unknown[];
  sql: SqlText;

  constructor(start: SqlText, parameters: unknown[]) {
    this.sql = start;
    this.parameters = parameters;
  }

  write(text: string): this {
    this.sql = this.sql.followedBy(undefined, text, () => text);
    return this;
  }

  /** As `write`, for a text that is worth making only once. It must follow from the statement so far, `name` and `subject`. */
  writeOnce(name: string | number, subject: unknown, text: () => string): this {
    this.sql = this.sql.followedBy(subject, name, text);
    return this;
  }
}
