/** What joins a sender to a receiver in the scenarios of a pipe or a send window: some shared words, and a message port. */
import { Bus, STORE } from '../engine/bus.js';
import { type Actor, ALIVE, EXITED, type Program, type Turn } from '../engine/program.js';

/** No scenario posts more. */
const MAX_MESSAGES = 16;
const SENDER = 0;

/** Where each thing is in the explorer's one array of words. The words under test come first. */
function placeWords(first: number, threads: number) {
  let end = first;
  const take = (count: number): number => {
    end += count;
    return end - count;
  };
  return {
    /** From here to `guardsEnd`, the words that decide which turns are possible. This one counts the messages. */
    posted: take(1),
    /** From here on, ghosts. By thread, the sender first. */
    waiter: take(threads),
    life: take(1),
    /** The faults that are still to come. */
    kills: take(1),
    overflows: take(1),
    timeouts: take(1),
    guardsEnd: take(0),
    /** By message. */
    messages: take(MAX_MESSAGES),
    /** Whether the sender's wait has ended by its timeout. */
    timedOut: take(1),
    /** How much the sender has published, and how much of it the receiver has passed on. */
    published: take(1),
    delivered: take(1),
    /** The sender's timeouts so far, and how many of them came before the sink was last full. */
    timeoutsMet: take(1),
    timeoutsBeforeFull: take(1),
    sinkIsFull: take(1),
    end,
  };
}

export class Link {
  readonly bus = new Bus();
  readonly at: ReturnType<typeof placeWords>;
  /** The words under test, and any word without taking a step. */
  readonly words: Int32Array;
  readonly ghosts: Int32Array;
  private readonly port: Int32Array;
  private readonly initial: Int32Array;

  constructor(wordCount: number, threads: number, { kills = 0, timeouts = 0 }) {
    const at = placeWords(wordCount, threads);
    this.at = at;
    this.words = this.bus.view(0, wordCount);
    this.port = this.bus.view(at.posted, 1);
    this.ghosts = this.bus.view(0, at.end, { ghost: true });
    this.initial = new Int32Array(at.end);
    this.initial[at.life] = ALIVE;
    this.initial[at.kills] = kills;
    this.initial[at.timeouts] = timeouts;
  }

  /** Stands in for `Atomics.wait`. It times out only in a `timeoutTurn`, so elsewhere a lost wake-up shows. */
  readonly wait = (words: Int32Array, index: number, value: number): string => {
    const { ghosts, at } = this;
    if (!this.bus.wait(words, index, value)) return 'not-equal';
    if (ghosts[at.timedOut] === 0) return 'ok';
    ghosts[at.timedOut] = 0;
    return 'timed-out';
  };

  post(message: number): void {
    const { ghosts, at } = this;
    const count = ghosts[at.posted];
    if (count === MAX_MESSAGES) throw new RangeError('the port is full');
    ghosts[at.messages + count] = message;
    this.port[0] = count + 1;
  }

  /** The message that follows the first `received`, if it has come. */
  poll(received: number): number | undefined {
    return this.port[0] > received ? this.ghosts[this.at.messages + received] : undefined;
  }

  senderIsAlive(): boolean {
    return this.ghosts[this.at.life] === ALIVE;
  }

  senderIsBlocked(): boolean {
    return this.ghosts[this.at.waiter + SENDER] !== 0;
  }

  /** A sender that has been killed is not replaced, since its successor would get words and a port of its own. */
  senderTurn(name: string, run: () => void): Turn {
    return { name, timing: 'eventual', when: (memory) => memory[this.at.life] === ALIVE, run };
  }

  messageTurn(received: number, run: () => void): Turn {
    return { name: 'gets a message', timing: 'prompt', when: (memory) => memory[this.at.posted] > received, run };
  }

  exitTurn(run: () => void): Turn {
    return { name: 'sees the exit', timing: 'prompt', when: (memory) => memory[this.at.life] === EXITED, run };
  }

  timeoutTurn(): Turn {
    const { ghosts, at } = this;
    return {
      name: 'ends the wait',
      timing: 'optional',
      budget: at.timeouts,
      when: (memory) => memory[at.waiter + SENDER] !== 0,
      run() {
        ghosts[at.timedOut] = 1;
        ghosts[at.timeoutsMet]++;
        ghosts[at.waiter + SENDER] = 0;
      },
    };
  }

  /** Runs code before any thread starts. What it stores is the first state. */
  setUp<Result>(code: () => Result): Result {
    return this.bus.connect(({ kind, word, value }) => {
      if (kind === STORE) this.initial[word] = value;
      return this.initial[word];
    }, code);
  }

  /** `actors` are by name, the sender first. */
  program(actors: Record<string, Actor>, rest: Pick<Program, 'checkAtRest' | 'checkAtEnd' | 'nameOf'>): Program {
    const { at } = this;
    return {
      ...rest,
      bus: this.bus,
      memory: this.initial,
      threads: Object.entries(actors).map(([name, actor], thread) => ({
        name,
        actor,
        waiter: at.waiter + thread,
        life: thread === SENDER ? at.life : undefined,
      })),
      kills: at.kills,
      overflows: at.overflows,
      isGuard: (word) => word >= at.posted && word < at.guardsEnd,
      constants: [this],
      nameOf: (word) => (word === at.posted ? 'messages' : rest.nameOf(word)),
      describe: (_, value) => String(value),
    };
  }
}
