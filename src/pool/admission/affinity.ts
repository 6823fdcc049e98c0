/**
 * Keeps the items of one affinity value on one worker and in order. The coordinator holds each value's line and
 * publishes one item of it at a time, so order survives any crash or retry, and a hot value fills no lane.
 */
import { FIRST_OWN_LANE } from '../../protocol/memory/layout.js';
import type { Dispatcher } from '../dispatch/dispatcher.js';
import { AFFINITY, type AffinityPlace, type Item, type Membership, type Route } from '../items/item.js';
import { LinkedList } from '../items/linked-list.js';

/** The unsettled items of one affinity value, oldest first. Only the first is ever in a slot. */
class Line extends LinkedList<Place> {
  /** Fenced attempts that may still be running, and that the line waits for. */
  blocks = 0;
  private readonly dispatcher: Dispatcher;
  private readonly onEmpty: () => void;

  constructor(dispatcher: Dispatcher, onEmpty: () => void) {
    super();
    this.dispatcher = dispatcher;
    this.onEmpty = onEmpty;
  }

  moveOn(): void {
    if (this.blocks > 0) return;
    if (this.first === undefined) this.onEmpty();
    else this.dispatcher.release(this.first.item, AFFINITY);
  }
}

class Place implements AffinityPlace {
  previous: Place | undefined = undefined;
  next: Place | undefined = undefined;
  readonly item: Item;
  private readonly line: Line;

  constructor(item: Item, line: Line) {
    this.item = item;
    this.line = line;
  }

  end(): void {
    const wasFirst = this.line.first === this;
    this.line.remove(this);
    if (wasFirst) this.line.moveOn();
  }

  block(): Membership {
    const { line } = this;
    line.blocks++;
    this.item.ownExtras().holds |= AFFINITY;
    return {
      end() {
        line.blocks--;
        line.moveOn();
      },
    };
  }
}

/** A fraction from 0 up to 1. Multiplying by the golden ratio spreads consecutive numbers, or names, evenly. */
function hashOf(value: string | number): number {
  let hash = 0;
  if (typeof value === 'number' && (value | 0) === value) {
    hash = value;
  } else {
    const text = String(value);
    for (let index = 0; index < text.length; index++) hash = (Math.imul(hash, 0x01000193) + text.charCodeAt(index)) | 0;
  }
  return (Math.imul(hash, 0x9e3779b1) >>> 0) / 2 ** 32;
}

/** The index, within its group, of the worker that runs the items of an affinity value. */
export function workerOfAffinity(value: string | number, threads: number): number {
  return Math.floor(hashOf(value) * threads);
}

/** The lines of one group. */
export class Affinity {
  private readonly dispatcher: Dispatcher;
  private readonly lines = new Map<string | number, Line>();

  constructor(dispatcher: Dispatcher) {
    this.dispatcher = dispatcher;
  }

  routeOf(value: string | number): Route {
    const { routes, threads } = this.dispatcher.group;
    return routes[FIRST_OWN_LANE + workerOfAffinity(value, threads)];
  }

  hasLine(value: string | number): boolean {
    return this.lines.has(value);
  }

  join(item: Item, value: string | number): void {
    const extras = item.ownExtras();
    let line = this.lines.get(value);
    if (line === undefined) {
      line = new Line(this.dispatcher, () => this.lines.delete(value));
      this.lines.set(value, line);
    } else {
      extras.holds |= AFFINITY;
    }
    const place = new Place(item, line);
    line.push(place);
    extras.place = place;
  }
}
