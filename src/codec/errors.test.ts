import { readFileSync } from 'node:fs';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { SkuaError } from '../api/errors.js';
import { Channel } from './fixtures/channel.js';

const send = (value) => new Channel().send(value);
const sendFailure = (thrown) => new Channel().sendFailure(thrown);

test.each([Error, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError])(
  '%o keeps its class, message, stack and cause',
  (Class) => {
    const error = new Class('outer', { cause: new Class('inner') });
    const copy = send(error);
    expect(Object.getPrototypeOf(copy)).toBe(Class.prototype);
    expect([copy.message, copy.stack, copy.cause.stack]).toEqual(['outer', error.stack, error.cause.stack]);
    expect(Object.keys(copy)).toEqual([]);
  },
);

test('a system error keeps its code and path', () => {
  let error: unknown;
  try {
    readFileSync(new URL('missing', import.meta.url));
  } catch (thrown) {
    error = thrown;
  }
  expect({ ...sendFailure(error) }).toEqual({ ...error, code: 'ENOENT' });
});

test('a class of the user becomes its built-in base, with the name and code that it gave', () => {
  class HttpError extends RangeError {
    status = 404;
    get name() {
      return 'HttpError';
    }
    get code() {
      return `E${this.status}`;
    }
  }
  const copy = send(new HttpError('gone'));
  expect(Object.getPrototypeOf(copy)).toBe(RangeError.prototype);
  expect([copy.name, copy.code, copy.message, { ...copy }]).toEqual(['HttpError', 'E404', 'gone', { status: 404 }]);
});

test('an AggregateError keeps its errors', () => {
  const copy = send(new AggregateError([new TypeError('a'), 2], 'both'));
  expect(copy).toBeInstanceOf(AggregateError);
  expect(copy.errors).toStrictEqual([new TypeError('a'), 2]);
});

test('a DOMException keeps its name and code', () => {
  const { reason } = AbortSignal.abort();
  const copy = send(reason);
  expect(copy).toBeInstanceOf(DOMException);
  expect([copy.name, copy.code, copy.message, copy.stack]).toEqual(['AbortError', 20, reason.message, reason.stack]);
});

test('a SkuaError stays one, with its code and attempts', () => {
  const attempts = [{ reason: 'crash', cause: new Error('exit') }];
  const copy = send(new SkuaError('SKUA_DEAD_LETTER', 'dead', { attempts }));
  expect(copy).toBeInstanceOf(SkuaError);
  expect([copy.name, copy.code, copy.attempts]).toEqual(['SkuaError', 'SKUA_DEAD_LETTER', attempts]);
});

test('an error of another realm is an error', () => {
  expect(send(runInNewContext('new TypeError("far")'))).toStrictEqual(new TypeError('far'));
});

test('an error may be its own cause', () => {
  const error = new Error('loop');
  error.cause = error;
  const copy = send(error);
  expect(copy.cause).toBe(copy);
});

test('an error without a stack does not get the stack of the decoder', () => {
  const error = new Error('bare');
  delete error.stack;
  expect(send(error).stack).toBeUndefined();
});

test('only the uncloneable parts of an error are left out, at any depth', () => {
  const kept = { text: 'x'.repeat(500) };
  const error = Object.assign(new Error('request failed'), {
    retry() {},
    request: {
      list: [1, Symbol('s'), 3],
      map: new Map([
        [kept, () => {}],
        ['a', 1],
      ]),
      set: new Set([Promise.resolve(), 2]),
      get broken() {
        throw new Error('no');
      },
      kept,
      again: kept,
    },
  });
  const copy = send({ error }).error;
  const list = Object.assign([], { 0: 1, 2: 3 });
  expect({ ...copy }).toStrictEqual({
    request: { list, map: new Map([['a', 1]]), set: new Set([2]), kept, again: kept },
  });
  expect(copy.request.again).toBe(copy.request.kept);
});

test('what follows an error in a value is held to the strict rule again', () => {
  expect(() => send([new Error('fine'), () => {}])).toThrow('value[1] cannot be cloned');
});

test.each([undefined, null, 'text', 7, { code: 1 }])('a thrown %o arrives as it is', (thrown) => {
  expect(sendFailure(thrown)).toEqual(thrown);
});

test('a thrown object loses only what is uncloneable or too deep, also when its shape is hot', () => {
  const channel = new Channel();
  channel.sendHot({ code: 0, retry: 0, chain: 0 });
  let chain = {};
  for (let i = 0; i < 5000; i++) chain = { chain };
  const copy = channel.sendFailure({ code: 1, retry() {}, chain });
  expect(Object.keys(copy)).toEqual(['code', 'chain']);
  let depth = 0;
  for (let link = copy; link; link = link.chain) depth++;
  expect(depth).toBe(1024);
});

test('a thrown value of which nothing can be cloned arrives as the reason', () => {
  const revoked = Proxy.revocable({}, {});
  revoked.revoke();
  for (const thrown of [() => {}, Symbol('s'), revoked.proxy]) {
    expect(sendFailure(thrown)).toMatchObject({ name: 'SkuaError', code: 'SKUA_UNCLONEABLE' });
  }
});
