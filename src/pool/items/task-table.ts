/** Gives each task's name a number that workers can read in shared memory, and keeps each task's counts. */
import { SkuaError, unknownTask } from '../../api/errors.js';
import { now } from '../../platform/clock.js';
import { allocateShared } from '../../protocol/memory/allocate.js';
import { NAME_TABLE_UNITS, NO_NAME, TaskNames } from '../../protocol/memory/task-names.js';

/** What the coordinator knows of one task. */
export class TaskRecord {
  readonly name: string;
  readonly number: number;
  unsettled = 0;
  completed = 0;
  failed = 0;
  lastSuccessAt: number;

  constructor(name: string, number: number, since: number) {
    this.name = name;
    this.number = number;
    this.lastSuccessAt = since;
  }
}

/** Until a worker has loaded the module, any name is taken on trust and the worker judges it. */
export class TaskTable {
  readonly nameTable = allocateShared(NAME_TABLE_UNITS * Uint16Array.BYTES_PER_ELEMENT);
  /** The module's tasks, once a worker has told them. */
  known: readonly string[] | undefined;
  readonly records = new Map<string, TaskRecord>();
  /** The records of names that turned out to be no task. They still count in the pool's totals. */
  readonly strays: TaskRecord[] = [];
  private readonly names = new TaskNames(new Uint16Array(this.nameTable, 0, NAME_TABLE_UNITS));
  private readonly dynamic: boolean;
  private readonly createdAt = now();
  private last: TaskRecord | undefined;

  constructor(dynamic: boolean) {
    this.dynamic = dynamic;
  }

  get(name: string): TaskRecord {
    if (this.last === undefined || this.last.name !== name) this.last = this.records.get(name) ?? this.add(name);
    return this.last;
  }

  learn(tasks: readonly string[]): void {
    if (!this.dynamic) {
      const real = new Set(tasks);
      for (const record of this.records.values()) if (!real.has(record.name)) this.strays.push(record);
      for (const { name } of this.strays) this.records.delete(name);
      for (const name of tasks) if (!this.records.has(name)) this.number(name);
    }
    this.known = tasks;
    this.last = undefined;
  }

  private add(name: string): TaskRecord {
    if (typeof name !== 'string')
      throw new SkuaError('SKUA_UNKNOWN_TASK', `A task's name is a string, not ${typeof name}`);
    if (this.known !== undefined && !this.dynamic) throw unknownTask(name, this.known);
    const record = this.number(name);
    if (record) return record;
    throw new SkuaError('SKUA_TOO_LARGE', `A pool's task names may have ${NAME_TABLE_UNITS} characters in all`);
  }

  private number(name: string): TaskRecord | undefined {
    const number = this.names.add(name);
    if (number === NO_NAME) return undefined;
    const record = new TaskRecord(name, number, this.createdAt);
    this.records.set(name, record);
    return record;
  }
}
