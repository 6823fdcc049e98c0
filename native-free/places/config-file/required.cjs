globalThis.preloads = [...(globalThis.preloads ?? []), 'required'];
