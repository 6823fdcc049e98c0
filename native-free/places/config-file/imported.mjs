globalThis.preloads = [...(globalThis.preloads ?? []), 'imported'];
