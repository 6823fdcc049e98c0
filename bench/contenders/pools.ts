// Each package is imported when its pool starts: a process loads its own contender only, and a cold start includes that.
import { compiledPath, type Driver, type Setup, type Start, taskModule } from './driver.js';

/** Without a listener, a worker's death would end the process instead of being counted. */
const ignore = (): void => {};

export const startSkua: Start = async (setup) => {
  const { createPool } = await import('skua');
  const module = setup.module ? compiledPath(setup.module) : taskModule(setup, 'skua');
  const pool = createPool(module, { threads: setup.threads, ...setup.settings });
  return {
    run: (task, input) => pool.run(task, input),
    handBack: (buffer) => pool.run('handBack', buffer, { transfer: [buffer] }),
    close: () => pool.destroy(),
    skua: pool,
  };
};

export const startSkuaWithMetrics: Start = async (setup) => {
  const { prometheus } = await import('skua/observe');
  const driver = await startSkua(setup);
  if (driver.skua) await prometheus(driver.skua);
  return driver;
};

function drivePiscina(Piscina: typeof import('piscina').Piscina, setup: Setup): Driver {
  const { threads, settings } = setup;
  const filename = taskModule(setup, 'piscina');
  const name = setup.transfers ? 'handBack' : 'noop';
  const pool = new Piscina({ filename, name, minThreads: threads, maxThreads: threads, ...settings });
  pool.on('error', ignore);
  return {
    run: (task, input) => pool.run(input, { name: task }),
    handBack: (buffer) => pool.run(buffer, { transferList: [buffer] }),
    close: () => pool.destroy(),
  };
}

export const startPiscina: Start = async (setup) => drivePiscina((await import('piscina')).Piscina, setup);

export const startPiscinaLayer: Start = async (setup) => {
  const { Piscina } = await import('skua/piscina');
  // Classes with private members are never the same type.
  return drivePiscina(Piscina as unknown as typeof import('piscina').Piscina, setup);
};

export const startTinypool: Start = async (setup) => {
  const { Tinypool } = await import('tinypool');
  const { threads, settings } = setup;
  const filename = taskModule(setup, 'tinypool');
  const name = setup.transfers ? 'handBack' : 'noop';
  const pool = new Tinypool({ filename, name, minThreads: threads, maxThreads: threads, ...settings });
  pool.on('error', ignore);
  return {
    run: (task, input) => pool.run(input, { name: task }),
    handBack: (buffer) => pool.run(buffer, { transferList: [buffer] }),
    close: () => pool.destroy(),
  };
};

export const startPoolifier: Start = async ({ threads, settings }) => {
  const { FixedThreadPool } = await import('poolifier');
  const pool = new FixedThreadPool(threads, compiledPath('bench/tasks/poolifier.js'), { ...settings });
  pool.emitter?.on('error', ignore);
  return {
    run: (task, input) => pool.execute(input, task),
    handBack: (buffer) => pool.execute(buffer, 'handBack', undefined, [buffer]),
    close: () => pool.destroy(),
  };
};

export const startWorkerpool: Start = async ({ threads, settings }) => {
  const { default: workerpool } = await import('workerpool');
  const pool = workerpool.pool(compiledPath('bench/tasks/workerpool.js'), { maxWorkers: threads, ...settings });
  return {
    run: (task, input) => pool.exec(task, [input]) as PromiseLike<unknown>,
    handBack: (buffer) => pool.exec('handBack', [buffer], { transfer: [buffer] }) as PromiseLike<unknown>,
    close: () => pool.terminate(true) as PromiseLike<unknown>,
  };
};
