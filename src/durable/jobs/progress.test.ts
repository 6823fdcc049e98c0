import { expect, it, vi } from 'vitest';
import { readValue } from '../records.js';
import { ProgressWriter } from './progress.js';

it('writes one progress at a time, only the latest, and none after the end', async () => {
  const writes = [];
  const ack = ({ progress }) => new Promise((resolve) => writes.push({ value: readValue(progress), resolve }));
  const writer = new ProgressWriter({ gateway: { ack } }, { id: 'job', token: 'claim' });
  for (let done = 1; done <= 1000; done++) writer.report(done);
  writes[0].resolve(true);
  await vi.waitFor(() => expect(writes).toHaveLength(2));
  writer.report('last');
  const ended = writer.end();
  expect(await Promise.race([ended, new Promise((resolve) => setImmediate(resolve, 'waits'))])).toBe('waits');
  writes[1].resolve(true);
  expect([readValue(await ended), writes.map(({ value }) => value)]).toEqual(['last', [1, 1000]]);
});
