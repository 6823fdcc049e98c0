/** Runs npm packages that depend on piscina, first as published and then with each documented override, and compares. */
import assert from 'node:assert/strict';
import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { REPOSITORY, run } from '../../project.js';
import { packCompanion } from '../pack/companion.js';

const CLIENTS = ['@swc/cli', '@angular/build'];
const SWC = 'node_modules/@swc/cli/bin/swc.js';
const INSTALL = ['install', '--ignore-scripts', '--legacy-peer-deps', '--prefer-offline', '--no-audit', '--no-fund'];

const project = mkdtempSync(join(tmpdir(), 'skua-piscina-clients-'));
const readJson = (path: string): Record<string, unknown> => JSON.parse(readFileSync(path, 'utf8'));

/** The name of the package that a client gets when it asks for piscina. */
function piscinaOf(client: string): unknown {
  const folders = createRequire(join(project, 'node_modules', client, 'index.js')).resolve.paths('piscina') ?? [];
  const manifest = folders.map((folder) => join(folder, 'piscina/package.json')).find((path) => existsSync(path));
  return manifest && readJson(manifest).name;
}

/** Every file that the clients write, by its path. swc compiles skua's codec, and Angular optimizes the outcome. */
async function outputOn(expectedPackage: string): Promise<Record<string, string>> {
  const out = join(project, 'out');
  for (const client of CLIENTS) assert.equal(piscinaOf(client), expectedPackage, `what ${client} loads`);
  rmSync(out, { recursive: true, force: true });
  await run(
    project,
    process.execPath,
    SWC,
    'source',
    '-d',
    'out/swc',
    '--strip-leading-paths',
    '-C',
    'jsc.target=es2022',
  );
  await run(project, process.execPath, 'angular.cjs', 'out/swc', 'out/angular');
  const files = readdirSync(out, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = files.map((file) => join(file.parentPath, file.name));
  return Object.fromEntries(paths.map((path) => [relative(out, path), readFileSync(path, 'utf8')]));
}

/** Sets fields of the project's package.json as docs/migrating.md says, and installs. */
async function installWith(...settings: string[]): Promise<void> {
  await run(project, 'npm', 'pkg', 'set', ...settings);
  await run(project, 'npm', ...INSTALL);
}

try {
  cpSync(new URL('project', import.meta.url), project, { recursive: true });
  cpSync(join(REPOSITORY, 'src/codec'), join(project, 'source'), { recursive: true });
  await run(project, 'npm', ...INSTALL);
  const expected = await outputOn('piscina');
  assert.match(expected[join('swc', 'encoder.js')], /class Encoder/);
  assert.match(expected[join('angular', 'encoder.js')], /Encoder/);
  assert.match(expected[join('angular', '1.css')], /width: 20%/);

  const tarball = await packCompanion(project);
  await installWith(`overrides.piscina=file:${join(project, tarball)}`);
  assert.deepEqual(await outputOn('skua-piscina'), expected);

  // The two clients ask for different versions of piscina, which is the case that needs a new lockfile.
  for (const stale of ['node_modules', 'package-lock.json']) rmSync(join(project, stale), { recursive: true });
  await installWith(`dependencies.piscina=file:${tarball}`, 'overrides.piscina=$piscina');
  assert.deepEqual(await outputOn('skua-piscina'), expected);
  console.log(`${CLIENTS.join(' and ')} wrote the same ${Object.keys(expected).length} files on skua as on piscina.`);
} finally {
  rmSync(project, { recursive: true, force: true });
}
