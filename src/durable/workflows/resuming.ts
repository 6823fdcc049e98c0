/** Gives parked instances a turn with this process's code, which may be the deploy that mends them. */
import { hasCode, SkuaError } from '../../api/errors.js';
import { BackgroundLoop } from '../engine/background-loop.js';
import type { Engine } from '../engine/engine.js';
import type { Gateway } from '../engine/gateway.js';
import type { Run } from '../store/contract.js';
import { readInstanceState } from './state.js';
import { hasCodeFor } from './versions.js';

const RUNS_PER_CALL = 500;
/** On a shared store, the pause between two looks, for each page of parked instances. */
const LOOK_EVERY_MS = 2000;

export async function* parkedInstances(gateway: Gateway, name?: string): AsyncGenerator<Run[]> {
  for (let after: string | undefined, more = true; more; ) {
    const query = { kinds: ['workflow'], state: 'parked', name, order: 'oldest', limit: RUNS_PER_CALL, after } as const;
    const page = await gateway.call((store) => store.list(query));
    yield page;
    after = page.at(-1)?.id;
    more = page.length === RUNS_PER_CALL;
  }
}

/**
 * Wakes every parked instance when the app opens. On a shared store it keeps looking, since a process with older code
 * may park more. The store chooses who gets a turn, so an instance is woken until this process has parked it too.
 */
export class Resumer {
  readonly #engine: Engine;
  readonly #loop: BackgroundLoop;
  /** How long each instance's log was when this process parked it. */
  readonly #parkedHere = new Map<string, number | undefined>();
  #hasLooked = false;

  constructor(engine: Engine) {
    this.#engine = engine;
    this.#loop = new BackgroundLoop(engine, () => this.#look());
  }

  noteParked(id: string, attemptState: Uint8Array | undefined): void {
    if (this.#engine.gateway.store.shared) this.#parkedHere.set(id, readInstanceState(attemptState).seq);
  }

  stop(): Promise<void> {
    return this.#loop.stop();
  }

  async #look(): Promise<number | undefined> {
    const { gateway, catalogue } = this.#engine;
    const noLongerParked = new Set(this.#parkedHere.keys());
    let pages = 0;
    for await (const page of parkedInstances(gateway)) {
      if (this.#engine.closing) return undefined;
      pages++;
      for (const { id } of page) noLongerParked.delete(id);
      const wanted = page.filter((run) => hasCodeFor(catalogue.workflows, run) && this.#isWorthTrying(run));
      await Promise.all(wanted.map(({ id }) => gateway.call((store) => store.post(id, []))));
    }
    for (const id of noLongerParked) this.#parkedHere.delete(id);
    this.#hasLooked = true;
    if (gateway.store.shared) return pages * LOOK_EVERY_MS;
    await this.#warnOfMissingVersions();
    return undefined;
  }

  #isWorthTrying({ id, attemptState }: Run): boolean {
    if (!this.#hasLooked) return true;
    const { error, deadLetterId, seq } = readInstanceState(attemptState);
    // No code mends a failed compensation, and code that ends its process must not go round the fleet.
    if (deadLetterId !== undefined || hasCode(error, 'SKUA_WORKER_EXIT')) return false;
    return !this.#parkedHere.has(id) || this.#parkedHere.get(id) !== seq;
  }

  /** No other process will take these instances, and they would otherwise wait in silence. */
  async #warnOfMissingVersions(): Promise<void> {
    const { gateway, catalogue } = this.#engine;
    for (const { name, version, count } of (await gateway.call((store) => store.summary())).versions) {
      if (version === undefined || hasCodeFor(catalogue.workflows, { name, version })) continue;
      const message = `This app lacks version ${version} of the workflow "${name}". Open instances that wait for it: ${count}.`;
      this.#engine.report(new SkuaError('SKUA_UNKNOWN_WORKFLOW', message));
    }
  }
}
