export function double(value) {
  return 2 * value;
}

export function globals() {
  return ['require', 'module', 'exports', '__dirname'].filter((name) => name in globalThis);
}
