/** The object that `attach` gives: an operator's controls, and the calls that submit work and wait for it. */
import type { Engine } from '../engine/engine.js';
import type { Run } from '../store/contract.js';
import type { Accepted, DurableClient, EnqueueManyOptions, SubmitOptions } from '../types.js';
import { Operator } from './operator.js';
import { Results } from './results.js';
import { isPossibleId, notFound } from './status.js';
import type { Submitter } from './submitter.js';

export interface ClientParts {
  engine: Engine;
  submitter: Submitter;
  /** Whether `deadLetters.replay` waits for the result unless it is told otherwise. */
  replayWaits: boolean;
  /** Whether the process stays alive until `close`, and not only while a result is awaited. */
  staysAlive: boolean;
}

export class Client extends Operator implements DurableClient {
  readonly #parts: ClientParts;
  /** Made at the first `result`, since watching a store may cost a connection. */
  #results: Results | undefined;
  /** Changes to schedules and subscriptions take effect in the order of their calls, and before a later `publish`. */
  #defined: Promise<unknown> = Promise.resolve();
  readonly #publishing = new Set<Promise<unknown>>();

  constructor(parts: ClientParts) {
    super(parts.engine.gateway, parts.replayWaits);
    this.#parts = parts;
    parts.engine.gateway.store.keepAlive(parts.staysAlive);
  }

  async enqueue(task: string, input?: unknown, options?: SubmitOptions): Promise<Accepted> {
    this.assertOpen();
    return this.#parts.submitter.submit('job', task, input, options);
  }

  async enqueueMany(
    task: string,
    inputs: Iterable<unknown> | AsyncIterable<unknown>,
    options?: EnqueueManyOptions,
  ): Promise<Accepted[]> {
    this.assertOpen();
    return this.#parts.submitter.submitMany(task, inputs, options, () => this.assertOpen());
  }

  async start(workflow: string, input?: unknown, options?: SubmitOptions): Promise<Accepted> {
    this.assertOpen();
    return this.#parts.submitter.submit('workflow', workflow, input, options);
  }

  async publish(event: string, payload?: unknown, options?: { key?: string }): Promise<Accepted[]> {
    this.assertOpen();
    const publishing = this.#defined.then(this.#parts.submitter.preparePublication(event, payload, options));
    this.#publishing.add(publishing);
    return publishing.finally(() => this.#publishing.delete(publishing));
  }

  async result<Result>(id: string): Promise<Result> {
    const { gateway } = this;
    if (!isPossibleId(id)) throw notFound(id);
    this.#results ??= new Results(gateway, (empty) => this.#parts.staysAlive || gateway.store.keepAlive(!empty));
    return this.#results.wait(id) as Promise<Result>;
  }

  override close(): Promise<void> {
    this.closing ??= this.writesUnderWay().then(() => this.closeStore());
    return this.closing;
  }

  protected override awaitResult(run: Run): Promise<unknown> {
    return run.kind === 'job' ? this.result(run.id) : super.awaitResult(run);
  }

  /** Makes a change to a schedule or a subscription in its turn. */
  protected define<Value>(change: () => Promise<Value>): Promise<Value> {
    this.assertOpen();
    const changed = this.#defined.then(change);
    this.#defined = changed.catch(() => {});
    return changed;
  }

  /** Resolves when the calls that take more than one trip to the store have ended. */
  protected writesUnderWay(): Promise<unknown> {
    return Promise.allSettled([this.#defined, ...this.#publishing]);
  }

  protected async closeStore(): Promise<void> {
    const { gateway } = this.#parts.engine;
    gateway.giveUp();
    await this.#results?.close();
    await gateway.close();
  }
}
