// A page's `ts` blocks are one program. A block that starts with a comment such as `// diascope.config.ts` is that file
// instead. One that is fenced as `ts no-run` is only compiled. Every page can import the sample model.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { compile, linkPackages } from '../support/compile.js';
import { packageRoot, userProject } from '../support/user-project.js';
import { blocksOf, fileOf, joined, PAGES } from './pages.js';

const { dependencies, peerDependencies } = JSON.parse(readFileSync(join(packageRoot, 'package.json'), 'utf8'));
const { zod: _, ...installed } = { ...dependencies, ...peerDependencies, 'drizzle-orm': '*' };
const project = userProject();
linkPackages(project, Object.keys(installed));

const [sampleModel] = blocksOf('docs/guides/sample-model.md');

// Getting started has a test of its own, which also runs its commands.
const programs = PAGES.filter((page) => page !== 'docs/start/getting-started.md').flatMap((page) => {
  const folder = page.replace(/\.md$/, '').replaceAll('/', '-');
  const blocks = blocksOf(page).filter(({ language }) => language === 'ts' || language === 'typescript');
  if (blocks.length === 0) return [];
  if (blocks.some(({ code }) => code.includes('/desk'))) project.write(`${folder}/desk.ts`, sampleModel!.code);
  for (const block of blocks.filter(fileOf)) project.write(`${folder}/${fileOf(block)}`, block.code);
  const running = blocks.filter(({ marks }) => !marks.includes('no-run'));
  project.write(`${folder}/compiled.ts`, joined(blocks.filter((block) => !fileOf(block))));
  project.write(`${folder}/run.ts`, joined(running.filter((block) => !fileOf(block))));
  const files = [...running.flatMap((block) => fileOf(block) ?? []), 'run.ts'];
  return [{ page, folder, files }];
});

async function run({ folder, files }: (typeof programs)[number]): Promise<void> {
  const directory = join(project.directory, folder);
  const modules = files.map((file) => join(directory, file.replace(/\.ts$/, '.js')));
  const main = `process.chdir(${JSON.stringify(directory)}); for (const file of ${JSON.stringify(modules)}) await import(file);`;
  const guard = new URL('own-servers-only.js', import.meta.url).href;
  const env = { REDIS_URL: '' };
  const { code, stderr } = await project.node(['--import', guard, '--input-type=module', '-e', main], { env }).exited;
  expect(code, stderr).toBe(0);
}

let errors: string;
beforeAll(async () => {
  // The guide to Next.js imports through that framework's usual alias.
  errors = await compile(project, { noEmit: false, paths: { '@/*': ['./docs-guides-nextjs/*.ts'] } });
});

describe('the samples', () => {
  it('are found, and compile', () => {
    expect(programs.map(({ page }) => page)).toContain('docs/guides/tables.md');
    expect(errors).toBe('');
  });

  it.each(programs)('of $page run to their end', (each) => run(each));
});
