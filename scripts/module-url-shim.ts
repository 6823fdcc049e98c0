/** Stands for `import.meta.url` in the CommonJS build. tsup's own takes the page's address where there is a `document`, as under jsdom. */
export const moduleFileUrl: string = /* @__PURE__ */ (() =>
  process.getBuiltinModule('node:url').pathToFileURL(__filename).href)();
