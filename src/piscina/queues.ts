/** The two task queues that piscina exports. */
import type { Task, TaskQueue } from './types.js';

const FIRST_CAPACITY = 16;

/** First in, first out, on a plain array. */
export class ArrayTaskQueue implements TaskQueue {
  tasks: Task[] = [];

  get size(): number {
    return this.tasks.length;
  }

  shift(): Task | null {
    return this.tasks.shift() ?? null;
  }

  push(task: Task): void {
    this.tasks.push(task);
  }

  unshift(task: Task): void {
    this.tasks.unshift(task);
  }

  remove(task: Task): void {
    const index = this.tasks.indexOf(task);
    if (index >= 0) this.tasks.splice(index, 1);
  }
}

/** First in, first out, in constant time however long it grows. */
export class FixedQueue implements TaskQueue {
  /** Its length is a power of two. */
  #ring = new Array<Task | undefined>(FIRST_CAPACITY);
  #first = 0;
  #size = 0;

  get size(): number {
    return this.#size;
  }

  isEmpty(): boolean {
    return this.#size === 0;
  }

  shift(): Task | null {
    if (this.#size === 0) return null;
    const task = this.#ring[this.#first] as Task;
    this.#ring[this.#first] = undefined;
    this.#first = this.#indexOf(1);
    this.#size--;
    if (this.#size * 8 < this.#ring.length && this.#ring.length > FIRST_CAPACITY) this.#resize(this.#ring.length / 2);
    return task;
  }

  push(task: Task): void {
    if (this.#size === this.#ring.length) this.#resize(2 * this.#size);
    this.#ring[this.#indexOf(this.#size++)] = task;
  }

  unshift(task: Task): void {
    if (this.#size === this.#ring.length) this.#resize(2 * this.#size);
    this.#first = this.#indexOf(-1);
    this.#ring[this.#first] = task;
    this.#size++;
  }

  /** Takes time in proportion to the task's distance from the front. */
  remove(task: Task): void {
    let place = 0;
    while (place < this.#size && this.#ring[this.#indexOf(place)] !== task) place++;
    if (place === this.#size) return;
    for (; place > 0; place--) this.#ring[this.#indexOf(place)] = this.#ring[this.#indexOf(place - 1)];
    this.shift();
  }

  #indexOf(place: number): number {
    return (this.#first + place) & (this.#ring.length - 1);
  }

  #resize(capacity: number): void {
    const ring = new Array<Task | undefined>(capacity);
    for (let place = 0; place < this.#size; place++) ring[place] = this.#ring[this.#indexOf(place)];
    this.#ring = ring;
    this.#first = 0;
  }
}
