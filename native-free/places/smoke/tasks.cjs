const { currentTask, transfer } = require('skua/task');

exports.echo = (value) => value;

exports.add = (left, right) => left + right;

exports.square = (value) => value * value;

exports.fail = (message) => {
  throw Object.assign(new RangeError(message), { code: 'TOO_FAR' });
};

exports.reverse = (bytes) => transfer(bytes.reverse(), [bytes.buffer]);

exports.fillSquares = ({ start, end, input }) => {
  for (let index = start; index < end; index++) input[index] = index * index;
};

exports.lookUp = ({ table, key }) => table[key];

exports.countLines = (lines) => lines.length;

exports.fib = (n, ctx) => (n < 2 ? n : ctx.fork('fib', n - 1).join() + exports.fib(n - 2, ctx));

exports.greet = (port) => {
  port.postMessage('hello');
  port.close();
};

exports.attemptAfterAwait = async () => {
  await Promise.resolve();
  return currentTask().attempt;
};

exports.untilAborted = (_, ctx) => {
  ctx.progress('started');
  return new Promise((resolve) => ctx.signal.addEventListener('abort', () => resolve()));
};

exports.count = function* (end) {
  for (let value = 0; value < end; value++) yield value;
};

exports.chunks = async function* (count) {
  for (let index = 0; index < count; index++) yield new Uint8Array(300_000).fill(index);
};

exports.ask = async (value, ctx) => [await ctx.host.double(value), ctx.hostSync.double(value + 1)];

exports.log = (text) => {
  process.stdout.write(`${text}\n`);
};

// Each of these ends or holds its thread on the first attempt, so a result proves a redelivery.

exports.exitOnce = (_, ctx) => (ctx.attempt === 1 ? process.exit(1) : ctx.attempt);

exports.throwLaterOnce = (_, ctx) => {
  if (ctx.attempt > 1) return ctx.attempt;
  return new Promise(() =>
    setTimeout(() => {
      throw new Error('uncaught');
    }),
  );
};

exports.spinOnce = (_, ctx) => {
  ctx.progress('started');
  while (ctx.attempt === 1);
  return ctx.attempt;
};

exports.countAndExitOnce = function* (end, ctx) {
  for (let value = 0; value < end; value++) {
    if (value === end / 2 && ctx.attempt === 1) process.exit(1);
    yield value;
  }
};
