/** The door into a durable app for `skua/observe`: `app[DURABLE_EXTENSION]`. It is not part of the public API. */
export const DURABLE_EXTENSION: unique symbol = Symbol.for('skua.durable.extension');

/** Text that is stored with a run, such as W3C trace context. An instance hands it down to its steps and children. */
export type Carrier = Readonly<Record<string, string>>;

/** An attempt that is about to go to the pool. */
export interface Dispatch {
  id: string;
  kind: 'job' | 'step';
  task: string;
  attempt: number;
  /** Time since the run was accepted, delays and earlier attempts included. */
  waitedMs: number;
  carrier: Carrier | undefined;
}

export interface DurableObserver {
  /** Called in the caller's async context by `enqueue`, `start` and `publish`. */
  submitted?(): Carrier | undefined;
  /** Must call `run` at once. The pool's own observers are called inside `run`. */
  dispatch?(attempt: Dispatch, run: () => void): void;
}

export interface DurableExtension {
  /** The pool that was given to `openDurable`, if any. */
  readonly pool: object | undefined;
  /** Returns a function that stops the observing. */
  observe(observer: DurableObserver): () => void;
}
