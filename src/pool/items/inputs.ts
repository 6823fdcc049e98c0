/** Captures the inputs of calls, and keeps those that are not in an arena in the coordinator's own memory. */
import type { Transferable } from 'node:worker_threads';
import { describeError, SkuaError } from '../../api/errors.js';
import { copyBytes, Decoder, Encoder, Region, SHAPE_TABLE_BYTES, ShapeReader, ShapeWriter } from '../../codec/index.js';
import type { ToWorker } from '../../codec/port-messages.js';
import { allocate, type PortPayload, pack, refusedByPort, unpack } from '../../codec/port-payload.js';
import { refuseDetached } from '../../codec/transfer-list.js';
import { types } from '../../platform/builtins.js';
import { structuredClone } from '../../platform/globals.js';
import { BYTES, KIND_MASK } from '../../protocol/memory/format.js';
import { padded } from '../../protocol/memory/layout.js';
import { CopyWarnings } from './copy-warnings.js';
import type { HandleEntry, HandleTable } from './handle-table.js';
import type { Item } from './item.js';

/**
 * Small inputs share a slab, since a buffer for each would cost more than all the rest of `run`. One input that waits
 * for long keeps its whole slab alive, so a slab holds only a few inputs' worth, of sizes within a factor of two.
 */
const LEAST_SIZE_ORDER = 8;
const MAX_SLAB_INPUT = 4096;
const INPUTS_PER_SLAB = 4;
const NOTHING_MOVED: readonly object[] = [];

/** An encoded input in the coordinator's own memory. */
export class StoredInput {
  readonly region: Region;
  readonly offset: number;
  externals: unknown[] | undefined = undefined;
  handles: readonly HandleEntry[] | undefined = undefined;
  /** How many of the externals, from the first, are moved rather than copied. */
  transferred = 0;
  /** Whether the current attempt gets it by port, and has not been sent it yet. */
  isOwed = false;
  /** When it was last posted to a claimant, whose lease does not count the wait for it. */
  postedAt = 0;
  /** The thread that was sent it ahead of its claim, and whose request for it needs no answer. */
  sentAheadTo: { post(message: ToWorker): void } | undefined = undefined;

  constructor(region: Region, offset: number) {
    this.region = region;
    this.offset = offset;
  }
}

/** The externals are cloned, so that later changes to them do not reach a task. */
function packCaptured(encoder: Encoder, what: string): PortPayload {
  const captured = pack(encoder);
  try {
    captured.externals &&= structuredClone(captured.externals);
  } catch (cause) {
    throw refusedByPort(what, cause);
  }
  return captured;
}

export class Inputs {
  readonly copyWarnings = new CopyWarnings();
  readonly shapeTable = new SharedArrayBuffer(SHAPE_TABLE_BYTES);
  private readonly shapes = new ShapeWriter(new Region(this.shapeTable));
  private readonly shapeReader = new ShapeReader(new Region(this.shapeTable));
  private readonly spare: Encoder;
  private readonly handles: HandleTable;
  /** The slabs that are being filled, by the power of two that their inputs do not exceed. */
  private readonly slabs: { region: Region; used: number }[] = [];

  constructor(handles: HandleTable) {
    this.handles = handles;
    this.spare = this.newEncoder();
  }

  newEncoder(): Encoder {
    return new Encoder(this.shapes, 'input', true, this.handles);
  }

  /** Captures a value that travels as a handle from now on. */
  share(value: object): void {
    // Shared memory has a handle whenever it needs one.
    if (types.isSharedArrayBuffer(value)) return;
    const encoder = new Encoder(this.shapes, 'The shared value');
    encoder.encode(value);
    this.handles.share(value, packCaptured(encoder, 'shared value'));
  }

  /** A private copy of an input that is sent more than once. Its shared values are as `share` captured them. */
  snapshot(input: unknown): unknown {
    const encoder = this.encoder();
    encoder.encode(input);
    return this.open(this.store(encoder)).next();
  }

