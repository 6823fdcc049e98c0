import { setImmediate as turn } from 'node:timers/promises';
import { MessageChannel } from 'node:worker_threads';
import { expect, onTestFinished, test } from 'vitest';
import type { TaskContext } from '../api/task-types.js';
import { CHANNEL_BYTES } from '../codec/channel-format.js';
import type { ToCoordinator } from '../codec/port-messages.js';
import { SHAPE_TABLE_BYTES } from '../codec/shape-table.js';
import { until } from '../pool/fixtures/harness.js';
import { Group } from '../protocol/fixtures/group.js';
import { INTEGER } from '../protocol/memory/format.js';
import { NORMAL_LANE, SLOT_FORMAT, SLOT_VALUE } from '../protocol/memory/layout.js';
import { slotBase } from '../protocol/memory/slot.js';
import { TaskNames } from '../protocol/memory/task-names.js';
import { runWorker } from './run-worker.js';

/** Runs a worker on this thread, with `module.task` as task 0. */
function startWorker(group: Group, area: number, module: () => Record<string, unknown>, recycleAfterTasks = Infinity) {
  const taskNames = new SharedArrayBuffer(64);
  new TaskNames(new Uint16Array(taskNames)).add('task');
  const { port1, port2 } = new MessageChannel();
  const events: (string | number)[] = [];
  const exits: number[] = [];
  port1.on('message', ({ type }: ToCoordinator) => events.push(type));
  const boot = {
    module: 'unused',
    dynamicTasks: false,
    ownLaneFirst: false,
    layout: group.memory.layout,
    words: group.memory.words.buffer as SharedArrayBuffer,
    bytes: new SharedArrayBuffer(4096 + CHANNEL_BYTES),
    channel: 4096,
    doorbell: new SharedArrayBuffer(128),
    taskNames,
    inputShapes: new SharedArrayBuffer(SHAPE_TABLE_BYTES),
    resultShapes: new SharedArrayBuffer(SHAPE_TABLE_BYTES),
    area,
    index: area,
    workerId: area,
    group: undefined,
    cores: 1,
    recycleAfterTasks,
    recycleHeapBytes: Infinity,
    errorClasses: [],
    sticky: [],
    handles: [],
  };
  const { halt } = runWorker(boot, { port: port2, loadModule: async () => module(), exit: (code) => exits.push(code) });
  onTestFinished(() => {
    halt();
    port1.close();
  });
  return { events, exits, halt };
}

function submit({ slotTable, memory }: Group, item: number): void {
  const lane = slotTable.lanes[NORMAL_LANE];
  const slot = slotTable.reserve(lane, 8);
  memory.words[slotBase(memory, slot) + SLOT_FORMAT] = INTEGER;
  memory.words[slotBase(memory, slot) + SLOT_VALUE] = item;
  slotTable.publish(lane, slot, item, 0);
}

function acked(group: Group): number[] {
  for (const area of [0, 1]) group.slotTable.drain(area, Infinity);
  return group.accepted.toSorted();
}

test('two workers share a thread, and one that is halted acks nothing more', async () => {
  const group = new Group({ cells: 1 });
  const running: { item: number; finish(): void }[] = [];
  const task = (item: number, { workerId }: TaskContext) =>
    new Promise<void>((finish) => {
      running[workerId] = { item, finish };
    });
  const workers = [0, 1].map((area) => startWorker(group, area, () => ({ task })));
  for (const item of [1, 2]) submit(group, item);
  await until(() => running[0] && running[1]);
  workers[0].halt();
  for (const { finish } of running) finish();
  await until(() => acked(group).length > 0);
  await turn();
  expect(acked(group)).toEqual([running[1].item]);
});

test('a worker that leaves, or cannot load, exits once through its environment and claims nothing more', async () => {
  const group = new Group();
  for (const item of [1, 2]) submit(group, item);
  const recycled = startWorker(group, 0, () => ({ task: () => 0 }), 1);
  const failed = startWorker(group, 1, () => {
    throw new Error('no such module');
  });
  await until(() => recycled.events.length === 2 && failed.events.length === 1);
  expect(recycled).toMatchObject({ events: ['loaded', 'leaving'], exits: [0] });
  expect(failed).toMatchObject({ events: ['loadFailed'], exits: [1] });
  expect(acked(group)).toEqual([1]);
});
