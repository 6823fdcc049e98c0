/** The two ends of the shipped `SendWindow`, called as a worker's port and the coordinator's inbox call them. */
import { SEND_WINDOW_BYTES, SendWindow } from '../../../src/protocol/queue/send-window.js';
import { type Actor, check, type Program, type Turn } from '../engine/program.js';
import { Link } from './link.js';

export interface WindowScenario {
  name: string;
  /** Each fills the whole window, so that no later credit makes up for a lost wake-up. */
  messages: number;
  /** Of the sender. */
  kills?: number;
  /** How often the sender's wait runs out. */
  timeouts?: number;
  /** How often the process's own stream fills, and the coordinator withholds credit until it has drained. */
  fullSinks?: number;
  preemptions?: undefined;
}

const WINDOW = 1024;
/** The counts overflow at the second message. */
const START = 2 ** 31 - 2 * WINDOW;
const WORD_NAMES = ['credited', 'sender waits', 'sink is full'];

class Sender implements Actor {
  private readonly link: Link;
  private readonly window: SendWindow;
  private unsent: number;

  constructor(link: Link, { messages }: WindowScenario) {
    this.link = link;
    this.unsent = messages;
    this.window = new SendWindow(link.words);
    this.window.spend(START);
    link.words[WORD_NAMES.indexOf('credited')] = START;
  }

  turns(): Turn[] {
    return this.unsent > 0 ? [this.link.senderTurn('posts', () => this.post())] : [];
  }

  private post(): void {
    const { link, window } = this;
    const { ghosts, at } = link;
    window.awaitRoom(link.wait);
    // Each timeout is worth one more window, unless the credit is being withheld on purpose.
    const overdraft = ghosts[ghosts[at.sinkIsFull] ? at.timeoutsBeforeFull : at.timeoutsMet];
    check(ghosts[at.published]++ - ghosts[at.delivered] <= overdraft, 'the sender posts beyond its window');
    link.post(WINDOW);
    window.spend(WINDOW);
    this.unsent--;
  }
}

class Inbox implements Actor {
  private readonly link: Link;
  private readonly window: SendWindow;
  private received = 0;
  private owedUnits = 0;
  private isSinkFull = false;
  private fullSinks: number;

  constructor(link: Link, { fullSinks = 0 }: WindowScenario) {
    this.link = link;
    this.fullSinks = fullSinks;
    this.window = new SendWindow(link.words);
  }

  turns(): Turn[] {
    const { link } = this;
    const turns = [link.messageTurn(this.received, () => this.pass(false))];
    if (this.isSinkFull) {
      turns.push({ name: 'sees the sink drain', timing: 'eventual', run: () => this.resume() });
    } else if (this.fullSinks > 0) {
      const filling = link.messageTurn(this.received, () => this.pass(true));
      turns.push({ ...filling, name: 'fills the sink', timing: 'optional' });
    }
    return turns;
  }

  private pass(fillsSink: boolean): void {
    this.owedUnits += this.link.poll(this.received++) as number;
    if (fillsSink) {
      this.fullSinks--;
      this.setSinkFull(true);
    }
    if (!this.isSinkFull) this.credit();
  }

  private resume(): void {
    this.setSinkFull(false);
    this.credit();
  }

  private setSinkFull(isFull: boolean): void {
    const { ghosts, at } = this.link;
    this.isSinkFull = isFull;
    this.window.setSinkFull(isFull);
    ghosts[at.sinkIsFull] = Number(isFull);
    if (isFull) ghosts[at.timeoutsBeforeFull] = ghosts[at.timeoutsMet];
  }

  private credit(): void {
    this.link.ghosts[this.link.at.delivered] = this.received;
    this.window.credit(this.owedUnits);
    this.owedUnits = 0;
  }
}

export function windowProgram(scenario: WindowScenario): Program {
  const link = new Link(SEND_WINDOW_BYTES / 4, 3, scenario);
  const { ghosts, at } = link;
  const actors = link.setUp(() => ({
    sender: new Sender(link, scenario),
    coordinator: new Inbox(link, scenario),
    timeout: { turns: () => [link.timeoutTurn()] },
  }));
  return link.program(actors, {
    checkAtRest: () => check(!link.senderIsBlocked() || ghosts[at.sinkIsFull] === 1, 'the sender waits beside room'),
    checkAtEnd: () => check(!link.senderIsAlive() || ghosts[at.delivered] === scenario.messages, 'a message is lost'),
    nameOf: (word) => WORD_NAMES[word],
  });
}
