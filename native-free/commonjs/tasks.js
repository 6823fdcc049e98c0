const { createHash } = require('node:crypto');
const { transfer } = require('skua');

module.exports = {
  digest(text, ctx) {
    if (ctx.attempt === 1) process.exit(1);
    return createHash('sha256').update(text).digest('hex').slice(0, 8);
  },
  square: (value) => value * value,
  zeros(size) {
    const bytes = new Uint8Array(size);
    return transfer(bytes, [bytes.buffer]);
  },
};
