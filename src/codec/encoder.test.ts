import { createSecretKey } from 'node:crypto';
import { once } from 'node:events';
import { BlockList } from 'node:net';
import { MessageChannel } from 'node:worker_threads';
import { describe, expect, test } from 'vitest';
import { Channel } from './fixtures/channel.js';
import { assertSameGraph } from './fixtures/same-graph.js';
import { copyBytes, Region } from './index.js';
import { pack, unpack } from './port-payload.js';

describe('append', () => {
  test('adds values after an encoded one, each with identities of its own', () => {
    const channel = new Channel();
    const part = { text: 'x'.repeat(1000) };
    channel.encoder.encode([part, part]);
    for (const value of [1.5, 'name', undefined, [part, part]]) channel.encoder.append(value);
    const values = channel.receive(5);
    expect(values).toEqual([[part, part], 1.5, 'name', undefined, [part, part]]);
    expect(values[4][0]).toBe(values[4][1]);
    expect(values[4][0]).not.toBe(values[0][0]);
  });

  test('captures binary data at once', () => {
    const channel = new Channel();
    const bytes = new Uint8Array(4096).fill(1);
    channel.encoder.append(bytes);
    bytes.fill(2);
    expect(channel.receive(1)).toEqual([new Uint8Array(4096).fill(1)]);
  });

  test('changes nothing when it throws', () => {
    const channel = new Channel();
    const [text, memory] = ['x'.repeat(1000), new SharedArrayBuffer(1)];
    channel.encoder.encode([memory, text]);
    const { size } = channel.encoder;
    expect(() => channel.encoder.append([text, new SharedArrayBuffer(2), () => {}])).toThrow('cannot be cloned');
    expect([channel.encoder.size, channel.encoder.externals.length]).toEqual([size, 1]);
    channel.encoder.append('next');
    expect(channel.receive(2)).toEqual([[memory, text], 'next']);
  });
});

test('a getter sees the encoder busy, and may use another', () => {
  const [outer, inner] = [new Channel(), new Channel()];
  const part = {};
  const value = {
    before: part,
    get during() {
      expect(() => inner.send([part, () => {}])).toThrow('value[1]');
      return [outer.encoder.busy, inner.send([part, 'inner'])];
    },
    after: part,
  };
  const copy = outer.sendHot(value);
  expect(copy).toEqual({ before: {}, during: [true, [{}, 'inner']], after: {} });
  expect(copy.after).toBe(copy.before);
  expect(outer.encoder.busy).toBe(false);
});

describe('externals', () => {
  test('ordinary values have none', () => {
    const { encoder } = new Channel();
    encoder.encode([new Uint8Array(9), new Map(), new Error('e')], []);
    expect(encoder.externals).toBeUndefined();
  });

  test('shared memory is listed once and stays shared', () => {
    const channel = new Channel();
    const memory = new SharedArrayBuffer(16);
    channel.encoder.encode([new Int32Array(memory, 4, 1), Buffer.from(memory, 8, 2), memory]);
    channel.encoder.append(memory);
    expect(channel.encoder.externals.length).toBe(1);
    const [[ints, bytes, first], second] = channel.receive(2);
    ints[0] = 7;
    bytes.writeInt16LE(9);
    expect([...new Int32Array(memory)]).toEqual([0, 7, 9, 0]);
    expect(first).toBe(second);
  });

  test('the objects of Node and WebAssembly arrive working', async () => {
    const list = new BlockList();
    list.addAddress('127.0.0.1');
    const copy = new Channel().send({
      blob: Object.assign(new Blob(['skua']), { extra: 1 }),
      key: createSecretKey(Buffer.from('key')),
      module: new WebAssembly.Module(Uint8Array.of(0, 97, 115, 109, 1, 0, 0, 0)),
      list,
    });
    expect(await copy.blob.text()).toBe('skua');
    expect(copy.key.export().toString()).toBe('key');
    expect(copy.module).toBeInstanceOf(WebAssembly.Module);
    expect(copy.list.check('127.0.0.1')).toBe(true);
  });

  test('a transferred buffer is not copied, and its views follow it', () => {
    const channel = new Channel();
    const { buffer } = new Uint8Array(4096).fill(5);
    const unused = new ArrayBuffer(1);
    const [slice, floats] = channel.send([Buffer.from(buffer, 1, 2), new Float32Array(buffer)], [buffer, unused]);
    expect(channel.encoder.size).toBeLessThan(64);
    expect([buffer.byteLength, unused.byteLength]).toEqual([0, 0]);
    expect(slice).toEqual(Buffer.of(5, 5));
    expect(slice.buffer).toBe(floats.buffer);
  });

  test('a transferred port arrives connected', async () => {
    const { port1, port2 } = new MessageChannel();
    const { port } = new Channel().send({ port: port1 }, [port1]);
    port.postMessage('hello');
    expect(await once(port2, 'message')).toEqual(['hello']);
    port2.close();
  });
});

describe('large binary data that is copied for a port', () => {
  const LARGE = 131072;

  function sendByPort(value) {
    const { encoder, decoder } = new Channel();
    encoder.encode(value, undefined, true);
    const payload = pack(encoder);
    const received = structuredClone(payload, { transfer: [payload.bytes, ...(payload.copies ?? [])] });
    return { copy: unpack(decoder, received), copies: received.copies, size: received.bytes.byteLength };
  }

  test('is kept by the receiver as it came, with its views and identities, and stays with the sender too', () => {
    const floats = new Float32Array(LARGE / 4).fill(0.5);
    const last = {};
    const value = [floats, new DataView(floats.buffer, 8), floats.buffer, new ArrayBuffer(LARGE - 1), last, last];
    const { copy, copies } = sendByPort(value);
    assertSameGraph(copy, structuredClone(value));
    expect(copies.length === 1 && copies[0] === copy[2]).toBe(true);
    expect(floats.length).toBe(LARGE / 4);
  });

  test('leaves behind the rest of the memory that a Buffer was cut from', () => {
    const slice = Buffer.alloc(LARGE + 9, 'skua').subarray(9);
    const last = {};
    const { copy, size } = sendByPort([slice, last, slice, last]);
    expect([Buffer.isBuffer(copy[0]), copy[0].equals(slice), copy[0].buffer.byteLength]).toEqual([true, true, LARGE]);
    expect([copy[2] === copy[0], copy[3] === copy[1], size < 100]).toEqual([true, true, true]);
  });

  test('stays resizable', () => {
    expect(sendByPort(new ArrayBuffer(LARGE, { maxByteLength: 2 * LARGE })).copy.maxByteLength).toBe(2 * LARGE);
  });

  test('counts against the limit of a value, and is let go when the value is refused', () => {
    const { encoder } = new Channel();
    const value = [new ArrayBuffer(LARGE), new ArrayBuffer(2 ** 30 - LARGE + 1)];
    expect(() => encoder.encode(value, undefined, true)).toThrow('value[1] is too large');
    expect([encoder.size, encoder.externals, encoder.copies]).toEqual([0, undefined, []]);
  });
});

test('copyBytes copies its size and no more, at any alignment', () => {
  const from = new Region(Uint8Array.from({ length: 400 }, (_, index) => (index % 255) + 1).buffer, 1);
  for (let size = 0; size < 300; size++) {
    const to = new Region(new SharedArrayBuffer(400), 3);
    const expected = Buffer.alloc(397);
    from.bytes.copy(expected, size % 8, 5, 5 + size);
    copyBytes(from, 5, to, size % 8, size);
    expect(to.bytes.equals(expected)).toBe(true);
  }
});
