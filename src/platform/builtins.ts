// An `import` of one of these reads all of its lazy exports, which loads much of Node: tens of milliseconds on Node 24.
export const { existsSync, readFileSync } = process.getBuiltinModule('node:fs');
export const { inspect, types } = process.getBuiltinModule('node:util');
