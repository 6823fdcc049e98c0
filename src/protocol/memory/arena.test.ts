import fc from 'fast-check';
import { expect, test } from 'vitest';
import { propertySettings } from '../../../properties/settings.js';
import { Arena, NO_ROOM } from './arena.js';

test('refuses a block larger than the arena, and one more than fits', () => {
  const arena = new Arena(64);
  expect(arena.allocate(65)).toBe(NO_ROOM);
  expect(arena.allocate(64)).toBe(0);
  expect(arena.allocate(1)).toBe(NO_ROOM);
});

test('a block that is never freed pins only its own bytes', () => {
  const arena = new Arena(64);
  const pinned = arena.allocate(8);
  for (let round = 0; round < 100; round++) {
    const sizes = round % 2 === 0 ? [32, 16, 8] : [8, 8, 8, 8, 8, 8, 8];
    const offsets = sizes.map((size) => arena.allocate(size));
    expect(offsets).not.toContain(NO_ROOM);
    expect(offsets).not.toContain(pinned);
    for (const [index, offset] of offsets.entries()) arena.free(offset, sizes[index]);
  }
});

test('blocks are aligned and never overlap, and merge again into the whole', () => {
  const steps = fc.array(
    fc.oneof(fc.record({ size: fc.integer({ min: 1, max: 300 }) }), fc.record({ free: fc.nat() })),
    {
      maxLength: 100,
      size: 'max',
    },
  );
  fc.assert(
    fc.property(steps, (script) => {
      const arena = new Arena(1024);
      const held = [];
      for (const step of script) {
        if ('free' in step) {
          for (const { offset, size } of held.splice(step.free % (held.length || 1), 1)) arena.free(offset, size);
          continue;
        }
        const offset = arena.allocate(step.size);
        if (offset === NO_ROOM) continue;
        expect(offset % 8).toBe(0);
        expect(offset + step.size).toBeLessThanOrEqual(1024);
        expect(held.filter((other) => offset < other.offset + other.size && other.offset < offset + step.size)).toEqual(
          [],
        );
        held.push({ offset, size: step.size });
      }
      for (const { offset, size } of held) arena.free(offset, size);
      expect(arena.allocate(1024)).toBe(0);
    }),
    propertySettings(100),
  );
});
