import { execFile } from 'node:child_process';
import { mkdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { packageRoot, type UserProject } from './user-project.js';

/** Gives a user's project more of this checkout's packages. */
export function linkPackages({ directory }: UserProject, names: string[]): void {
  for (const name of names) {
    const link = join(directory, 'node_modules', name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(packageRoot, 'node_modules', name), link, 'junction');
  }
}

/** What the strict compiler says of a project's TypeScript files: nothing, when they are right. */
export async function compile(project: UserProject, options: object = {}): Promise<string> {
  const compilerOptions = {
    target: 'es2023',
    lib: ['esnext'],
    module: 'nodenext',
    types: ['node'],
    typeRoots: [join(packageRoot, 'node_modules/@types')],
    strict: true,
    noUncheckedIndexedAccess: true,
    verbatimModuleSyntax: true,
    skipLibCheck: true,
    noEmit: true,
    ...options,
  };
  project.write('tsconfig.json', JSON.stringify({ compilerOptions }));
  return promisify(execFile)(join(packageRoot, 'node_modules/.bin/tsc'), [], { cwd: project.directory }).then(
    () => '',
    (error) => error.stdout || String(error),
  );
}
