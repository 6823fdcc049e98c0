/** Opens a store, as an app that runs work or as a client of one. */
import type { AnyTasks } from '../../api/task-types.js';
import type { Pool } from '../../index.js';
import {
  anything,
  type CheckTable,
  callable,
  check,
  checkValue,
  orInfinity,
  readOptions,
  record,
} from '../../options/checks.js';
import { EXTENSION } from '../../pool/extension.js';
import { Catalogue } from '../engine/catalogue.js';
import { Engine } from '../engine/engine.js';
import { Gateway } from '../engine/gateway.js';
import { DURATION, NAME } from '../options.js';
import type { StoreSource } from '../store/contract.js';
import type { Role } from '../store/sqlite/lock.js';
import { sqlite } from '../store/sqlite/store.js';
import type { DurableApp, DurableOperator, Workflows } from '../types.js';
import { App } from './app.js';
import { startBackgroundWork } from './background.js';
import { pathOf } from './location.js';
import { Operator } from './operator.js';

const DAY_MS = 86_400_000;

/** A SQLite file, by path or `file:` URL, or what `postgres(url)` returns. */
export type StoreLocation = string | URL | StoreSource;

/** The options of `openDurable`. */
export interface DurableOptions<Tasks = AnyTasks, Flows = Workflows> {
  /** Runs the tasks. Without one, the app only submits and reads. */
  pool?: Pool<Tasks>;
  /** A file is created if it is missing; its directory must exist. */
  store: StoreLocation;
  workflows?: Flows;
  /** How long a succeeded `key` lasts. Default 24 hours. */
  dedupWindowMs?: number;
  /** How long finished work is kept, or longer while its key lasts. Default 7 days. Dead letters are always kept. */
  retentionMs?: number;
}

const OPEN_CHECKS: CheckTable = {
  pool: check('a pool from createPool', (value) => record.accepts(value) && EXTENSION in (value as object)),
  store: anything,
  workflows: record,
  dedupWindowMs: orInfinity(DURATION),
  retentionMs: orInfinity(DURATION),
};

function sourceOf(location: StoreLocation, role: Role): StoreSource {
  if (typeof (location as StoreSource | undefined)?.open === 'function') return location as StoreSource;
  return sqlite(pathOf(location), role);
}

/**
 * Opens a store, and with a pool starts on whatever work it holds. Such an app keeps the process alive until `close()`.
 * One app at a time owns a file; a second is refused with `SKUA_STORE_LOCKED`.
 */
export async function openDurable<Tasks = AnyTasks, Flows extends Workflows = Workflows>(
  options: DurableOptions<Tasks, Flows>,
): Promise<DurableApp<Tasks, Flows>> {
  const read = readOptions('openDurable', options, OPEN_CHECKS);
  const { pool, workflows, dedupWindowMs = DAY_MS, retentionMs = 7 * DAY_MS } = read;
  const source = sourceOf(read.store, 'app');
  for (const [name, workflow] of Object.entries(workflows ?? {})) {
    checkValue("A workflow's name", name, NAME);
    checkValue(`The workflow "${name}"`, workflow, callable);
  }
  // Before the store: a task module that does not load must not cost the stored work an attempt.
  await pool?.started();
  const store = await source.open({ create: true });
  const extension = pool?.[EXTENSION];
  const engine = new Engine(new Gateway(store), new Catalogue(extension, workflows, store.shared));
  try {
    if (store.shared) engine.setClock(await engine.gateway.call(() => store.now()));
  } catch (error) {
    await store.close();
    throw error;
  }
  const working = pool &&
    extension && {
      pool,
      taskNames: extension.taskNames(),
      background: startBackgroundWork(engine, extension, () => pool.ready(), retentionMs),
    };
  return new App({ engine, dedupWindowMs, working }) as unknown as DurableApp<Tasks, Flows>;
}

/**
 * Opens an existing store to read and operate it, without running anything. For a file, each call goes to the app that
 * owns it, or to the file itself while there is none; an app can start and stop meanwhile.
 */
export async function attach(store: StoreLocation): Promise<DurableOperator> {
  return new Operator(new Gateway(await sourceOf(store, 'guest').open({ create: false })), false);
}
