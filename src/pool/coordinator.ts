import type { PoolEvents } from '../api/pool-types.js';
import type { SignalReason } from '../codec/port-messages.js';
import { now } from '../platform/clock.js';
import { Timers } from '../platform/timers.js';
import { PROGRESS } from '../protocol/memory/format.js';
import { WATCHED } from '../protocol/memory/slot.js';
import { Doorbell } from '../protocol/sleep/doorbell.js';
import { timeLimit } from '../retry/policy.js';
import { Intake } from './admission/admission.js';
import { Meter } from './admission/backpressure.js';
import { endWatch } from './admission/cancellation.js';
import { Keys } from './admission/keys.js';
import { Pump } from './dispatch/ack-loop.js';
import { Group } from './dispatch/dispatcher.js';
import { Inputs } from './items/inputs.js';
import { Extras, HELD, IN_BACKLOG, IN_HAND, type Item, ItemList, SETTLED } from './items/item.js';
import { Observers } from './items/observers.js';
import { Progress } from './items/progress.js';
import { TaskTable } from './items/task-table.js';
import { Lifecycle } from './lifecycle.js';
import { DeadLetterList } from './recovery/dead-letters.js';
import { Recovery } from './recovery/redelivery.js';
import type { Settings } from './settings.js';

/** Says whether anybody was listening. */
export type Emit = <Name extends keyof PoolEvents>(name: Name, ...event: PoolEvents[Name]) => boolean;

/** The main thread's side of a pool: its parts, and the moves that take an item from accepted to settled, once. */
export class Coordinator {
  readonly settings: Settings;
  readonly emit: Emit;
  readonly doorbell = new Doorbell(new Int32Array(new SharedArrayBuffer(128)));
  readonly timers = new Timers();
  readonly inputs = new Inputs();
  readonly observers = new Observers();
  readonly progress = new Progress();
  readonly tasks: TaskTable;
  readonly groups: Group[];
  readonly meter: Meter;
  readonly intake: Intake;
  readonly keys = new Keys(this);
  readonly recovery: Recovery;
  readonly deadLetters = new DeadLetterList(this);
  readonly lifecycle = new Lifecycle(this);
  readonly pump = new Pump(this);
  readonly counts = { redelivered: 0, staleAcks: 0, stolenByExited: 0, deadLettered: 0, deadLettersDropped: 0 };
  /** The hint flags of an item without options. */
  readonly plainFlags: number;
  /** Items that wait for something other than a slot. */
  readonly held = new ItemList();
  unsettled = 0;
  nextId = 1;

  constructor(settings: Settings, emit: Emit) {
    this.settings = settings;
    this.emit = emit;
    this.plainFlags = timeLimit(settings.policy) === Infinity ? 0 : WATCHED;
    this.tasks = new TaskTable(settings.extension.dynamicTasks === true);
    this.groups = settings.groups.map((group) => new Group(this, group));
    this.meter = new Meter(this);
    this.intake = new Intake(this);
    this.recovery = new Recovery(this);
  }

  /** From here on, the item will settle. It takes `ids` ids. */
  enter(item: Item, ids: number): void {
    item.id = this.nextId;
    this.nextId += ids;
    this.unsettled++;
    this.meter.bytes += item.size;
    if (this.plainFlags !== 0) item.route.group.watchdog.expect(timeLimit(this.settings.policy));
    this.pump.submitted();
  }

  extrasOf(item: Item): Extras {
    item.extras ??= new Extras(this.settings.policy, this.plainFlags, item.route);
    return item.extras;
  }

  /** Sends an item that is in hand to its lane, once `delayMs` has passed and nothing else holds it back. */
  sendAfter(item: Item, delayMs: number): void {
    const extras = this.extrasOf(item);
    if (delayMs > 0) {
      extras.timer = this.timers.after(delayMs, () => {
        extras.timer = undefined;
        this.release(item);
      });
    }
    if (this.isHeldBack(item, extras)) {
      item.slot = HELD;
      this.held.push(item);
    } else {
      item.route.group.place(item);
    }
  }

  /** Called when something that held an item back has ended. */
  release(item: Item): void {
    const extras = item.extras as Extras;
    if (item.slot !== HELD || this.isHeldBack(item, extras)) return;
    this.held.remove(item);
    if (extras.observation !== undefined && extras.line === undefined) extras.observation.queuedAt = now();
    item.route.group.place(item);
    this.pump.kick();
  }

  succeed(item: Item, result: unknown): void {
    const { task } = item;
    task.completed++;
    task.lastSuccessAt = this.pump.time;
    this.retire(item);
    item.resolve(result);
  }

  /** For an item that is in hand. */
  fail(item: Item, error: unknown): void {
    if (item.slot === SETTLED) return;
    item.task.failed += item.extras?.batch?.weight ?? 1;
    this.retire(item);
    item.reject(error);
  }

  /** Rejects an item wherever it is. If it is running, it is signalled, and its outcome will be dropped. */
  cancel(item: Item, error: unknown, reason: SignalReason): void {
    const { slot } = item;
    const { group } = item.route;
    if (slot === IN_BACKLOG) {
      group.leaveBacklog(item);
    } else if (slot === HELD) {
      this.held.remove(item);
    } else if (slot >= 0 && !group.slotTable.withdraw(slot)) {
      const { workerId } = group.crew.inArea(group.slotTable.claimantOf(slot));
      group.watchdog.fence(item, reason);
      this.observers.cutShort(item, slot, workerId, 'cancelled', error);
    }
    if (item.slot === SETTLED) return;
    item.slot = IN_HAND;
    this.fail(item, error);
    this.pump.kick();
  }

  /** Stops counting an item as unsettled, and lets go of all that it holds. */
  retire(item: Item): void {
    item.slot = SETTLED;
    this.unsettled--;
    this.meter.bytes -= item.size;
    if (item.extras !== undefined) this.dismantle(item, item.extras);
  }

  private dismantle(item: Item, extras: Extras): void {
    this.meter.bytes -= extras.movedBytes;
    endWatch(this.timers, extras.watch);
    this.timers.cancel(extras.timer);
    if (extras.overBudget) this.recovery.budget.forget(item);
    if ((item.format & PROGRESS) !== 0) this.progress.forget(item);
    if (extras.line !== undefined) item.route.group.affinity.leave(extras, extras.line);
  }

  private isHeldBack(item: Item, { timer, overBudget, line }: Extras): boolean {
    return timer !== undefined || overBudget || (line !== undefined && (line.first !== item || line.lingering > 0));
  }
}
