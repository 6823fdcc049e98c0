export function noop() {}

export function increment(number) {
  return number + 1;
}
