/** Keeps the items that used up their attempts, with their inputs still encoded, for users to list and replay. */

import { SkuaError } from '../../api/errors.js';
import type { DeadLetter } from '../../api/pool-types.js';
import { argumentsOf } from '../../protocol/memory/arguments.js';
import { ARGUMENTS } from '../../protocol/memory/format.js';
import { warn } from '../items/callbacks.js';
import type { Inputs } from '../items/inputs.js';
import type { Item } from '../items/item.js';
import type { Emit } from '../items/status.js';

export class DeadLetterList {
  added = 0;
  dropped = 0;
  private readonly letters = new Map<number, Item>();
  private readonly inputs: Inputs;
  private readonly limit: number;
  private readonly emit: Emit;
  private warned = false;

  constructor(inputs: Inputs, limit: number, emit: Emit) {
    this.inputs = inputs;
    this.limit = limit;
    this.emit = emit;
  }

  add(item: Item): void {
    this.added++;
    if (item.extras.unlisted) return;
    this.letters.set(item.id, item);
    this.emit('deadLetter', this.describe(item));
    if (this.letters.size <= this.limit) return;
    const [oldest] = this.letters.values();
    this.letters.delete(oldest.id);
    this.dropped++;
    if (this.emit('deadLetterDropped', this.describe(oldest)) || this.warned) return;
    this.warned = true;
    warn(
      `Dead letters beyond maxDeadLetters (${this.limit}) are being dropped unread, first that of ` +
        `"${oldest.task.name}". Listen to deadLetterDropped to see each`,
    );
  }

  get size(): number {
    return this.letters.size;
  }

  list(): DeadLetter[] {
    return [...this.letters.values()].map((item) => this.describe(item));
  }

  /** Throws unless there is such a letter, and it still has its input. */
  toReplay(id: number): Item {
    const item = this.letters.get(id);
    if (item === undefined) throw new SkuaError('SKUA_NOT_FOUND', `There is no dead letter ${String(id)}`);
    if (item.extras.reader !== undefined) {
      throw new SkuaError('SKUA_NOT_FOUND', `Dead letter ${id} has no reader any more: call iterate with its input`);
    }
    if (item.extras.transfer === undefined) return item;
    throw new SkuaError('SKUA_NOT_FOUND', `The input of dead letter ${id} was transferred, and went with its worker`);
  }

  discard(id: number): boolean {
    return this.letters.delete(id);
  }

  private describe(item: Item): DeadLetter {
    const { id, task, extras } = item;
    const read = this.inputs.read(item);
    const input =
      (item.format & ARGUMENTS) !== 0 && extras.transfer === undefined ? argumentsOf(read, item.format) : read;
    return { id, task: task.name, input, attempts: [...(extras.failures ?? [])] };
  }
}
