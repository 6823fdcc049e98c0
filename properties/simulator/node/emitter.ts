/** Event emitters and abort signals whose listeners can be suspended, which those of Node's own cannot. */
type Listener = (...args: never[]) => void;

export class Emitter {
  private readonly listeners = new Map<string, Listener[]>();

  on(name: string, listener: Listener): this {
    this.listeners.set(name, [...this.listenersOf(name), listener]);
    return this;
  }

  off(name: string, listener: Listener): this {
    this.listeners.set(
      name,
      this.listenersOf(name).filter((other) => other !== listener),
    );
    return this;
  }

  once(name: string, listener: Listener): this {
    const first: Listener = (...args) => {
      this.off(name, first);
      listener(...args);
    };
    return this.on(name, first);
  }

  listenersOf(name: string): Listener[] {
    return this.listeners.get(name) ?? [];
  }

  emit(name: string, value?: unknown): void {
    for (const listener of this.listenersOf(name)) listener(value as never);
  }
}

type AbortListener = (() => void) | { handleEvent(): void };

class Signal {
  aborted = false;
  reason: unknown;
  readonly listeners = new Set<AbortListener>();

  addEventListener(_: 'abort', listener: AbortListener): void {
    this.listeners.add(listener);
  }

  removeEventListener(_: 'abort', listener: AbortListener): void {
    this.listeners.delete(listener);
  }
}

export class SimulatedAbortController {
  readonly signal = new Signal();

  abort(reason: unknown = 'aborted'): void {
    const { signal } = this;
    if (signal.aborted) return;
    signal.aborted = true;
    signal.reason = reason;
    for (const listener of [...signal.listeners]) {
      if (typeof listener === 'function') listener();
      else listener.handleEvent();
    }
  }
}
