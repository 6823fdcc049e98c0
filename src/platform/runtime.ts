/** Which runtime this is. Deno and Bun also report a version of Node. */
export const RUNTIME: 'node' | 'deno' | 'bun' =
  (['deno', 'bun'] as const).find((name) => name in process.versions) ?? 'node';
