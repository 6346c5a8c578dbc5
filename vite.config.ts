// Bundles the package into dist/, because Node.js takes far longer to load hundreds of small modules than a few large ones.
// The code is not minified, and a comment names the source file of each part.
import { defineConfig, type Rolldown } from 'vite';
import manifest from './package.json' with { type: 'json' };

const sourceOf = (built: string): string => built.replace(/^(\.\/)?dist(.*)\.js$/, `${import.meta.dirname}/src$2.ts`);

/** `runner/threads` starts this file by its path. */
const THREAD = ['dist/interfaces/thread.js'];

const entries = [manifest.exports, manifest.bin, THREAD]
  .flatMap((paths) => Object.values(paths))
  .flatMap((target) => (typeof target === 'string' ? target : Object.values(target)))
  .filter((path) => path.endsWith('.js'));

/** The modules that loading `id` loads. */
function loadedWith(id: string, graph: Rolldown.ChunkingContext): Set<string> {
  const ids = new Set([id]);
  for (const each of ids) for (const imported of graph.getModuleInfo(each)?.importedIds ?? []) ids.add(imported);
  return ids;
}

let loaded: Set<string>[] | undefined;

/** The library is three chunks, so that the entries for browsers get nothing that needs Node.js. The rest splits by use. */
function chunkOf(id: string, graph: Rolldown.ChunkingContext): string | undefined {
  loaded ??= ['index', 'interfaces/client/index', 'definitions'].map((entry) =>
    loadedWith(sourceOf(`dist/${entry}.js`), graph),
  );
  const [inLibrary, inClient, inDefinitions] = loaded.map((ids) => ids.has(id));
  if (!inLibrary) return undefined;
  if (inClient) return 'common';
  return inDefinitions ? 'definitions' : 'library';
}

export default defineConfig({
  logLevel: 'warn',
  // Kysely alone is 250 modules. Every other package is loaded from where it is installed.
  ssr: { noExternal: ['kysely'] },
  build: {
    ssr: true,
    target: 'node20.19',
    emptyOutDir: false,
    license: { fileName: 'licenses.md' },
    rolldownOptions: {
      input: Object.fromEntries(entries.map((path) => [path.replace(/^(\.\/)?dist\/|\.js$/g, ''), sourceOf(path)])),
      external: /console\/assets\.js$/,
      makeAbsoluteExternalsRelative: false,
      // An entry keeps its 'use client', although the bundler warns that it may not.
      onLog: (level, log, print) => (log.code === 'MODULE_LEVEL_DIRECTIVE' ? undefined : print(level, log)),
      preserveEntrySignatures: 'allow-extension',
      output: {
        chunkFileNames: 'chunks/[name].js',
        paths: (id) => id.replace(/.*(?=console\/assets\.js$)/, '../'),
        minifyInternalExports: false,
        codeSplitting: { includeDependenciesRecursively: false, groups: [{ name: chunkOf, debugName: 'library' }] },
      },
    },
  },
});
