import { readFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { build, type Plugin } from 'esbuild';

/**
 * `import page from 'page:./main.tsx'` gives that file bundled for a browser, its style sheets, and the `index.html`
 * and `icon.svg` beside it, all as text. The dashboard then needs no file at run time, wherever a bundler puts it.
 */
const PREFIX = 'page:';

/** The packages in the bundle, whose licences must go with it. */
const BUNDLED = ['preact', 'uplot'];

const entryOf = (specifier: string, importer: string): string =>
  resolve(dirname(importer), specifier.slice(PREFIX.length));

async function pageModule(entry: string): Promise<string> {
  const licences = await Promise.all(
    BUNDLED.map(async (name) => `/* ${name}\n${await readFile(join('node_modules', name, 'LICENSE'), 'utf8')}*/`),
  );
  const { outputFiles } = await build({
    entryPoints: [entry],
    bundle: true,
    write: false,
    outdir: 'page',
    format: 'esm',
    target: 'es2022',
    minify: true,
    lineLimit: 120,
    footer: { js: licences.join('\n') },
  });
  const built = (extension: string) => outputFiles.find(({ path }) => path.endsWith(extension))?.text;
  const beside = (name: string) => readFile(join(dirname(entry), name), 'utf8');
  const page = {
    html: await beside('index.html'),
    icon: await beside('icon.svg'),
    script: built('.js'),
    style: built('.css'),
  };
  return `export default ${JSON.stringify(page)};`;
}

export const pageSourcePlugin: Plugin = {
  name: 'page-source',
  setup(bundler) {
    bundler.onResolve({ filter: /^page:/ }, ({ path, importer }) => ({
      path,
      namespace: 'page',
      pluginData: entryOf(path, importer),
    }));
    bundler.onLoad({ filter: /./, namespace: 'page' }, async ({ pluginData }) => ({
      contents: await pageModule(pluginData),
    }));
  },
};

const RESOLVED = `\0${PREFIX}`;

/** The same for Vitest. */
export const pageSourceVitePlugin = {
  name: 'page-source',
  enforce: 'pre' as const,
  resolveId: (specifier: string, importer = '') =>
    specifier.startsWith(PREFIX) ? `${RESOLVED}${entryOf(specifier, importer)}.js` : undefined,
  load: (id: string) => (id.startsWith(RESOLVED) ? pageModule(id.slice(RESOLVED.length, -'.js'.length)) : undefined),
};
