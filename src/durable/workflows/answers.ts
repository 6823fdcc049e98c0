/**
 * Answers one particular wait of an instance, such as `approval#2`. It goes by the log alone, so it works while no app
 * runs, and of two answers to one wait the store takes only the first.
 */
import { invalidOption } from '../../options/checks.js';
import type { Gateway } from '../engine/gateway.js';
import { BACKLOG_START, isFinal, type Run, type StoredEvent } from '../store/contract.js';
import type { Wait } from '../types.js';
import {
  addressIn,
  CANCEL,
  isRecordType,
  nameIn,
  occurrenceIn,
  SIGNAL,
  signalRef,
  UNWIND,
  type WaitAddress,
  waitLabel,
} from './log.js';
import { readLog } from './read-log.js';
import { isRevoked, readInstanceState } from './state.js';

/** The events that can end a wait. */
const ENDING_TYPES = [SIGNAL, 'elapsed', CANCEL, UNWIND];

/** An open wait as `status` lists it. */
export function signalWait(ref: string, generation: number, until: number | undefined): Wait {
  return { type: 'signal', name: nameIn(ref), wait: waitLabel(ref, generation), until };
}

/** The inverse of `waitLabel`. */
export function readWaitLabel(name: string, label: string): WaitAddress {
  const found = label.startsWith(name) && /^(?:#([1-9]\d{0,9}))?(?:@([1-9]\d{0,9}))?$/.exec(label.slice(name.length));
  if (found) return { occurrence: Number(found[1] ?? 1), generation: Number(found[2] ?? 0) };
  throw invalidOption(
    `The option "wait" of signal must name a wait for "${name}", such as "${name}#2", not ${JSON.stringify(label)}.`,
  );
}

/** Where the waits for one name stand. */
export interface WaitsOfName {
  /** The refs of those that have a record, oldest first. One that found its signal waiting has none. */
  recorded: string[];
  /** Whether this occurrence of the name has a signal, has ended, or is no wait. */
  isOver(occurrence: number): boolean;
}

/** Works out which wait each signal goes to, as a replay would. `log` begins with the backlog. */
export function waitsOf(name: string, run: Run, log: readonly StoredEvent[]): WaitsOfName {
  const state = readInstanceState(run.attemptState);
  const events = log.filter((event) => !isRevoked(event, state));
  const unwinding = events.some(({ type }) => type === CANCEL || type === UNWIND);
  const named = events.filter(({ ref }) => nameIn(ref) === name);
  // Commands of all kinds share the numbering of a name.
  const others = named.filter(({ type }) => isRecordType(type) && type !== 'wait');
  const over = new Set(others.map(({ ref }) => occurrenceIn(ref)));
  const seen = new Set(state.recentSignals?.map(({ ref }) => ref));
  let oldestOpen = 1;
  for (const { type, ref } of named) {
    if (type === 'elapsed') over.add(occurrenceIn(ref));
    if (type !== SIGNAL || seen.has(ref)) continue;
    seen.add(ref);
    while (over.has(oldestOpen)) oldestOpen++;
    const { generation, occurrence } = addressIn(ref) ?? { generation: run.generation ?? 0, occurrence: oldestOpen };
    if (generation === (run.generation ?? 0)) over.add(occurrence);
  }
  return {
    recorded: [...new Set(named.filter(({ type }) => type === 'wait').map(({ ref }) => ref))],
    isOver: (occurrence) => unwinding || over.has(occurrence),
  };
}

/** Says whether this signal is the one that the wait gets. */
export async function answerWait(
  gateway: Gateway,
  instance: Run,
  name: string,
  address: WaitAddress,
  data: Uint8Array,
): Promise<boolean> {
  const { id } = instance;
  const { generation, occurrence } = address;
  const signal = { type: SIGNAL, ref: signalRef(name, address), data };
  for (let run: Run | undefined = instance; run; run = await gateway.get(id)) {
    const log = await readLog(gateway, id, BACKLOG_START);
    // A post that is repeated after an outage is refused because its first try got through.
    if (log.some(({ ref }) => ref === signal.ref)) return true;
    if (isFinal(run.state) || (run.generation ?? 0) !== generation) return false;
    if (waitsOf(name, run, log).isOver(occurrence)) return false;
    const guard = { generation, after: Math.max(0, log.at(-1)?.seq ?? 0), types: ENDING_TYPES };
    if (await gateway.call((store) => store.post(id, [signal], guard))) return true;
  }
  return false;
}
