import { FIRST_OWN_LANE } from '../../protocol/memory/layout.js';
import type { Coordinator } from '../coordinator.js';
import type { Group, Route } from '../dispatch/dispatcher.js';
import type { Extras, Item } from '../items/item.js';

/** The unsettled items of one affinity value, oldest first. Only the first is ever in a slot. */
export interface Line {
  readonly value: string | number;
  first: Item | undefined;
  last: Item | undefined;
  /** Fenced attempts that may still be running, and that the line waits for. */
  lingering: number;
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

/**
 * Keeps equal affinity values on one worker and in order. The coordinator holds each value's line and publishes one
 * item of it at a time, so order survives any crash or retry, and a hot value fills no lane.
 */
export class Affinity {
  private readonly coordinator: Coordinator;
  private readonly group: Group;
  private readonly lines = new Map<string | number, Line>();

  constructor(coordinator: Coordinator, group: Group) {
    this.coordinator = coordinator;
    this.group = group;
  }

  routeOf(value: string | number): Route {
    return this.group.routes[FIRST_OWN_LANE + Math.floor(hashOf(value) * this.group.settings.threads)];
  }

  hasLine(value: string | number): boolean {
    return this.lines.has(value);
  }

  join(item: Item, extras: Extras, value: string | number): void {
    let line = this.lines.get(value);
    if (line === undefined) {
      line = { value, first: undefined, last: undefined, lingering: 0 };
      this.lines.set(value, line);
    }
    extras.line = line;
    extras.ahead = line.last;
    if (line.last === undefined) line.first = item;
    else (line.last.extras as Extras).behind = item;
    line.last = item;
  }

  leave(extras: Extras, line: Line): void {
    const { ahead, behind } = extras;
    if (ahead === undefined) line.first = behind;
    else (ahead.extras as Extras).behind = behind;
    if (behind === undefined) line.last = ahead;
    else (behind.extras as Extras).ahead = ahead;
    extras.line = undefined;
    extras.ahead = undefined;
    extras.behind = undefined;
    if (ahead === undefined) this.moveOn(line);
  }

  attemptEnded(line: Line): void {
    line.lingering--;
    this.moveOn(line);
  }

  private moveOn(line: Line): void {
    if (line.first !== undefined) this.coordinator.release(line.first);
    else if (line.lingering === 0) this.lines.delete(line.value);
  }
}
