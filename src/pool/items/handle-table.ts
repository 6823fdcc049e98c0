/**
 * Keeps the handles of one pool, and sees to it that every thread has been sent a handle before an item can name it.
 * A handle is live from the first item that needs it until a sweep finds it neither needed nor shared. A dead letter
 * keeps its handles as objects, so replaying it makes them live again.
 */
import { SkuaError } from '../../api/errors.js';
import type { Handle, HandleFinder } from '../../codec/handles.js';
import type { HandleMessage } from '../../codec/port-messages.js';
import type { PortPayload } from '../../codec/port-payload.js';
import type { Timers } from '../../platform/timers.js';

const SWEEP_MS = 100;
export const MAX_SHARED_VALUES = 65536;
/** Past this many live handles, further shared memory goes by port. */
const MAX_LIVE_HANDLES = MAX_SHARED_VALUES + 4096;
/**
 * A handle costs a message to every thread, which a buffer that is used once never repays. Past this many new buffers
 * between two sweeps, a buffer goes by port the first time, and gets a handle if it comes again.
 */
const MAX_NEW_BUFFERS = 32;

export class HandleEntry implements Handle {
  readonly id: number;
  readonly content: SharedArrayBuffer | PortPayload;
  /** How many times unsettled items name it. */
  uses = 0;
  /** Whether later calls may still name it, as a value that is shared. */
  shared = false;
  /** The main thread's own decoded copy of a shared value, if it has needed one. */
  copy: object | undefined = undefined;

  constructor(id: number, content: SharedArrayBuffer | PortPayload) {
    this.id = id;
    this.content = content;
  }
}

export class HandleTable implements HandleFinder {
  hasValues = false;
  private readonly timers: Timers;
  private readonly tellThreads: (message: HandleMessage) => void;
  private readonly values = new WeakMap<object, HandleEntry>();
  /** `null` marks a buffer that has been seen once and given no handle. */
  private readonly buffers = new WeakMap<SharedArrayBuffer, HandleEntry | null>();
  private readonly live = new Map<number, HandleEntry>();
  /** The handles that have fallen out of use since the last sweep. Some may be in use again. */
  private readonly idle = new Set<HandleEntry>();
  private readonly collected = new FinalizationRegistry<HandleEntry>((entry) => this.endSharing(entry));
  private nextId = 0;
  private sharedValues = 0;
  private newBuffers = 0;
  private sweepIsDue = false;

  constructor(timers: Timers, tellThreads: (message: HandleMessage) => void) {
    this.timers = timers;
    this.tellThreads = tellThreads;
  }

  ofValue(value: object): HandleEntry | undefined {
    return this.values.get(value);
  }

  ofBuffer(buffer: SharedArrayBuffer): HandleEntry | undefined {
    const known = this.buffers.get(buffer);
    if (known) return known;
    const isWorthIt = this.live.size < MAX_LIVE_HANDLES && (known === null || this.newBuffers++ < MAX_NEW_BUFFERS);
    const entry = isWorthIt ? new HandleEntry(this.nextId++, buffer) : null;
    this.buffers.set(buffer, entry);
    this.sweepLater();
    return entry ?? undefined;
  }

  /** From now on, `value` travels as a handle for `captured`. */
  share(value: object, captured: PortPayload): void {
    this.unshare(value);
    if (this.sharedValues === MAX_SHARED_VALUES) {
      const problem = `A pool shares at most ${MAX_SHARED_VALUES} values at once: unshare those that are no longer needed`;
      throw new SkuaError('SKUA_TOO_LARGE', problem);
    }
    const entry = new HandleEntry(this.nextId++, captured);
    entry.shared = true;
    this.sharedValues++;
    this.hasValues = true;
    this.values.set(value, entry);
    this.collected.register(value, entry, entry);
  }

  unshare(value: object): boolean {
    const entry = this.values.get(value);
    if (entry === undefined) return false;
    this.values.delete(value);
    this.collected.unregister(entry);
    this.endSharing(entry);
    return true;
  }

  /** Makes a decoded copy travel as the handle that it came from, for an input that is encoded a second time. */
  adopt(entry: HandleEntry, copy: object): object {
    entry.copy = copy;
    this.hasValues = true;
    this.values.set(copy, entry);
    return copy;
  }

  /** Called for an item that has been accepted, before it is published. */
  retain(entries: readonly HandleEntry[]): void {
    for (const entry of entries) {
      if (entry.uses++ > 0 || this.live.has(entry.id)) continue;
      this.live.set(entry.id, entry);
      this.tellThreads(announcement(entry));
    }
  }

  release(entries: readonly HandleEntry[]): void {
    for (const entry of entries) if (--entry.uses === 0 && !entry.shared) this.markIdle(entry);
  }

  /** What a new thread must be told before it can run an item. */
  announcements(): HandleMessage[] {
    return [...this.live.values()].map(announcement);
  }

  /** A result names only buffers that its own item has kept live. */
  readonly bufferOf = (id: number): unknown => this.live.get(id)?.content;

  private endSharing(entry: HandleEntry): void {
    entry.shared = false;
    this.sharedValues--;
    this.markIdle(entry);
  }

  private markIdle(entry: HandleEntry): void {
    this.idle.add(entry);
    this.sweepLater();
  }

  private sweepLater(): void {
    if (this.sweepIsDue) return;
    this.sweepIsDue = true;
    this.timers.after(SWEEP_MS, () => this.sweep());
  }

  private sweep(): void {
    const ids: number[] = [];
    for (const { id, uses } of this.idle) if (uses === 0 && this.live.delete(id)) ids.push(id);
    this.idle.clear();
    this.newBuffers = 0;
    this.sweepIsDue = false;
    if (this.sharedValues === 0 && this.live.size === 0) this.hasValues = false;
    if (ids.length > 0) this.tellThreads({ type: 'forget', ids });
  }
}

function announcement({ id, content }: HandleEntry): HandleMessage {
  return { type: 'handle', id, content };
}
