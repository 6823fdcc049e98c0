/** Faults to plant in `src/protocol/`, each with a scenario that passes without it and the check that must catch it. */
import type { AnyScenario } from '../explorer/actors/programs.js';
import { scenarioNamed } from '../explorer/scenarios.js';
import { type Fault, type Replacements, replacing } from './fault.js';

export interface Mutant extends Fault {
  scenario: AnyScenario;
  breaks: RegExp;
}

function mutant(name: string, file: string, scenario: string, breaks: RegExp, ...edits: Replacements): Mutant {
  return { ...replacing(name, `src/protocol/${file}`, edits), scenario: scenarioNamed(scenario), breaks };
}

const without = (text: string): [string, string] => [text, ''];

/** A load and then a store, in place of one compare-and-swap. */
const unguarded = (words: string, index: string, from: string, to: string): [string, string] => [
  `Atomics.compareExchange(${words}, ${index}, ${from}, ${to}) === ${from}`,
  `(Atomics.load(${words}, ${index}) === ${from} && (Atomics.store(${words}, ${index}, ${to}), true))`,
];

const SLOT_STATE = ['memory.words', 'stateIndex(memory, hint)'] as const;

const claiming = [
  mutant(
    'a claim without CAS',
    'memory/slot.ts',
    'reserve and steal',
    /started twice/,
    unguarded(...SLOT_STATE, 'ready', 'claimed'),
  ),
  mutant('a withdrawal without CAS', 'memory/slot.ts', 'cancel', /withdrawn/, unguarded(...SLOT_STATE, 'ready', '0')),
  mutant('no generation', 'memory/slot.ts', 'order', /started ahead of/, without(' | (generation << FLAG_BITS)')),
  mutant('a hint published before its slot is ready', 'queue/slot-table.ts', 'cold start', /parked beside|is lost/, [
    'markReady(this.memory, hint);\n    lane.ring.push(hint);',
    'lane.ring.push(hint);\n    markReady(this.memory, hint);',
  ]),
  mutant(
    'hints taken before they are published, as in Chase-Lev',
    'queue/hint-queue.ts',
    'kill',
    /parked beside|is lost/,
    [
      'this.publish();\n    if (source.remove(head, count) === head) return true;',
      'const won = source.remove(head, count) === head;\n    this.publish();\n    if (won) return true;',
    ],
  ),
  mutant('a hint removed before its item is claimed', 'queue/claimant.ts', 'kill', /parked beside|is lost/, [
    'const won = this.tryClaim(hint, cell);\n      const found = deque.remove(head, 1);',
    'const found = deque.remove(head, 1);\n      const won = this.tryClaim(hint, cell);',
  ]),
  mutant('a depth that ignores wrap-around', 'queue/hint-queue.ts', 'cold start', /for ever/, [
    'QUEUE_TAIL) - head) | 0;',
    'QUEUE_TAIL) - head);',
  ]),
  mutant('thieves that steal spent hints', 'queue/claimant.ts', 'cold start', /for ever/, [
    '!isReady(this.memory, victim.hintAt(head))',
    'false',
  ]),
  mutant('a compaction that drops live hints', 'queue/slot-table.ts', 'order', /ahead of|parked beside/, [
    'kept.add(slotOfHint(hint));\n      return true;',
    'return false;',
  ]),
  mutant('a suspect claimed beside other items', 'queue/claimant.ts', 'suspect', /claimed a suspect/, [
    'const hint = ring.hintAt(head);\n      const isSuspect',
    'const hint = ring.hintAt(head);\n      busy = false;\n      const isSuspect',
  ]),
  mutant('one own lane unmarking the others', 'queue/slot-table.ts', 'own lanes', /parked beside/, [
    'this.occupiedOwnLanes === 0',
    'true',
  ]),
  mutant('a normal item that overtakes an own one', 'queue/claimant.ts', 'own lane first', /started ahead of/, [
    'if (this.ownLaneFirst &&',
    'if (false &&',
  ]),
];

