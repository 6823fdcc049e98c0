import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect, it, onTestFinished } from 'vitest';

const PROGRAM = `
  import { postgres } from './postgres.mjs';
  await postgres('postgres://127.0.0.1/unused').open({ create: true }).catch(({ code, message }) => console.log(code, message));`;

/** Runs the built entry in a project that has only what `install` puts in its node_modules. */
async function openIn(install: (modules: string) => void) {
  const project = mkdtempSync(join(tmpdir(), 'skua-peers-'));
  onTestFinished(() => rmSync(project, { recursive: true }));
  cpSync('dist/postgres.js', join(project, 'postgres.mjs'));
  writeFileSync(join(project, 'main.mjs'), PROGRAM);
  mkdirSync(join(project, 'node_modules'));
  install(join(project, 'node_modules'));
  return (await promisify(execFile)(process.execPath, ['main.mjs'], { cwd: project })).stdout;
}

it('gives the install command when the peers are missing', async () => {
  expect(await openIn(() => {})).toMatch(/^SKUA_LOAD_FAILED .*needs the packages.* npm install pg-boss@~12\S+ pg@/);
});

it.each([
  ['10.4.0', 'old'],
  ['12.30.0', 'old'],
  ['13.0.0', 'new'],
])('gives the install command when pg-boss is at %s', async (version, problem) => {
  const output = await openIn((modules) => {
    symlinkSync(resolve('node_modules/pg'), join(modules, 'pg'), 'junction');
    mkdirSync(join(modules, 'pg-boss'));
    writeFileSync(join(modules, 'pg-boss/package.json'), JSON.stringify({ version }));
    writeFileSync(join(modules, 'pg-boss/index.js'), 'exports.PgBoss = class {};');
  });
  expect(output).toMatch(
    `SKUA_LOAD_FAILED The installed pg-boss is too ${problem} for skua (${version}). Run: npm install`,
  );
});
