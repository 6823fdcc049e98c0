import { readFile } from 'node:fs/promises';
import { parse } from 'acorn';
import type { AnyTasks, TaskContext } from 'skua';

/** A build's resolver is made of the user's plugins, which are functions, and so cannot leave the main thread. */
export type Host = { resolve(specifier: string, importer: string): string };

export interface Compiled {
  code: string;
  /** The modules that it imports, as the host has named them. */
  imports: string[];
}

/** Parses a module, and rewrites each static import to name what the host resolves it to. */
export async function compile(
  { root, id }: { root: string; id: string },
  ctx: TaskContext<AnyTasks, Host>,
): Promise<Compiled> {
  const text = await readFile(`${root}${id}`, 'utf8');
  const { body } = parse(text, { ecmaVersion: 'latest', sourceType: 'module' });
  const sources = body.flatMap((node) => ('source' in node && node.source ? [node.source] : []));
  const imports = await Promise.all(sources.map(({ value }) => ctx.host.resolve(String(value), id)));
  // Going from the end keeps the earlier positions true.
  const code = sources.reduceRight(
    (code, { start, end }, index) => code.slice(0, start) + JSON.stringify(imports[index]) + code.slice(end),
    text,
  );
  return { code, imports };
}
