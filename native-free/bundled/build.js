/** `node build.js <bundler> <esm|cjs> <folder>`: two minified entries, with skua inside the first. */
import { resolve } from 'node:path';
import { promisify } from 'node:util';

const [bundler, format, folder] = process.argv.slice(2);
const extension = format === 'esm' ? '.mjs' : '.cjs';
const entries = { main: resolve('main.js'), tasks: resolve('tasks.js') };

const builds = {
  async esbuild() {
    const { build } = await import('esbuild');
    await build({
      entryPoints: entries,
      bundle: true,
      minify: true,
      platform: 'node',
      format,
      outdir: folder,
      outExtension: { '.js': extension },
    });
  },

  async webpack() {
    const { default: webpack } = await import('webpack');
    const module = format === 'esm';
    const stats = await promisify(webpack)({
      mode: 'production',
      target: 'node20',
      entry: entries,
      experiments: { outputModule: module },
      output: {
        path: folder,
        filename: `[name]${extension}`,
        module,
        library: { type: module ? 'module' : 'commonjs2' },
      },
    });
    if (stats.hasErrors() || stats.hasWarnings()) throw new Error(stats.toString('errors-warnings'));
  },

  async vite() {
    const { build } = await import('vite');
    await build({
      logLevel: 'warn',
      ssr: { noExternal: true },
      build: {
        ssr: true,
        minify: true,
        outDir: folder,
        emptyOutDir: false,
        rollupOptions: { input: entries, output: { format, entryFileNames: `[name]${extension}` } },
      },
    });
  },
};

await builds[bundler]();
