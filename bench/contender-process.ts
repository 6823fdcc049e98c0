import { type ChildProcess, fork } from 'node:child_process';
import type { Assignment, Reply } from './measured/main.js';
import type { Figures } from './scenarios/scenario.js';

/** Far above the longest round, which is under a minute. */
const ROUND_LIMIT_MS = 180_000;
/** Time to close the pool and write profiles. */
const EXIT_LIMIT_MS = 30_000;

export interface Launch {
  script: string;
  nodeFlags: string[];
}

/** One contender's process, for one scenario. It sleeps while another is being measured. */
export class ContenderProcess {
  readonly #child: ChildProcess;
  readonly #exit: Promise<string>;
  readonly #ready: Promise<Reply>;

  constructor({ script, nodeFlags }: Launch, assignment: Assignment) {
    this.#child = fork(script, [JSON.stringify(assignment)], { execArgv: nodeFlags });
    this.#exit = new Promise((resolve) => {
      this.#child.on('error', (error) => resolve(error.message));
      this.#child.on('exit', (code, signal) => resolve(`the process ended with ${signal ?? `code ${code}`}`));
    });
    this.#ready = this.#nextReply();
  }

  /** One round of a case. Rejects if a result was wrong, or the process died or hung. */
  async measure(caseName: string): Promise<Figures> {
    let reply = await this.#ready;
    if ('ready' in reply) {
      this.#child.send(caseName);
      reply = await this.#nextReply();
    }
    if ('figures' in reply) return reply.figures;
    throw new Error('error' in reply ? reply.error : 'the process answered out of turn');
  }

  async stop(): Promise<void> {
    if (this.#child.connected) this.#child.disconnect();
    const limit = setTimeout(() => this.#child.kill('SIGKILL'), EXIT_LIMIT_MS);
    await this.#exit;
    clearTimeout(limit);
  }

  #nextReply(): Promise<Reply> {
    let limit: NodeJS.Timeout;
    return new Promise<Reply>((resolve) => {
      limit = setTimeout(resolve, ROUND_LIMIT_MS, { error: `no answer in ${ROUND_LIMIT_MS / 1000} s` });
      this.#child.once('message', resolve);
      void this.#exit.then((error) => resolve({ error }));
    }).finally(() => clearTimeout(limit));
  }
}
