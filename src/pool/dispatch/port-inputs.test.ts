import { expect, test, vi } from 'vitest';
import { StoredInput } from '../items/inputs.js';
import { PortInputs } from './port-inputs.js';

test('a worker is told to forget an input that it was sent ahead, once its item is withdrawn', () => {
  const portInputs = new PortInputs(undefined as never, undefined as never);
  const input = new StoredInput(undefined as never, 0);
  const post = vi.fn();
  portInputs.recall({ id: 7, input } as never, 3);
  input.sentAheadTo = { post };
  portInputs.recall({ id: 7, input } as never, 3);
  expect(post.mock.calls).toEqual([[{ type: 'input', slot: 3, id: 7, payload: undefined }]]);
});
