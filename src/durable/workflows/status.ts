/** Adds to a run's status what only an instance has: its version, its waits, and the steps that are under way. */
import type { Gateway } from '../engine/gateway.js';
import { readValueOrError } from '../records.js';
import { BACKLOG_START, isFinal, type Run } from '../store/contract.js';
import type { InstanceProgress, Status } from '../types.js';
import { readWaitLabel, signalWait, waitsOf } from './answers.js';
import { SIGNAL } from './log.js';
import { readLog } from './read-log.js';
import { readInstanceState } from './state.js';

/** As of the instance's last turn. */
export function describeInstance(status: Status, { state, version, attemptState }: Run): void {
  if (version !== undefined) status.version = version;
  if (isFinal(state)) return;
  const { error, deadLetterId, waitingFor } = readInstanceState(attemptState);
  if (state === 'parked') status.error = error;
  if (state === 'parked' && deadLetterId !== undefined) status.deadLetterId = deadLetterId;
  if (waitingFor) status.waitingFor = waitingFor;
}

/** Adds what has happened since the last turn, which takes further reads. */
export async function bringUpToDate(gateway: Gateway, status: Status, run: Run): Promise<void> {
  const { steps = [] } = (status.progress ?? {}) as Partial<InstanceProgress>;
  await Promise.all([markAnswered(gateway, status, run), ...steps.map((step) => addStepProgress(gateway, step))]);
}

async function addStepProgress(gateway: Gateway, step: InstanceProgress['steps'][number]): Promise<void> {
  const run = await gateway.get(step.id);
  const progress = readValueOrError(run?.progress);
  if (progress !== undefined) step.progress = progress;
  if (run?.paused) step.paused = true;
}

async function hasSignalAfter(gateway: Gateway, id: string, seq: number): Promise<boolean> {
  for await (const page of gateway.events(id, seq)) if (page.some(({ type }) => type === SIGNAL)) return true;
  return false;
}

async function markAnswered(gateway: Gateway, { waitingFor = [] }: Status, run: Run): Promise<void> {
  const listed = waitingFor.filter(({ type }) => type === 'signal');
  const { seq } = readInstanceState(run.attemptState);
  if (listed.length === 0 || (seq !== undefined && !(await hasSignalAfter(gateway, run.id, seq)))) return;
  const log = await readLog(gateway, run.id, BACKLOG_START);
  for (const name of new Set(listed.map((wait) => wait.name))) {
    const { recorded, isOver } = waitsOf(name, run, log);
    const waits = listed.filter((wait) => wait.name === name);
    // The first release did not name the waits. The open ones are the latest that were recorded.
    const refs = seq === undefined ? recorded.slice(-waits.length) : [];
    for (const [index, wait] of waits.entries()) {
      if (refs[index]) Object.assign(wait, signalWait(refs[index], 0, wait.until));
      if (isOver(readWaitLabel(name, wait.wait ?? name).occurrence)) wait.answered = true;
    }
  }
}
