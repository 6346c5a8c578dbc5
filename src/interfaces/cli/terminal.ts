import { bigintsAsText } from '../../common/text.js';

/** What could move a terminal's cursor, or reorder the text on its screen. */
const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;
const WIDEST_COLUMN = 60;

/** `text` on one line, with control characters as escapes. Compact JSON stays JSON of the same value. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) =>
    character === '\n' ? '\\n' : `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** One line of JSON, with each bigint as a string of its digits. */
export function toJsonLine(value: unknown): string {
  return printable(JSON.stringify(value, bigintsAsText));
}

/** `12,000`. `toLocaleString` would load locale data, which takes a sixth of a short command's time. */
export function withCommas(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ',');
}

/** `1 event`, `12,000 events`. */
export function counted(count: number, noun: string): string {
  return `${withCommas(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** Lays rows out under the first one's keys. Later pages keep its widths, and no cell is ever cut short. */
export function tableLayout(firstPage: readonly object[]): { header: string; line: (row: object) => string } {
  const names = Object.keys(firstPage[0] ?? {});
  const cellsOf = (row: object): string[] => names.map((name) => toCell((row as Record<string, unknown>)[name]));
  const sample = [names, ...firstPage.map(cellsOf)];
  const widths = names.map((_, index) =>
    sample.reduce((widest, cells) => Math.max(widest, Math.min(cells[index]?.length ?? 0, WIDEST_COLUMN)), 0),
  );
  const join = (cells: readonly string[]): string =>
    cells
      .map((cell, index) => cell.padEnd(widths[index] ?? 0))
      .join('  ')
      .trimEnd();
  return { header: join(names.map(printable)), line: (row) => join(cellsOf(row)) };
}

function toCell(value: unknown): string {
  if (value instanceof Date) return value.toISOString();
  return typeof value === 'object' ? toJsonLine(value) : printable(String(value ?? ''));
}

export function logProgress({ position, head }: { readonly position: number; readonly head: number }): string {
  return `At ${withCommas(position)} of ${counted(head, 'event')}`;
}
