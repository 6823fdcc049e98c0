// Drives the two worker pools of Angular's builder that need no application: node angular.cjs INPUT OUTPUT
const { mkdirSync, readdirSync, readFileSync, writeFileSync } = require('node:fs');
const { join, resolve } = require('node:path');
const { pathToFileURL } = require('node:url');

const tools = join(require.resolve('@angular/build/package.json'), '../src/tools');
const { JavaScriptTransformer } = require(join(tools, 'esbuild/javascript-transformer.js'));
const { SassWorkerImplementation } = require(join(tools, 'sass/sass-service.js'));

const [input, output] = process.argv.slice(2);

/** Sends text or a transferred Buffer, and gets back a result that the worker has passed to `Piscina.move`. */
async function optimizeScripts() {
  const transformer = new JavaScriptTransformer({ sourcemap: false, advancedOptimizations: true }, 2);
  const optimize = (path, index) =>
    index % 2 === 0
      ? transformer.transformFile(path, true, false)
      : transformer.transformData(path, readFileSync(path, 'utf8'), true, false);
  const files = readdirSync(input).filter((file) => file.endsWith('.js'));
  const results = await Promise.all(files.map((file, index) => optimize(resolve(input, file), index)));
  for (const [index, file] of files.entries()) writeFileSync(join(output, file), results[index]);
  await transformer.close();
}

/** Sends a port and shared memory, with which the worker asks this thread to resolve each import. */
async function compileStyles() {
  const sass = new SassWorkerImplementation(false, 2);
  const importers = [{ findFileUrl: () => pathToFileURL(join(__dirname, 'theme.scss')) }];
  const sheets = ['3', '5', '8', '$undefined'].map(async (columns, index) => {
    const compiling = sass.compileStringAsync(`@use 'app:theme' as theme; @include theme.grid(${columns});`, {
      importers,
      url: pathToFileURL(join(__dirname, 'main.scss')),
    });
    writeFileSync(
      join(output, `${index}.css`),
      await compiling.then(
        ({ css }) => css,
        ({ message }) => message,
      ),
    );
  });
  await Promise.all(sheets);
  await sass.close();
}

mkdirSync(output, { recursive: true });
optimizeScripts().then(compileStyles);
