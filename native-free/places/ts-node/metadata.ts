export const designTypes = new Map<string, string>();

// The compiler's output calls this, which reflect-metadata would otherwise define.
Object.assign(Reflect, {
  metadata: (_key: string, type: { name: string }) => (_target: object, field: string) => {
    designTypes.set(field, type.name);
  },
});

export function column(_target: object, _field: string): void {}
