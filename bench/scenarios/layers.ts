import { formatDuration } from '../../src/toolkit/figures.js';
import { recordsCase } from './payload.js';
import type { Scenario } from './scenario.js';
import { computeCase, noopCase } from './throughput.js';

export const piscinaLayer: Scenario = {
  name: 'piscina',
  title: 'The piscina layer',
  method: 'Tasks a second through the same calls, with only the import changed. Both are at their defaults.',
  contenders: ['skua/piscina', 'piscina'],
  cases: [
    noopCase,
    ...[0.1, 1].map((taskMs) => ({ ...computeCase(taskMs), name: `${formatDuration(taskMs)} tasks` })),
    recordsCase(100),
  ],
};

export const metrics: Scenario = {
  name: 'metrics',
  title: 'The cost of metrics',
  method: 'No-op tasks a second, with and without `prometheus(pool)`.',
  contenders: ['skua', 'skua+metrics'],
  // The process that has run every other scenario would be no match for one that has run nothing else.
  fresh: true,
  cases: [noopCase],
};
