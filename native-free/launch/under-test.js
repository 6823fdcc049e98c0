import { strictEqual } from 'node:assert';
import { test } from 'node:test';
import { job } from './job.js';

test('the job gives 42', async () => strictEqual(await job(), 42));
