import { type ChildProcess, fork } from 'node:child_process';
import type { Assignment, Reply, Turn } from './measured/main.js';
import type { Figures } from './scenarios/scenario.js';

/** Time to close the pool and write profiles. */
const EXIT_LIMIT_MS = 30_000;

export interface Launch {
  script: string;
  nodeFlags: string[];
}

/** One contender's process. It sleeps while another is being measured. */
export class ContenderProcess {
  readonly #child: ChildProcess;
  readonly #exit: Promise<string>;
  readonly #ready: Promise<unknown>;

  constructor({ script, nodeFlags }: Launch, assignment: Assignment) {
    // React is several times slower without this.
    const env = { ...process.env, NODE_ENV: 'production' };
    this.#child = fork(script, [JSON.stringify(assignment)], { execArgv: nodeFlags, env });
    this.#exit = new Promise((resolve) => {
      this.#child.on('error', (error) => resolve(error.message));
      this.#child.on('exit', (code, signal) => resolve(`the process ended with ${signal ?? `code ${code}`}`));
    });
    this.#ready = new Promise((resolve) => this.#child.once('message', resolve));
  }

  /** One round of a case. Rejects if a result was wrong, or the process died or was silent for `limitMs`. */
  async measure(turn: Turn, limitMs: number): Promise<Figures> {
    let limit: NodeJS.Timeout | undefined;
    const reply = await new Promise<Reply>((resolve) => {
      limit = setTimeout(() => {
        resolve({ error: `no answer in ${limitMs / 1000} s` });
        this.#child.kill('SIGKILL');
      }, limitMs);
      void this.#exit.then((error) => resolve({ error }));
      void this.#ready.then(() => this.#child.once('message', resolve).send(turn));
    });
    clearTimeout(limit);
    if ('error' in reply) throw new Error(reply.error);
    return reply.figures;
  }

  async stop(): Promise<void> {
    if (this.#child.connected) this.#child.disconnect();
    const limit = setTimeout(() => this.#child.kill('SIGKILL'), EXIT_LIMIT_MS);
    await this.#exit;
    clearTimeout(limit);
  }
}
