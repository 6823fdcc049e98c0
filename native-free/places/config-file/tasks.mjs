export const preloads = () => globalThis.preloads;
