/** Checks the work that callers submit, and stores it with what it takes from its caller: a context and a trace. */
import { describeError } from '../../api/errors.js';
import { type CheckTable, callable, check, checkValue, isRecord, readOptions } from '../../options/checks.js';
import type { Engine } from '../engine/engine.js';
import { eventPrefix, subscribersOf } from '../engine/subscriptions.js';
import type { StoredTarget } from '../engine/target.js';
import { MAX_DURATION_MS, MAX_NOTE_BYTES } from '../limits.js';
import { DURATION, KEY, NAME, RUN_CHECKS, TIME, WINDOW } from '../options.js';
import { newRun, type Settings, storeValue } from '../records.js';
import type { NewRun } from '../store/contract.js';
import type { Accepted, EnqueueManyOptions, SubmitOptions } from '../types.js';
import { storeInBatches } from './batches.js';

const SUBMIT_CHECKS: CheckTable = {
  key: KEY,
  dedupWindowMs: WINDOW,
  delayMs: DURATION,
  runAt: TIME,
  ...RUN_CHECKS,
  client: check('a pg client', (value) => isRecord(value) && typeof value.query === 'function'),
};
/** The options of `enqueueMany` that may be functions of the input. */
const PER_INPUT = ['key', 'affinity', 'limit'] as const;
const INPUTS = check(
  'an array or another iterable, sync or async',
  (value) => typeof value === 'object' && value !== null && (Symbol.iterator in value || Symbol.asyncIterator in value),
);

export interface SubmitSettings {
  dedupWindowMs: number;
  context: { capture(): unknown } | undefined;
}

type FromCaller = Pick<Settings, 'carrier' | 'context'>;

export class Submitter {
  readonly #engine: Pick<Engine, 'gateway' | 'catalogue' | 'observers'>;
  readonly #settings: SubmitSettings;
  #hasWarned = false;

  constructor(engine: Engine, settings: SubmitSettings) {
    this.#engine = engine;
    this.#settings = settings;
  }

  async submit(kind: StoredTarget['kind'], name: string, input: unknown, options?: SubmitOptions): Promise<Accepted> {
    const { key, dedupWindowMs, client, target } = this.#read(
      kind === 'job' ? 'enqueue' : 'start',
      kind,
      name,
      options,
    );
    const run = this.#runOf(target, storeValue('The input', input), key, dedupWindowMs);
    return (await this.#accept([run], client))[0];
  }

  /** `assertOpen` is called before each input, so that closing ends an endless source. */
  submitMany(
    task: string,
    inputs: Iterable<unknown> | AsyncIterable<unknown>,
    options: EnqueueManyOptions | undefined,
    assertOpen: () => void,
  ): Promise<Accepted[]> {
    checkValue('The inputs of enqueueMany', inputs, INPUTS);
    // One key for all would make every input but the first a duplicate.
    if (options?.key !== undefined) checkValue('The option "key" of enqueueMany', options.key, callable);
    const functions = PER_INPUT.flatMap((name) => {
      const option = options?.[name];
      return typeof option === 'function' ? [[name, option] as const] : [];
    });
    const unset = Object.fromEntries(functions.map(([name]) => [name, undefined]));
    const fixed = functions.length > 0 ? { ...options, ...unset } : options;
    const { dedupWindowMs, client, target } = this.#read('enqueueMany', 'job', task, fixed as SubmitOptions);
    return storeInBatches({
      inputs,
      optionsOf: (input, index) => Object.fromEntries(functions.map(([name, of]) => [name, of(input, index)])),
      runOf: (input, given: SubmitOptions) => {
        assertOpen();
        const { key, ...own } = readOptions('enqueueMany', given, SUBMIT_CHECKS);
        const settings = { ...target.settings, ...own } as Settings;
        return this.#runOf({ ...target, settings }, storeValue('The input', input), key, dedupWindowMs);
      },
      store: (runs) => this.#accept(runs, client),
    });
  }

  /** Checks and captures an event now, and gives the function that starts its subscribers. */
  preparePublication(event: string, payload: unknown, options?: { key?: string }): () => Promise<Accepted[]> {
    checkValue("An event's name", event, NAME);
    const { key } = readOptions('publish', options, { key: KEY });
    const input = storeValue('The payload', payload);
    const fromCaller = this.#fromCaller();
    return async () => {
      const runs = (await subscribersOf(this.#engine.gateway, event)).map((target) =>
        this.#runOf(
          { ...target, settings: { ...target.settings, ...fromCaller } },
          input,
          key && eventPrefix(event) + key,
        ),
      );
      return runs.length > 0 ? this.#accept(runs) : [];
    };
  }

  /** Stores work that has no caller, and whose options have been checked. */
  submitRepair(target: StoredTarget, input: unknown, key: string, windowMs: number | undefined): Promise<unknown> {
    return this.#accept([this.#runOf(target, storeValue('The input', input), key, windowMs)]);
  }

  #read(method: string, kind: StoredTarget['kind'], name: string, options: SubmitOptions | undefined) {
    const { key, dedupWindowMs, client, runAt, ...rest } = readOptions(method, options, SUBMIT_CHECKS);
    this.#engine.catalogue.check(kind, name, rest.group);
    const settings: Settings = Object.assign(rest, this.#fromCaller());
    if (runAt !== undefined) settings.runAt = Number(runAt);
    return { key, dedupWindowMs, client, target: { kind, name, settings } };
  }

  #fromCaller(): FromCaller {
    const taken: FromCaller = {};
    for (const observer of this.#engine.observers) {
      const carrier = observer.submitted?.();
      if (carrier) taken.carrier = { ...taken.carrier, ...carrier };
    }
    try {
      const context = this.#settings.context?.capture();
      if (context !== undefined) taken.context = storeValue('The context', context, MAX_NOTE_BYTES);
    } catch (error) {
      const problem = describeError(error).replace('input', 'context');
      const message = `What context.capture() gives cannot be stored, so the work runs without it: ${problem}`;
      if (!this.#hasWarned) process.emitWarning(message, 'SkuaWarning');
      this.#hasWarned = true;
    }
    return taken;
  }

  #runOf(
    { kind, name, settings }: StoredTarget,
    input: Uint8Array,
    key?: string,
    windowMs = this.#settings.dedupWindowMs,
  ): NewRun {
    const run = newRun(this.#engine.gateway.store.newId(), kind, name, input, settings);
    if (key === undefined) return run;
    run.key = key;
    run.keepKeyMs = Math.ceil(Math.min(windowMs, MAX_DURATION_MS));
    return run;
  }

  async #accept(runs: NewRun[], client?: object): Promise<Accepted[]> {
    const { gateway } = this.#engine;
    // A write in the caller's transaction shares it with no other, and is not repeated, since a failure has aborted it.
    const ids = await (client ? gateway.store.add(runs, { client }) : gateway.add(runs));
    return ids.map((id, index) => ({ id, duplicate: id !== runs[index].id }));
  }
}
