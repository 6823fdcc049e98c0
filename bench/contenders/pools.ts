// Each package is imported when its pool starts: a process loads its own contender only, and a cold start includes that.
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { compiledPath, type Driver, type Setup, type Start, taskModule } from './driver.js';

/** Without a listener, a worker's death would end the process instead of being counted. */
const ignore = (): void => {};

function driveSkua({ createPool }: typeof import('skua'), setup: Setup): Driver {
  const module = setup.module ? compiledPath(setup.module) : taskModule(setup, 'skua');
  const pool = createPool(module, { threads: setup.threads, ...setup.settings });
  return {
    run: (task, input) => pool.run(task, input),
    move: (task, buffer) => pool.run(task, buffer, { transfer: [buffer] }),
    close: () => pool.destroy(),
    skua: pool,
  };
}

export const startSkua: Start = async (setup) => driveSkua(await import('skua'), setup);

export const startOtherBuild: Start = async (setup) => {
  const folder = setup.otherBuild as string;
  const { exports } = createRequire(import.meta.url)(join(folder, 'package.json'));
  return driveSkua(await import(pathToFileURL(join(folder, exports['.'].import.default)).href), setup);
};

export const startSkuaWithMetrics: Start = async (setup) => {
  const { prometheus } = await import('skua/observe');
  const driver = await startSkua(setup);
  if (driver.skua) await prometheus(driver.skua);
  return driver;
};

type PiscinaClass = typeof import('piscina').Piscina;

function drivePiscina(Piscina: PiscinaClass, setup: Setup, flavour: 'piscina' | 'tinypool' = 'piscina'): Driver {
  const { threads, settings } = setup;
  const filename = taskModule(setup, flavour);
  const name = setup.suite === 'transfer' ? 'handBack' : 'noop';
  const pool = new Piscina({ filename, name, minThreads: threads, maxThreads: threads, ...settings });
  pool.on('error', ignore);
  return {
    run: (task, input) => pool.run(input, { name: task }),
    move: (task, buffer) => pool.run(buffer, { name: task, transferList: [buffer] }),
    close: () => pool.destroy(),
  };
}

export const startPiscina: Start = async (setup) => drivePiscina((await import('piscina')).Piscina, setup);

export const startPiscinaLayer: Start = async (setup) => {
  const { Piscina } = await import('skua/piscina');
  // Classes with private members are never the same type.
  return drivePiscina(Piscina as unknown as PiscinaClass, setup);
};

export const startTinypool: Start = async (setup) => {
  const { Tinypool } = await import('tinypool');
  // tinypool is a fork of piscina, and all that the driver calls is the same in both.
  return drivePiscina(Tinypool as unknown as PiscinaClass, setup, 'tinypool');
};

export const startPoolifier: Start = async ({ threads, settings, suite }) => {
  const { FixedThreadPool } = await import('poolifier');
  const module = compiledPath(`bench/tasks/${suite === 'real' ? 'real-' : ''}poolifier.js`);
  const pool = new FixedThreadPool(threads, module, { ...settings });
  pool.emitter?.on('error', ignore);
  return {
    run: (task, input) => pool.execute(input, task),
    move: (task, buffer) => pool.execute(buffer, task, undefined, [buffer]),
    close: () => pool.destroy(),
  };
};

export const startWorkerpool: Start = async ({ threads, settings }) => {
  const { default: workerpool } = await import('workerpool');
  const pool = workerpool.pool(compiledPath('bench/tasks/workerpool.js'), { maxWorkers: threads, ...settings });
  return {
    run: (task, input) => pool.exec(task, [input]) as PromiseLike<unknown>,
    move: (task, buffer) => pool.exec(task, [buffer], { transfer: [buffer] }) as PromiseLike<unknown>,
    close: () => pool.terminate(true) as PromiseLike<unknown>,
  };
};
