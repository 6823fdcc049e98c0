/** The two ends of one pipe: the shipped `PipeWriter` and `PipeReader`, called as `codec/channel.ts` calls them. */
import { NO_ROOM } from '../../../src/protocol/memory/arena.js';
import { PIPE_BYTES, PipeReader, PipeWriter } from '../../../src/protocol/queue/pipe.js';
import { type Actor, check, type Program, type Turn } from '../engine/program.js';
import { Link } from './link.js';

export interface PipeScenario {
  name: string;
  records: (keyof typeof SIZES)[];
  /** Of the writer, which is then a worker. */
  kills?: number;
  /** The reader is a worker, and may block for any record as `hostSync` does. */
  readerBlocks?: boolean;
  /** The writer is a worker, and blocks while this many of its spills are unread. */
  maxUnreadSpills?: number;
  preemptions?: undefined;
}

const RING_BYTES = 2 ** Math.floor(Math.log2(PIPE_BYTES));
/** The ring holds three large records, and never a huge one. */
const SIZES = { small: 8, large: RING_BYTES / 4, huge: RING_BYTES };
/** The second large record wraps the ring, and overflows its positions. */
const START = 2 ** 31 - 1.5 * SIZES.large;
/** Any other message is a spill: its record's number, and its position in the ring. */
const WAKE = -1;
const NUMBERS = 8;
const WORD_NAMES: Record<number, string> = { 0: 'tail', 1: 'spills sent', 32: 'head', 33: 'spills read', 64: 'reader' };

/** Positions are multiples of 8, which leaves room for the number. */
const spillOf = (record: number, position: number): number => position | record;
const recordOf = (spill: number): number => spill & (NUMBERS - 1);
const positionOf = (spill: number): number => spill & ~(NUMBERS - 1);

class Writer implements Actor {
  private readonly link: Link;
  private readonly scenario: PipeScenario;
  private readonly pipe: PipeWriter;
  /** By record: its offset, or `NO_ROOM` if it was spilled. */
  private readonly offsets: number[] = [];

  constructor(link: Link, scenario: PipeScenario) {
    this.link = link;
    this.scenario = scenario;
    this.pipe = new PipeWriter(new ArrayBuffer(PIPE_BYTES), 0);
    Object.assign(this.pipe, { words: link.words, reservedEnd: START, knownHead: START });
    this.pipe.publish();
  }

  turns(): Turn[] {
    const record = this.offsets.length;
    if (record === this.scenario.records.length) return [];
    return [this.link.senderTurn(`sends record ${record}`, () => this.send(record))];
  }

  private send(record: number): void {
    const { link, pipe } = this;
    const { records, maxUnreadSpills } = this.scenario;
    const offset = pipe.reserve(SIZES[records[record]]);
    if (offset === NO_ROOM) {
      link.post(spillOf(record, pipe.position));
      pipe.publishSpill();
    } else {
      this.checkRoom(record, offset);
      link.words[offset / 4] = record + 1;
      pipe.publish();
    }
    link.ghosts[link.at.published]++;
    this.offsets.push(offset);
    if (pipe.wakeReader()) link.post(WAKE);
    while (maxUnreadSpills && pipe.unreadSpills() >= maxUnreadSpills) pipe.waitForReader(link.wait, Infinity);
  }

  private checkRoom(record: number, offset: number): void {
    const { link, offsets } = this;
    const { records } = this.scenario;
    const end = offset + SIZES[records[record]];
    check(end <= PIPE_BYTES, `record ${record} runs past the end of the ring`);
    for (let unread = link.ghosts[link.at.delivered]; unread < record; unread++) {
      const start = offsets[unread];
      const isApart = start === NO_ROOM || end <= start || start + SIZES[records[unread]] <= offset;
      check(isApart, `record ${record} overwrites record ${unread}, which is unread`);
    }
  }
}

