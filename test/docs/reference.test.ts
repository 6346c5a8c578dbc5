import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { packageRoot } from '../support/user-project.js';
import { PAGES } from './pages.js';

const read = (...path: string[]) => readFileSync(join(packageRoot, ...path), 'utf8');
const found = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map(([, match]) => match!);

/** Texts in capitals that are other people's: methods, signals, system errors, variables and the like. */
const FOREIGN =
  /^(GET|HEAD|PUT|POST|DELETE|QUERY|LIMIT|JSON|HMAC|NFK[CD]|SHOP|SIG[A-Z]+|E(?!CHO)[A-Z]+|(SQLITE|DIASCOPE)_\w+)$/;

it('the page of error codes has each code of the source once, and no other', () => {
  const files = readdirSync(join(packageRoot, 'src'), { recursive: true, encoding: 'utf8' });
  const texts = files
    .filter((file) => file.endsWith('.ts'))
    .flatMap((file) => found(read('src', file), /'([A-Z][A-Z_]{3,})'/g));
  const cells = found(read('docs/reference/errors.md'), /^\| (`[^|]*)\|/gm);
  const documented = cells.flatMap((cell) => found(cell, /`(\w+)`/g));
  expect(documented.sort()).toEqual([...new Set(texts)].filter((text) => !FOREIGN.test(text)).sort());
});

it('every test that the guarantees name exists', () => {
  const links = [
    ...read('docs/reference/guarantees.md').matchAll(/\[([^\]]+)\]\(\.\.\/\.\.\/(test\/[^)]+\.test\.ts)\)/g),
  ];
  expect(links.length).toBeGreaterThan(50);
  const isTitle = (title: string, file: string) => ["'", '"'].some((quote) => read(file).includes(quote + title));
  expect(links.filter(([, title, file]) => !isTitle(title!, file!)).map(([link]) => link)).toEqual([]);
});

it('the page of limits leads to every topic that has some', () => {
  const topics = PAGES.filter((page) => page.startsWith('docs/') && /^## Limits$/m.test(read(page)));
  const linked = found(read('docs/reference/limits.md'), /\]\(([\w./-]+\.md)#limits\)/g).map((page) =>
    join('docs/reference', page),
  );
  expect(linked.sort()).toEqual(topics.sort());
});
