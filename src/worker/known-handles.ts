/** What the handles in a worker's inputs stand for, and which of them its results and forks may name in turn. */
import type { Handle, HandleFinder } from '../codec/handles.js';
import { Decoder, type Region, ShapeReader } from '../codec/index.js';
import type { HandleMessage } from '../codec/port-messages.js';
import { type PortPayload, unpack } from '../codec/port-payload.js';

/** Less shared memory than this is not worth the collector's notice, and more than the second gets no more of it. */
const LEAST_WEIGHT_BYTES = 2 ** 18;
const MOST_WEIGHT_BYTES = 2 ** 26;

interface Known extends Handle {
  /** A shared value, until it is first needed. */
  encoded: PortPayload | undefined;
  value: object | undefined;
  /** The attempt whose input named it last. */
  reader: object | undefined;
  /**
   * V8 does not count shared memory when it decides to collect garbage, so a quiet thread would hold on to any amount
   * of it. This is as much ordinary memory, which V8 does count. It is never touched, so it takes up no pages.
   */
  weight: Buffer | undefined;
}

/** Only an attempt that no longer counts can meet this, or a forked child, which its owner then runs itself. */
export class ReleasedHandle extends Error {}

export class KnownHandles implements HandleFinder {
  hasValues = false;
  /** The attempt whose input is being decoded, or whose result is being encoded. */
  attempt: object | undefined = undefined;
  private readonly byId = new Map<number, Known>();
  private readonly byValue = new Map<object, Known>();
  private readonly decoder: Decoder;
  private readonly readPort: () => void;

  /** `readPort` passes every handle message that has arrived to `receive`. */
  constructor(inputShapes: Region, readPort: () => void) {
    this.decoder = new Decoder(new ShapeReader(inputShapes));
    this.readPort = readPort;
  }

  /** The coordinator keeps a handle only while an item needs it, so a result names only those of its own input. */
  readonly inResults: HandleFinder = {
    hasValues: false,
    ofValue: () => undefined,
    ofBuffer: (buffer) => {
      const known = this.byValue.get(buffer);
      return known?.reader === this.attempt ? known : undefined;
    },
  };

  ofValue(value: object): Handle | undefined {
    return this.byValue.get(value);
  }

  ofBuffer(buffer: SharedArrayBuffer): Handle | undefined {
    return this.byValue.get(buffer);
  }

  readonly resolve = (id: number): unknown => {
    const known = this.find(id);
    known.reader = this.attempt;
    return known.value ?? this.decode(known);
  };

  readonly resolveInFork = (id: number): unknown => {
    const known = this.find(id);
    return known.value ?? this.decode(known);
  };

  receive(message: HandleMessage): void {
    if (message.type === 'forget') {
      for (const id of message.ids) this.forget(id);
      return;
    }
    const { id, content } = message;
    const known: Known = { id, encoded: undefined, value: undefined, reader: undefined, weight: undefined };
    this.byId.set(id, known);
    if ('bytes' in content) {
      known.encoded = content;
      return;
    }
    known.value = content;
    this.byValue.set(content, known);
    if (content.byteLength < LEAST_WEIGHT_BYTES) return;
    known.weight = Buffer.allocUnsafeSlow(Math.min(content.byteLength, MOST_WEIGHT_BYTES));
  }

  private find(id: number): Known {
    // The handle was posted before its item was published, so it is at the port already.
    if (!this.byId.has(id)) this.readPort();
    const known = this.byId.get(id);
    if (known === undefined) throw new ReleasedHandle();
    return known;
  }

  private decode(known: Known): object {
    const value = unpack(this.decoder, known.encoded as PortPayload) as object;
    known.encoded = undefined;
    known.value = value;
    this.byValue.set(value, known);
    this.hasValues = true;
    return value;
  }

  private forget(id: number): void {
    this.byValue.delete(this.byId.get(id)?.value as object);
    this.byId.delete(id);
    if (this.byId.size === 0) this.hasValues = false;
  }
}
