import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { packageRoot } from '../support/user-project.js';

export interface Block {
  readonly language: string;
  /** What follows the language on the opening fence. */
  readonly marks: string[];
  /** The line of the page on which the code starts. */
  readonly line: number;
  readonly code: string;
}

const files = readdirSync(join(packageRoot, 'docs'), { recursive: true, encoding: 'utf8' });
export const PAGES = ['README.md', ...files.filter((file) => file.endsWith('.md')).map((file) => `docs/${file}`)];

export function blocksOf(page: string): Block[] {
  const text = readFileSync(join(packageRoot, page), 'utf8');
  return [...text.matchAll(/^( *)```(\w*)(.*)\n([\s\S]*?)^\1```$/gm)].map(
    ({ 2: language, 3: marks, 4: code, index }) => ({
      language: language!,
      marks: marks!.split(' ').filter(Boolean),
      line: text.slice(0, index).split('\n').length + 1,
      code: code!,
    }),
  );
}

/** The blocks as one module, each on the lines that it has in the page, so that an error names the page's line. */
export function joined(blocks: Block[]): string {
  const text = blocks.reduce((all, { line, code }) => all + '\n'.repeat(line - all.split('\n').length) + code, '');
  return `${text}export {};\n`;
}

/** The file that a block is, when its first line is a comment that names one. */
export function fileOf({ code }: Block): string | undefined {
  return /^\/\/ ([\w./-]+\.ts)\n/.exec(code)?.[1];
}