const acking = [
  mutant('an ack published before its contents', 'queue/outbox.ts', 'slot reuse', /not its own/, [
    'this.words[at + ACK_SLOT] = slot;',
    'Atomics.store(this.words, this.base + OUTBOX_TAIL, this.tail + 1);\n    this.words[at + ACK_SLOT] = slot;',
  ]),
  mutant('result bytes freed before they are read', 'queue/slot-table.ts', 'full outbox', /not its own/, [
    'ack.next();',
    'ack.next();\n      ack.freeBytes();',
  ]),
  mutant('a full outbox overwritten', 'queue/outbox.ts', 'full outbox', /not its own/, [
    '<= this.byteCapacity;',
    '> 0;',
  ]),
  mutant('a stale ack accepted', 'queue/slot-table.ts', 'hang', /acked twice|stale ack/, [
    'if (this.fenced[slot] === 0) {',
    'if (true) {',
  ]),
  mutant('a fenced slot freed at once', 'queue/slot-table.ts', 'cancel and reuse', /reused|acked twice/, [
    'return this.cells[areaOfOwner(owner)].signal(cellOfOwner(owner), slot);',
    'this.release(slot);\n    return false;',
  ]),
  mutant('a request for an input answered twice', 'queue/outbox.ts', 'moved inputs and kill', /sent twice/, [
    'this.format = this.words[at + ACK_FORMAT];',
    'this.format = this.words[at + ACK_FORMAT] | this.format;',
  ]),
  mutant('input bytes never freed', 'queue/slot-table.ts', 'kill', /never freed/, [
    'this.blockSizes[slot] !== 0',
    'false',
  ]),
];

const recovering = [
  mutant('no reclaim after a death', 'queue/slot-table.ts', 'kill', /is lost/, [
    'const claims = this.claimsOf(area);',
    'const claims = [];',
  ]),
  mutant('a reclaim before the last drain', 'queue/slot-table.ts', 'kill', /acked twice|stale ack/, [
    'this.drain(area, Number.POSITIVE_INFINITY);\n    const claims',
    'const claims',
  ]),
  mutant('unclaimed items charged with a death', 'queue/slot-table.ts', 'kill', /had not claimed/, [
    'owner === NO_OWNER || areaOfOwner(owner) !== area',
    'owner !== NO_OWNER && areaOfOwner(owner) !== area',
  ]),
  mutant(
    'a death that costs a waiting item its input',
    'queue/slot-table.ts',
    'moved inputs and kill',
    /had not claimed/,
    [
      'owner === NO_OWNER || areaOfOwner(owner) !== area',
      'owner === NO_OWNER ? this.openClaims(area) === 0 : areaOfOwner(owner) !== area',
    ],
  ),
  mutant('a claim made before its stamp', 'queue/claimant.ts', 'heartbeat', /older claim's stamp/, [
    'this.cells.take(cell, slotOfHint(hint), this.clock());\n    if (claim(this.memory, hint, makeOwner(this.area, cell))) return true;',
    `this.cells.take(cell, slotOfHint(hint), 0);
    const now = this.clock();
    if (claim(this.memory, hint, makeOwner(this.area, cell))) return this.cells.take(cell, slotOfHint(hint), now), true;`,
  ]),
  mutant('a heartbeat ignored', 'queue/lease-cells.ts', 'heartbeat', /in spite of a heartbeat/, [
    'Math.max(startedAt, this.read(this.at(cell, CELL_BEAT)))',
    'startedAt',
  ]),
  mutant('leases judged without a drain', 'queue/slot-table.ts', 'heartbeat', /ack lay unread/, [
    'seen.length > 0',
    'false',
  ]),
  mutant(
    'a new item that inherits an old lease',
    'queue/slot-table.ts',
    'lease and reuse',
    /had not claimed|older claim/,
    without('this.publications[lease.slot] === publication && '),
  ),
  mutant('a lease on a claim that was lost', 'queue/lease-cells.ts', 'stall', /had not claimed|threw/, [
    ' || ownerOf(this.memory, slot) !== makeOwner(this.area, cell)',
    '',
  ]),
  mutant('a doom that does not look at the cell', 'queue/lease-cells.ts', 'cancel', /had returned/, [
    'return this.advance(cell, slot, SIGNALLED, DOOMED);',
    'return true;',
  ]),
  mutant('a doomed worker that goes on', 'queue/claimant.ts', 'cancel and reuse', /doomed/, [
    'this.doomed = true',
    'this.doomed = false',
  ]),
  mutant(
    'a cell taken for a spent hint',
    'queue/claimant.ts',
    'cancel after a kill',
    /had returned/,
    without('if (!isReady(this.memory, hint)) return false;'),
  ),
];