class Reader implements Actor {
  private readonly link: Link;
  private readonly scenario: PipeScenario;
  private readonly pipe: PipeReader;
  private readonly spills: number[] = [];
  private received = 0;
  private delivered = 0;
  private isRunning = false;
  private isInBlockingCall = false;
  private isClosed = false;

  constructor(link: Link, scenario: PipeScenario) {
    this.link = link;
    this.scenario = scenario;
    this.pipe = new PipeReader(new ArrayBuffer(PIPE_BYTES), 0);
    Object.assign(this.pipe, { words: link.words, position: START, tail: START });
    this.pipe.release();
  }

  turns(): Turn[] {
    const { link, scenario } = this;
    if (this.isClosed) return [];
    if (this.isInBlockingCall) return [{ name: 'blocks again', timing: 'prompt', run: () => this.block() }];
    const turns = [link.messageTurn(this.received, () => this.receive()), link.exitTurn(() => this.close())];
    if (this.isRunning) turns.push({ name: 'looks for records', timing: 'prompt', run: () => this.look() });
    if (scenario.readerBlocks && this.delivered < scenario.records.length) {
      turns.push({ name: 'blocks for a record', timing: 'optional', run: () => this.block() });
    }
    return turns;
  }

  /** False if no message has come. */
  private receive(): boolean {
    const message = this.link.poll(this.received);
    if (message === undefined) return false;
    this.received++;
    if (message !== WAKE) this.spills.push(message);
    this.listen();
    return true;
  }

  private readPort(): void {
    while (this.receive());
  }

  private listen(): void {
    if (this.isRunning) return;
    this.isRunning = true;
    this.pipe.announceAwake();
  }

  private look(): void {
    const { pipe } = this;
    this.isRunning = pipe.hasNews() || !pipe.tryToSleep();
    if (!this.isRunning) return;
    pipe.announceAwake();
    this.drain();
  }

  private block(): void {
    this.pipe.block(this.link.wait, Infinity);
    this.isInBlockingCall = !this.drain();
    this.listen();
  }

  private close(): void {
    this.readPort();
    this.drain();
    this.isClosed = true;
  }

  private drain(): boolean {
    const before = this.delivered;
    if (this.pipe.look() > this.spills.length) this.readPort();
    while (this.deliverOne());
    if (this.delivered > before) this.pipe.release();
    return this.delivered > before;
  }

  private deliverOne(): boolean {
    const { link, pipe, spills } = this;
    let record: number;
    if (spills.length > 0 && positionOf(spills[0]) === pipe.position) {
      record = recordOf(spills.shift() as number);
      pipe.countSpill();
    } else {
      const offset = pipe.next();
      if (offset === NO_ROOM) return false;
      record = link.words[offset / 4] - 1;
    }
    check(record >= 0, 'a record was read before it was written');
    check(record === this.delivered, `record ${record} arrived in place of record ${this.delivered}`);
    link.ghosts[link.at.delivered] = ++this.delivered;
    return true;
  }
}

export function pipeProgram(scenario: PipeScenario): Program {
  if (scenario.records.length > NUMBERS) throw new RangeError(`A pipe's scenario has at most ${NUMBERS} records`);
  const link = new Link(PIPE_BYTES / 4, 2, scenario);
  const { ghosts, at } = link;
  const actors = link.setUp(() => ({ writer: new Writer(link, scenario), reader: new Reader(link, scenario) }));
  return link.program(actors, {
    checkAtRest() {
      const delivered = ghosts[at.delivered];
      check(delivered >= ghosts[at.published], `the reader sleeps beside record ${delivered}`);
      check(!link.senderIsBlocked(), 'the writer waits for a reader that has caught up');
    },
    checkAtEnd: () =>
      check(!link.senderIsAlive() || ghosts[at.delivered] === scenario.records.length, 'a record is lost'),
    nameOf: (word) => WORD_NAMES[word] ?? `bytes[${4 * word}]`,
  });
}
