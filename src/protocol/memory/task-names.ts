/** Numbers the tasks' names in shared memory, so that a slot can name its task in one word. */

/** In UTF-16 code units, each name costing one more than its length. */
export const NAME_TABLE_UNITS = 1 << 20;
export const MAX_NAME_LENGTH = 0xffff;
export const NO_NAME = -1;

/**
 * The coordinator alone appends to the table, so it can publish an item before any worker has loaded the module. A
 * worker reads a name only after claiming a slot that was published after it.
 */
export class TaskNames {
  private readonly units: Uint16Array;
  private readonly names: string[] = [];
  private end = 0;

  constructor(units: Uint16Array) {
    this.units = units;
  }

  /** Coordinator only. The new name's number, or `NO_NAME` if there is no room. */
  add(name: string): number {
    if (name.length > MAX_NAME_LENGTH || this.end + 1 + name.length > this.units.length) return NO_NAME;
    this.units[this.end++] = name.length;
    for (let index = 0; index < name.length; index++) this.units[this.end++] = name.charCodeAt(index);
    return this.names.push(name) - 1;
  }

  get(task: number): string {
    while (this.names.length <= task) {
      const length = this.units[this.end++];
      let name = '';
      for (let index = 0; index < length; index++) name += String.fromCharCode(this.units[this.end++]);
      this.names.push(name);
    }
    return this.names[task];
  }
}
