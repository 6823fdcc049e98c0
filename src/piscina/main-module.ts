/** Makes a thread that started from a string look as if it had started from a file of the package, as piscina's do. */
import Module, { createRequire } from 'node:module';
import { dirname, resolve } from 'node:path';

/** It must never be the application's own file, or a task file could take itself for the program. */
function packageFile(): string {
  const { resolve: find } = createRequire(resolve('index.js'));
  for (const name of ['piscina', 'skua/piscina']) {
    try {
      return find(name);
    } catch {
      // It is installed under the other name, or has been bundled.
    }
  }
  return resolve('node_modules/piscina/index.js');
}

/** Libraries find the project's root, and load its packages, through `require.main`. */
export function adoptMainModule(): void {
  const filename = packageFile();
  const path = dirname(filename);
  const paths = (Module as unknown as { _nodeModulePaths(from: string): string[] })._nodeModulePaths(path);
  process.mainModule = Object.assign(new Module('.'), { filename, path, paths, loaded: true });
  process.argv[1] = filename;
  Reflect.deleteProperty(process, '_eval');
}
