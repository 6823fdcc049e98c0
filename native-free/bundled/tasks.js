export function square(value, ctx) {
  if (ctx.attempt === 1 && value === 2) process.exit(1);
  return value * value;
}

export function double(value) {
  return 2 * value;
}
