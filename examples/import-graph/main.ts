// A build step. Workers parse the modules of a small project and rewrite their imports for a browser, asking the main
// thread where each one leads. The graph is walked as it is found.
//   npx tsx examples/import-graph/main.ts
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { posix } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createPool } from 'skua';
import type { Compiled, Host } from './tasks.js';

const root = fileURLToPath(new URL('./project', import.meta.url));

/** Each plugin may offer a module's id, which is its path from the root. The first that exists is taken. */
const plugins: ((specifier: string, importer: string) => string | false)[] = [
  (specifier) => specifier.startsWith('~/') && `/lib/${specifier.slice(2)}.js`,
  (specifier, importer) => specifier.startsWith('.') && posix.join(posix.dirname(importer), specifier),
];

const host: Host = {
  resolve(specifier, importer) {
    const id = plugins.map((plugin) => plugin(specifier, importer)).find((id) => id && existsSync(`${root}${id}`));
    if (!id) throw new Error(`${importer} imports ${specifier}, which no plugin can find`);
    return id;
  },
};

const pool = createPool<typeof import('./tasks.js')>(new URL('./tasks.ts', import.meta.url), { host, threads: 2 });

async function build(entry: string): Promise<Map<string, Compiled>> {
  const found = new Set<string>();
  const modules = new Map<string, Compiled>();
  async function visit(id: string): Promise<void> {
    if (found.has(id)) return;
    found.add(id);
    const compiled = await pool.run('compile', { root, id });
    modules.set(id, compiled);
    await Promise.all(compiled.imports.map(visit));
  }
  await visit(entry);
  return modules;
}

const modules = await build('/index.js');
for (const id of [...modules.keys()].sort()) console.log(`${id} -> [${modules.get(id)?.imports.join(', ')}]`);
assert.match(modules.get('/index.js')?.code ?? '', /^import \{ greet \} from "\/lib\/greet\.js";/);

// What the host throws reaches the task, and so its caller.
await build('/broken.js').then(
  () => assert.fail('The broken module was built'),
  (error: Error) => console.log(error.message),
);
await pool.close();
