import { expect, test } from 'vitest';
import { adviceOn } from './advice.js';

const instance = { kind: 'workflow', name: 'order', state: 'waiting', version: 3 };
const stepping = { state: 'running', progress: { steps: [{ type: 'step', name: 'charge' }] } };
const charge = (event) => ({ type: 'step', name: 'charge', event });
const advice = (status, history = []) => adviceOn({ ...instance, ...status }, history).join(' ');

test.each([
  ['its timer has run out', { waitingFor: [{ until: 1 }] }, []],
  ['its step has ended', stepping, [charge('started'), charge('completed')]],
  ['it has been cancelled', {}, [{ type: 'workflow', event: 'cancelled' }]],
  ['it has restarted', { state: 'pending' }, []],
])('names the version that an instance needs when %s', (_, status, history) => {
  expect(advice(status, history)).toMatch(/due to go on.*version 3 of "order"/);
});

test.each([
  ['waits for a signal or a later time', { waitingFor: [{}, { until: Date.UTC(9000, 0) }] }, []],
  ['runs a step again', stepping, [charge('started'), charge('failed'), charge('started')]],
  ['is cancelled while a step runs', stepping, [charge('started'), { type: 'workflow', event: 'cancelled' }]],
  ['has ended', { state: 'cancelled', finishedAt: 1 }, [{ type: 'workflow', event: 'cancelled' }]],
])('has no advice on an instance that %s', (_, status, history) => {
  expect(advice(status, history)).toBe('');
});

test('tells a failed compensation from other reasons to park', () => {
  expect(advice({ state: 'parked', version: undefined, deadLetterId: 'a' })).toMatch(/compensation failed.*again\.$/);
  expect(advice({ state: 'parked', version: undefined })).toMatch(/the error below.*undoes it\.$/);
});
