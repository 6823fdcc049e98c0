// A binary heap, which gives the least of its items first.

export class Heap<Item> {
  readonly #items: Item[] = [];
  readonly #compare: (left: Item, right: Item) => number;

  constructor(compare: (left: Item, right: Item) => number) {
    this.#compare = compare;
  }

  get first(): Item | undefined {
    return this.#items[0];
  }

  push(item: Item): void {
    const items = this.#items;
    let index = items.length;
    for (
      let parent = (index - 1) >> 1;
      index > 0 && this.#compare(item, items[parent]) < 0;
      parent = (index - 1) >> 1
    ) {
      items[index] = items[parent];
      index = parent;
    }
    items[index] = item;
  }

  removeFirst(): void {
    const items = this.#items;
    const last = items.pop() as Item;
    if (items.length === 0) return;
    let index = 0;
    for (let child = 1; child < items.length; child = 2 * index + 1) {
      if (child + 1 < items.length && this.#compare(items[child + 1], items[child]) < 0) child++;
      if (this.#compare(last, items[child]) <= 0) break;
      items[index] = items[child];
      index = child;
    }
    items[index] = last;
  }
}
