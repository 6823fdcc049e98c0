/** The task module of a simulated pool: one task for each call, which runs that call's work in the way that it plans. */
import type { TaskContext } from '../../../src/api/task-types.js';
import { idOf, spoil, type Value } from '../checks/payloads.js';
import { type Call, type Job, record } from '../checks/record.js';
import { noteStart } from '../checks/starts.js';
import { machine } from '../machine/machine.js';
import { setTimeout } from '../node/clock.js';
import { block } from '../node/threads.js';
import { child, perform, type Work } from './work.js';

function runBlocking(work: Work): Value {
  for (let step = work.next(); ; step = work.next()) {
    if (step.done) return step.value;
    block(step.value as number);
  }
}

function* yieldBlocking(start: () => Work): Generator<Value> {
  const work = start();
  try {
    for (let step = work.next(); !step.done; step = work.next()) {
      if (typeof step.value === 'number') block(step.value);
      else yield (step.value as [Value])[0];
    }
  } finally {
    work.return(0);
  }
}

function waitFor(step: unknown): unknown {
  return typeof step === 'number' ? new Promise<void>((resolve) => setTimeout(resolve, step)) : step;
}

async function runAwaiting(work: Work): Promise<Value> {
  await undefined;
  for (let step = work.next(); ; step = work.next()) {
    if (step.done) return step.value;
    await waitFor(step.value);
  }
}

async function* yieldAwaiting(start: () => Work): AsyncGenerator<Value> {
  const work = start();
  try {
    for (let step = work.next(); !step.done; step = work.next()) {
      if (Array.isArray(step.value)) yield step.value[0];
      else await waitFor(step.value);
    }
  } finally {
    work.return(0);
  }
}

function startJob(job: Job | undefined, call: Call, context: TaskContext): Work {
  record.check(job?.call === call, 'the same input', `${call.name} got an input that it was not given`);
  if (machine.isHalted) block(Infinity);
  return perform(noteStart(job as Job, context), context);
}

function runTask(call: Call, input: unknown, context: TaskContext): unknown {
  const { method, isAsync } = call.plan;
  const jobOf = (value: unknown): Job => record.jobs[idOf(value, call.plan.input)];
  if (method === 'range' || method === 'reduce') {
    const { start, end } = input as { start: number; end: number };
    const results: Value[] = [];
    for (const job of Array.isArray(input) ? input.map(jobOf) : call.jobs.slice(start, end)) {
      results.push(runBlocking(startJob(job, call, context)));
    }
    return results;
  }
  const job = jobOf(input);
  spoil(input);
  // The body of a generator starts only when its first value is asked for.
  if (method === 'iterate') return (isAsync ? yieldAwaiting : yieldBlocking)(() => startJob(job, call, context));
  const work = startJob(job, call, context);
  return isAsync ? runAwaiting(work) : runBlocking(work);
}

/** The task of sticky broadcasts. */
function configure(version: number): void {
  record.tell(`takes version ${version}`);
  block(0.2);
  record.currentWorker().version = version;
}

export function loadTasks(names: string[]): Record<string, unknown> {
  if (record.startsToFail > 0) {
    record.startsToFail--;
    record.count('failed starts');
    throw new Error('The module fails on purpose');
  }
  const tasks: Record<string, unknown> = { child, configure };
  for (const name of names)
    tasks[name] = (input: unknown, context: TaskContext) => runTask(record.calls.get(name) as Call, input, context);
  return tasks;
}
