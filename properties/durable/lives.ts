/** Runs `app.mjs` on one store again and again, and kills it where it is told to. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';
import { QUICK_WASM } from '../../src/durable/fixtures/wasm-flag.js';
import { attach, type DurableClient, type StoreLocation } from '../../src/durable/index.js';
import type { Run, StoredEvent } from '../../src/durable/store/contract.js';

const APP = fileURLToPath(new URL('./app.mjs', import.meta.url));

export type StoredRun = Run & { events: StoredEvent[] };

/** What the property needs of a store, which does not exist until the first process makes it. */
export interface StoreUnderTest {
  /** For `attach` in this process. */
  location: StoreLocation;
  /** For `app.mjs`: a path, or a URL and a schema. */
  args: string[];
  /** Calls back once, when a process has begun to open the store, unless the signal comes first. */
  whenOpening(callback: () => void, signal: AbortSignal): void;
  /** Called when a process has ended, and before the store is read. */
  afterExit?(): Promise<void>;
  /** Every job and instance. Reading must leave recovery to the next process. */
  read(): Promise<StoredRun[]>;
}

export interface Kill {
  lines: number;
  ms: number;
}

/** One store, and the processes that take it one after another. */
export class Lives {
  readonly runs: readonly object[];
  readonly journal: string;
  readonly accepted: Record<number, string[]> = {};
  readonly signalled: Record<number, number> = {};
  /** The ids of the jobs that this process has submitted through `attach`, each with its position as its input. */
  readonly fromWeb: string[] = [];
  readonly #store: StoreUnderTest;
  #web: Promise<DurableClient> | undefined;

  constructor(runs: readonly object[], store: StoreUnderTest, journal: string) {
    this.runs = runs;
    this.journal = journal;
    this.#store = store;
    writeFileSync(journal, '');
  }

  /** Gives the results, if the process got that far. */
  async live(death?: Kill): Promise<{ value?: unknown }[] | undefined> {
    const plan = `${this.journal}.plan`;
    writeFileSync(plan, JSON.stringify(this));
    const env = { ...process.env, JOURNAL: this.journal };
    const child = spawn(process.execPath, [QUICK_WASM, APP, plan, ...this.#store.args], {
      env,
      stdio: ['ignore', 'pipe', 'inherit'],
      timeout: 600_000,
    });
    const ended = once(child, 'close');
    const strike = () => setTimeout(() => child.kill('SIGKILL'), death?.ms);
    const living = new AbortController();
    if (death?.lines === 0) this.#store.whenOpening(strike, living.signal);
    let lines = 0;
    let results: { value?: unknown }[] | undefined;
    const submitting: Promise<void>[] = [];
    for await (const line of createInterface(child.stdout)) {
      const said = JSON.parse(line);
      const news = !said.ids || this.accepted[said.index] === undefined;
      if (said.ids) this.accepted[said.index] = said.ids;
      if (said.sent) this.signalled[said.index] = said.sent;
      results ??= said.results;
      if (!news || !death) continue;
      if (++lines === death.lines) strike();
      // These calls are under way when the kill comes.
      if (lines > death.lines - 3 && lines <= death.lines) submitting.push(this.#submit());
    }
    living.abort();
    const [code, signal] = await ended;
    await Promise.all(submitting);
    expect(code === 0 || (death && signal === 'SIGKILL'), `ended with ${code ?? signal}`).toBe(true);
    await this.#store.afterExit?.();
    return results;
  }

  async #submit(): Promise<void> {
    const position = this.fromWeb.push('') - 1;
    this.#web ??= attach(this.#store.location);
    this.fromWeb[position] = (await (await this.#web).enqueue('fromWeb', position)).id;
  }

  async resultsFromWeb(): Promise<unknown[]> {
    await using web = await (this.#web ?? attach(this.#store.location));
    return await Promise.all(this.fromWeb.map((id) => web.result(id)));
  }

  /** The tasks that have started, as their key and a note. */
  starts(): string[][] {
    return readFileSync(this.journal, 'utf8')
      .split('\n')
      .slice(0, -1)
      .map((line) => line.split(' '));
  }
}
