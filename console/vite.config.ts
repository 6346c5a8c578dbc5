import { defineConfig } from 'vite';

// One script and one style sheet, which the server puts into its page.
export default defineConfig({
  logLevel: 'warn',
  // Otherwise a build under another NODE_ENV, as the tests make, has the sources' paths in it.
  oxc: { jsx: { development: false } },
  build: {
    outDir: '../dist/console',
    emptyOutDir: true,
    cssCodeSplit: false,
    modulePreload: false,
    license: { fileName: 'licenses.md' },
    rolldownOptions: {
      input: `${import.meta.dirname}/main.tsx`,
      output: { entryFileNames: 'console.js', assetFileNames: 'console[extname]' },
    },
  },
});
