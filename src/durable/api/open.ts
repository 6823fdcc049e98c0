/** Opens a store, as an app that runs work or as a client of one. */
import type { AnyTasks } from '../../api/task-types.js';
import type { Pool } from '../../index.js';
import {
  anything,
  boolean,
  type CheckTable,
  callable,
  check,
  checkValue,
  invalidOption,
  isRecord,
  readOptions,
  record,
} from '../../options/checks.js';
import { EXTENSION } from '../../pool/extension.js';
import { Catalogue } from '../engine/catalogue.js';
import { type AppClock, SYSTEM_CLOCK } from '../engine/clock.js';
import { Engine } from '../engine/engine.js';
import { Gateway } from '../engine/gateway.js';
import { NAME, WINDOW } from '../options.js';
import type { StoreSource } from '../store/contract.js';
import type { Role } from '../store/sqlite/lock.js';
import { sqlite } from '../store/sqlite/store.js';
import type { DurableApp, DurableClient, Workflows } from '../types.js';
import { App, type AppParts } from './app.js';
import { startBackgroundWork } from './background.js';
import { Client } from './client.js';
import { pathOf } from './location.js';
import { Submitter } from './submitter.js';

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
  /** What `capture` gives when work is submitted is stored with it, and is its tasks' `ctx.context`. Default: the pool's. */
  context?: { capture(): unknown };
}

/** The options of `attach`. */
export interface AttachOptions {
  /** Whether a store that does not exist is made, as `openDurable` would. Default false. */
  create?: boolean;
  /** How long a succeeded `key` lasts. Default 24 hours. */
  dedupWindowMs?: number;
  /** What `capture` gives when work is submitted is stored with it, and is its tasks' `ctx.context`. */
  context?: { capture(): unknown };
}

const CONTEXT = check('an object with the method capture', (value) => typeof Object(value).capture === 'function');
const ATTACH_CHECKS: CheckTable = { create: boolean, dedupWindowMs: WINDOW, context: CONTEXT };
const OPEN_CHECKS: CheckTable = {
  pool: check('a pool from createPool', (value) => record.accepts(value) && EXTENSION in (value as object)),
  store: anything,
  workflows: record,
  dedupWindowMs: WINDOW,
  retentionMs: WINDOW,
  context: CONTEXT,
};

function sourceOf(location: StoreLocation, role: Role): StoreSource {
  if (typeof (location as StoreSource | undefined)?.open === 'function') return location as StoreSource;
  return sqlite(pathOf(location), role);
}

/** Resolves when the pool knows its tasks, for which one that starts no thread until it has work needs a thread. */
async function loadTasks(pool: Pick<Pool, 'started' | typeof EXTENSION>): Promise<void> {
  const { taskNames, workers, threads } = pool[EXTENSION];
  await pool.started();
  if (taskNames().length === 0 && workers().length === 0) threads.start();
  await pool.started();
}

/** Opens the store and starts the background work, by any clock. */
export async function openAppParts<Tasks>(options: DurableOptions<Tasks>, clock: AppClock): Promise<AppParts> {
  const read = readOptions('openDurable', options, OPEN_CHECKS);
  const { pool, workflows, dedupWindowMs = DAY_MS, retentionMs = 7 * DAY_MS } = read;
  const source = sourceOf(read.store, 'app');
  for (const [name, workflow] of Object.entries(workflows ?? {})) {
    checkValue("A workflow's name", name, NAME);
    checkValue(`The workflow "${name}"`, workflow, callable);
  }
  // Before the store: a task module that does not load must not cost the stored work an attempt.
  if (pool) await loadTasks(pool);
  const store = await source.open({ create: true });
  const extension = pool?.[EXTENSION];
  const engine = new Engine(new Gateway(store), new Catalogue(extension, workflows, store.shared), clock);
  try {
    if (store.shared) engine.setClock(await engine.gateway.call(() => store.now()));
  } catch (error) {
    await store.close();
    throw error;
  }
  const submitter = new Submitter(engine, { dedupWindowMs, context: read.context ?? extension?.settings.context });
  const working = pool &&
    extension && {
      pool,
      taskNames: extension.taskNames(),
      background: startBackgroundWork(engine, extension, retentionMs),
    };
  return { engine, submitter, working };
}

/**
 * Opens a store, and with a pool starts on whatever work it holds. Such an app keeps the process alive until `close()`.
 * One app at a time owns a file; a second is refused with `SKUA_STORE_LOCKED`, and should use `attach`.
 */
export async function openDurable<Tasks = AnyTasks, Flows extends Workflows = Workflows>(
  options: DurableOptions<Tasks, Flows>,
): Promise<DurableApp<Tasks, Flows>> {
  return new App(await openAppParts(options, SYSTEM_CLOCK)) as unknown as DurableApp<Tasks, Flows>;
}

/**
 * Opens a store to submit work, wait for it and operate it, without running anything. For a file, each call goes to the
 * app that owns it, or to the file itself while there is none; an app can start and stop meanwhile.
 */
export async function attach<Tasks = AnyTasks, Flows = Workflows>(
  store: StoreLocation,
  options?: AttachOptions,
): Promise<DurableClient<Tasks, Flows>> {
  if (isRecord(store) && 'store' in store) {
    throw invalidOption('attach takes the store as its first argument, and not as an option: attach(store, options).');
  }
  const { create = false, dedupWindowMs = DAY_MS, context } = readOptions('attach', options, ATTACH_CHECKS);
  const gateway = new Gateway(await sourceOf(store, 'client').open({ create }));
  const engine = new Engine(gateway, new Catalogue(undefined, undefined, true));
  const submitter = new Submitter(engine, { dedupWindowMs, context });
  const client = new Client({ engine, submitter, replayWaits: false, staysAlive: false });
  return client as unknown as DurableClient<Tasks, Flows>;
}
