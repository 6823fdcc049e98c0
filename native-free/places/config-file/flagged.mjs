globalThis.preloads = [...(globalThis.preloads ?? []), 'flagged'];
