import { SkuaError } from '../../api/errors.js';
import type { DeadLetter, DeadLetters } from '../../api/pool-types.js';
import { PROGRESS, TIMED } from '../../protocol/memory/format.js';
import { ALONE } from '../../protocol/memory/slot.js';
import type { Coordinator } from '../coordinator.js';
import { warn } from '../items/callbacks.js';
import { StoredInput } from '../items/inputs.js';
import { Extras, Item } from '../items/item.js';

/** The items that used up their attempts, with their inputs still encoded. */
export class DeadLetterList implements DeadLetters {
  readonly #coordinator: Coordinator;
  readonly #letters = new Map<number, Item>();
  #warned = false;

  constructor(coordinator: Coordinator) {
    this.#coordinator = coordinator;
  }

  /** For the coordinator. */
  add(item: Item): void {
    const { settings, counts, emit } = this.#coordinator;
    this.#letters.set(item.id, item);
    emit('deadLetter', this.#describe(item));
    if (this.#letters.size <= settings.maxDeadLetters) return;
    const [oldest] = this.#letters.values();
    this.#letters.delete(oldest.id);
    counts.deadLettersDropped++;
    if (emit('deadLetterDropped', this.#describe(oldest)) || this.#warned) return;
    this.#warned = true;
    warn(
      `Dead letters beyond maxDeadLetters (${settings.maxDeadLetters}) are being dropped unread, first that of ` +
        `"${oldest.task.name}". Listen to deadLetterDropped to see each`,
    );
  }

  list(): DeadLetter[] {
    return [...this.#letters.values()].map((item) => this.#describe(item));
  }

  replay(id: number): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const { lifecycle, intake, meter } = this.#coordinator;
      const dead = this.#letters.get(id);
      if (dead === undefined) throw new SkuaError('SKUA_NOT_FOUND', `There is no dead letter ${String(id)}`);
      if (!lifecycle.isOpen) throw lifecycle.refusal();
      if (dead.input instanceof StoredInput && dead.input.transferred > 0) {
        throw new SkuaError(
          'SKUA_NOT_FOUND',
          `The input of dead letter ${id} was transferred, and went with its worker`,
        );
      }
      const { policy, flags, home, attempt, affinity } = dead.extras as Extras;
      const item = new Item(dead.task, home, resolve, reject);
      item.extras = Object.assign(new Extras(policy, flags, home), { attempt: attempt + 1, affinity });
      item.format = dead.format & ~(PROGRESS | TIMED);
      item.input = dead.input;
      item.size = dead.size;
      if ((flags & ALONE) !== 0 && affinity === undefined) item.route = dead.route;
      intake.admit(item);
      this.#letters.delete(id);
      intake.accept(item, undefined, { affinity }, { id }, 0);
      meter.announcePressure();
    });
  }

  discard(id: number): boolean {
    return this.#letters.delete(id);
  }

  #describe(item: Item): DeadLetter {
    const { id, task, extras } = item;
    return { id, task: task.name, input: this.#coordinator.inputs.read(item), attempts: [...(extras?.failures ?? [])] };
  }
}
