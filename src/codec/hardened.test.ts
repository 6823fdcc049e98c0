import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { expect, test } from 'vitest';

const entry = fileURLToPath(new URL('fixtures/hardened.ts', import.meta.url));
const bundle = await build({
  entryPoints: [entry],
  bundle: true,
  minify: true,
  write: false,
  platform: 'node',
  format: 'esm',
  target: 'node20',
});

test.each(['--disallow-code-generation-from-strings', '--frozen-intrinsics', '--disable-proto=throw'])(
  'the minified codec works under %s',
  (flag) => {
    const options = { input: bundle.outputFiles[0].text, encoding: 'utf8' };
    expect(execFileSync(process.execPath, [flag, '--no-warnings', '--input-type=module'], options)).toBe('same\n');
  },
);
