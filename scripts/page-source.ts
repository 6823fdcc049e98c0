/**
 * `import page from 'page:./main.tsx'` gives that file bundled for a browser, its style sheets, and the `index.html`
 * and `icon.svg` beside it, all as text. The dashboard then needs no file at run time, wherever a bundler puts it.
 */
import { readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { build } from 'esbuild';
import { esbuildSourcePlugin, viteSourcePlugin } from './source-plugins.js';

/** The packages in the bundle, whose licences must go with it. */
const BUNDLED = ['preact', 'uplot'];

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

export const pageSourcePlugin = esbuildSourcePlugin('page', pageModule);
export const pageSourceVitePlugin = viteSourcePlugin('page', pageModule);
