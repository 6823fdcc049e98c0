import fc from 'fast-check';
import { expect, test } from 'vitest';
import { propertySettings } from '../../../properties/settings.js';
import { pieceEnd } from './pieces.js';

test('pieces cover a span exactly, and none is smaller than the grain unless the span is', () => {
  const size = fc.integer({ min: 1, max: 2000 });
  fc.assert(
    fc.property(fc.integer({ min: -(2 ** 52), max: 2 ** 52 }), size, size, size, (start, length, grain, cap) => {
      const span = { start, end: start + length, grain, cap };
      let at = start;
      while (at < span.end) {
        const end = pieceEnd(span, at);
        expect(end - at).toBeGreaterThanOrEqual(Math.min(grain, length));
        expect(end - at).toBeLessThan(Math.max(grain, cap) + grain);
        at = end;
      }
      expect(at).toBe(span.end);
    }),
    propertySettings(100),
  );
});