  /** An input and a context as a payload that any later thread can read, whatever has been shared or released by then. */
  standalone(input: unknown, context: unknown): PortPayload {
    const encoder = new Encoder(undefined, 'input');
    encoder.append(input);
    this.appendContext(encoder, context);
    return packCaptured(encoder, 'input');
  }

  /** Write its content out before any other code runs. There may be several, as a getter in an input may call `run`. */
  encoder(): Encoder {
    return this.spare.busy ? this.newEncoder() : this.spare;
  }

  /** Adds what `context.capture()` returned. */
  appendContext(encoder: Encoder, context: unknown): void {
    try {
      encoder.append(context);
    } catch (cause) {
      const problem = describeError(cause).replace('input', 'context');
      throw new SkuaError('SKUA_UNCLONEABLE', `What context.capture() returned cannot be sent: ${problem}`, { cause });
    }
  }

  /** Externals are cloned, or moved if they are in the transfer list, so that later changes do not reach the task. */
  store(encoder: Encoder, moved: readonly object[] = NOTHING_MOVED): StoredInput {
    const stored = this.allocate(encoder.size);
    const { externals } = encoder;
    stored.handles = encoder.handles as HandleEntry[] | undefined;
    encoder.writeTo(stored.region, stored.offset);
    if (externals === undefined) return stored;
    encoder.reset();
    // A getter in the input may have detached a buffer since the encoder looked.
    refuseDetached(moved, 'input');
    stored.transferred = new Set(moved).size;
    try {
      const transfer = externals.slice(0, stored.transferred) as Transferable[];
      stored.externals = structuredClone(externals, { transfer });
    } catch (cause) {
      throw refusedByPort('input', cause, moved);
    }
    return stored;
  }

  /** Copies an input out of its arena, for an item that will outlive its slot. */
  keep(item: Item, from: Region, offset: number): void {
    if ((item.format & KIND_MASK) !== BYTES || item.input !== undefined) return;
    const stored = this.allocate(item.size);
    copyBytes(from, offset, stored.region, stored.offset, item.size);
    stored.handles = item.handles;
    item.input = stored;
  }

  payloadOf(item: Item): PortPayload {
    const { region, offset, externals } = item.input as StoredInput;
    const copy = allocate(item.size);
    copyBytes(region, offset, copy, 0, item.size);
    return { bytes: copy.buffer as ArrayBuffer, externals };
  }

  /** A decoder at the start of a stored input, for values that will be encoded again and that users never see. */
  open(stored: StoredInput): Decoder {
    return this.decoderOf(stored, (entry) => entry.copy ?? this.handles.adopt(entry, this.copyOf(entry)));
  }

  /** A fresh copy of the input of an item that has no slot. */
  read({ format, input, extras }: Item): unknown {
    if ((format & KIND_MASK) < BYTES) return input;
    if (extras.transfer !== undefined) return undefined;
    return this.decoderOf(input as StoredInput, (entry) => this.copyOf(entry)).next();
  }

  private decoderOf(
    { region, offset, externals, handles }: StoredInput,
    sharedValueOf: (of: HandleEntry) => object,
  ): Decoder {
    const entries = handles && new Map(handles.map((entry) => [entry.id, entry]));
    const decoder = new Decoder(this.shapeReader, (id) => {
      const entry = entries?.get(id) as HandleEntry;
      return 'bytes' in entry.content ? sharedValueOf(entry) : entry.content;
    });
    decoder.open(region, offset, externals);
    return decoder;
  }

  private copyOf({ content }: HandleEntry): object {
    return unpack(new Decoder(this.shapeReader), content as PortPayload) as object;
  }

  private allocate(size: number): StoredInput {
    if (size > MAX_SLAB_INPUT) return new StoredInput(allocate(size), 0);
    const order = Math.max(LEAST_SIZE_ORDER, 32 - Math.clz32(size - 1));
    let slab = this.slabs[order];
    if (slab === undefined || slab.used + size > INPUTS_PER_SLAB << order) {
      slab = { region: allocate(INPUTS_PER_SLAB << order), used: 0 };
      this.slabs[order] = slab;
    }
    slab.used += padded(size);
    return new StoredInput(slab.region, slab.used - padded(size));
  }
}