const waking = [
  mutant(
    'no second look before parking',
    'queue/claimant.ts',
    'cold start',
    /parked beside/,
    without(' && !this.hasWork(busy)'),
  ),
  mutant('no wake-up after a death', 'queue/slot-table.ts', 'kill', /parked beside/, [
    'this.parking.wakeAll();\n    return claims;',
    'return claims;',
  ]),
  mutant(
    'a half-made wake-up left unfinished',
    'sleep/parking.ts',
    'fork and kill, briefly',
    /parked beside|sleeps in a join/,
    ['this.wake(area);\n      Atomics.notify(this.words, this.parkWords[area]);', 'this.wake(area);'],
  ),
  mutant('a searcher that passes nothing on', 'queue/claimant.ts', 'spin', /parked beside/, [
    'this.hasWork(false) || ',
    '',
  ]),
  mutant(
    'a searcher that passes no child on',
    'queue/claimant.ts',
    'fork with three workers',
    /beside a forked child/,
    ['this.offers.find(this.area, anyChild) !== NO_OFFER', 'false'],
  ),
  mutant(
    'one wake-up for a child, among busy workers',
    'sleep/parking.ts',
    'fork beside a busy worker',
    /beside a forked child/,
    ['dimensions.cells > 1', 'dimensions.cells < 1'],
  ),
  mutant('one wake-up for a suspect', 'queue/slot-table.ts', 'suspect', /parked beside/, [
    '(flags & ALONE) === 0',
    'true',
  ]),
  mutant('no wake-up for the items behind a suspect', 'queue/claimant.ts', 'behind a suspect', /parked beside/, [
    'if (isSuspect) this.owesWakeUp = true;',
    '',
  ]),
  mutant(
    'a cancelled suspect that hides the items behind it',
    'queue/claimant.ts',
    'behind a cancelled suspect',
    /parked beside/,
    [' && isReady(this.memory, hint);', ';'],
  ),
  mutant(
    'no wake-up when a suspect is cancelled',
    'queue/slot-table.ts',
    'behind a cancelled suspect',
    /parked beside/,
    ['if ((hint & ALONE) !== 0) this.parking.wakeAll();', ''],
  ),
  mutant('the sleepers flag wiped for good', 'sleep/parking.ts', 'reserve and steal, twice', /parked beside/, [
    'this.count(PARKED) === 0',
    'true',
  ]),
  mutant('no wake-up after the sleepers flag is put back', 'sleep/parking.ts', 'fork beside an item', /parked beside/, [
    'SLEEPERS, 1);\n    this.wakeOne();',
    'SLEEPERS, 1);',
  ]),
  mutant(
    'an ack that rings no bell',
    'queue/claimant.ts',
    'cold start',
    /sleeps on an ack/,
    without('this.doorbell.ring();'),
  ),
  mutant('no second look before the coordinator sleeps', 'sleep/doorbell.ts', 'slot reuse', /sleeps on an ack/, [
    '!hasAcks()',
    'true',
  ]),
  mutant('no look for a child before parking', 'queue/claimant.ts', 'fork', /beside a forked child/, [
    '!hasNews() && ',
    '',
  ]),
  mutant('parking in spite of retirement', 'queue/claimant.ts', 'retirement', /through its retirement/, [
    'Atomics.load(this.words, this.base + RETIRE) === 0 && ',
    '',
  ]),
  mutant(
    'maintenance that heeds spent hints',
    'queue/slot-table.ts',
    'cancel in a side lane',
    /maintenance/,
    without('isServed(index) && '),
  ),
];

