import { readdirSync } from 'node:fs';

const folder = new URL('../rows/', import.meta.url);

/** The rows of every file in `rows/` whose names hold every filter, in any case. */
export async function findRows(filters) {
  const rows = [];
  for (const file of readdirSync(folder).sort()) {
    const module = new URL(file, folder).href;
    rows.push(...(await import(module)).default.map((row) => ({ ...row, module })));
  }
  return rows.filter(({ name }) => filters.every((filter) => name.toLowerCase().includes(filter.toLowerCase())));
}