const forking = [
  mutant(
    'an offer changed without CAS',
    'fork/offers.ts',
    'fork',
    /reused|never freed/,
    unguarded('this.words', 'this.at(ticket, OFFER_STATE)', 'from', 'to'),
  ),
  mutant('a dead thief’s child never returned', 'fork/offers.ts', 'fork and kill, briefly', /is lost|never freed/, [
    'this.takeFromDeadThief(ticket, dead)',
    'ticket',
  ]),
  mutant('a dead owner’s offers never freed', 'fork/offers.ts', 'fork and overflow', /never freed/, [
    'area !== lost || ',
    'true || ',
  ]),
  mutant('an offer freed under its thief', 'fork/offers.ts', 'fork and throw', /reused|never freed/, [
    'stateOf(ticket, ABANDONED, thiefOf(state))',
    'stateOf(ticket, EMPTY, 0)',
  ]),
  mutant('a finished child that wakes nobody', 'fork/offers.ts', 'fork', /sleeps in a join/, [
    'this.parking.wake(areaOf(ticket));\n      return true;',
    'return true;',
  ]),
  mutant('an offer that wakes no waiting parent', 'sleep/parking.ts', 'fork', /sleeps in a join/, [
    'state === WAITING || (',
    '(',
  ]),
  mutant(
    'a doomed thief that goes on',
    'fork/offers.ts',
    'fork and throw',
    /after it was doomed/,
    without('phase === DOOMED || '),
  ),
  mutant('a seized offer freed under its thief', 'fork/offers.ts', 'nested forks and evict', /reused|never freed/, [
    'stateOf(ticket, DOOMED, thiefOf(state))',
    'stateOf(ticket, EMPTY, 0)',
  ]),
  mutant('a seized child lost at its thief’s exit', 'fork/offers.ts', 'fork and evict, briefly', /for ever|is lost/, [
    'awaited ? RETURNED',
    'isRunning(phase) ? RETURNED',
  ]),
  mutant('a seizure that wakes nobody', 'fork/offers.ts', 'fork and evict, briefly', /sleeps in a join/, [
    'stuck))) this.parking.wake(areaOf(ticket));',
    'stuck))) return;',
  ]),
  mutant(
    'a stolen child’s heartbeat on its own cell',
    'queue/lease-cells.ts',
    'fork and heartbeat',
    /in spite of a heartbeat/,
    ['areas[areaOfOwner(owner)]', 'areas[this.area]'],
  ),
  mutant(
    'a dead owner’s offers left listed',
    'fork/offers.ts',
    'fork and overflow',
    /maintenance/,
    without('Atomics.store(this.words, this.maskIndex(lost), 0);'),
  ),
];

const piping = [
  mutant('a record published as it is reserved', 'queue/pipe.ts', 'pipe and kill', /before it was written/, [
    'return this.recordAt(start);\n  }\n\n  publish',
    'this.publish();\n    return this.recordAt(start);\n  }\n\n  publish',
  ]),
  mutant('spills counted before the tail is read', 'queue/pipe.ts', 'pipe and kill', /in place of/, [
    'this.tail = Atomics.load(this.words, TAIL);\n    return (Atomics.load(this.words, SPILLS_SENT) -',
    'const sent = Atomics.load(this.words, SPILLS_SENT);\n    this.tail = Atomics.load(this.words, TAIL);\n    return (sent -',
  ]),
  mutant('no second look before a pipe’s reader sleeps', 'queue/pipe.ts', 'pipe and kill', /sleeps beside/, [
    'return !this.hasNews();',
    'return true;',
  ]),
  mutant(
    'a full pipe overwritten',
    'queue/pipe.ts',
    'full pipe',
    /overwrites/,
    without('if (((this.reservedEnd - this.knownHead) | 0) > CAPACITY) return NO_ROOM;'),
  ),
  mutant(
    'no second look before a pipe’s reader blocks',
    'queue/pipe.ts',
    'pipe with a blocked reader',
    /sleeps beside/,
    without('if (!this.hasNews()) '),
  ),
  mutant(
    'a wait for a spill that has been read',
    'queue/pipe.ts',
    'pipe with a blocked writer',
    /has caught up/,
    without('if (read !== this.spills) '),
  ),
];

const pacing = [
  mutant(
    'a look for a waiting sender before its credit',
    'queue/send-window.ts',
    'send window and kill',
    /beside room/,
    [
      'Atomics.add(this.words, CREDITED, units);\n    if (this.senderWaits())',
      'const waits = this.senderWaits();\n    Atomics.add(this.words, CREDITED, units);\n    if (waits)',
    ],
  ),
  mutant(
    'an overdraft beside a full sink',
    'queue/send-window.ts',
    'send window and a full sink',
    /beyond its window/,
    without(' && Atomics.load(words, SINK_IS_FULL) === 0'),
  ),
];

export const MUTANTS: Mutant[] = [...claiming, ...acking, ...recovering, ...waking, ...forking, ...piping, ...pacing];
