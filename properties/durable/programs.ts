import fc from 'fast-check';

const name = fc.constantFrom('a', 'b', 'c');
const ms = fc.integer({ min: 0, max: 8 });
const sometimes = fc.integer({ min: 0, max: 5 }).map((roll) => roll === 5);
/** Work under the first two must run one at a time, which the task checks. */
const options = fc.constantFrom(
  { limit: { key: 'one', concurrency: 1 } },
  { affinity: 'one' },
  { limit: { key: 'rate', perSecond: 500 } },
  { priority: 'high' },
  ...Array(4).fill({}),
);
const work = { value: fc.nat(999), ms, fails: sometimes, asksForRetry: sometimes };
const of = <Value>(item: fc.Arbitrary<Value>, maxLength: number) => fc.array(item, { minLength: 2, maxLength });
const node = (type: string, fields = {}) => fc.record({ type: fc.constant(type), name, ...fields });

/** A child's id is not known outside, so only the top instance waits for signals. */
function body(depth: number, top: boolean): fc.Arbitrary<object> {
  const leaves = [
    { weight: 5, arbitrary: node('step', { ...work, options }) },
    { weight: 1, arbitrary: node('map', { of: of(fc.record(work), 5) }) },
    ...[
      node('sleep', { ms }),
      node('timeout', { ms }),
      node('memo'),
      node('rounds', { ms }),
      ...(top ? [node('signal')] : []),
    ].map((arbitrary) => ({ weight: 1, arbitrary })),
  ];
  if (depth === 0) return fc.oneof(...leaves);
  const branches = { of: of(body(depth - 1, top), 3) };
  return fc.oneof(
    ...(depth < 3 ? [{ weight: 3, arbitrary: fc.oneof(...leaves) }] : []),
    { weight: 1, arbitrary: node('child', { of: fc.tuple(body(depth - 1, false)) }) },
    ...['sequence', 'all', 'race'].map((type) => ({ weight: 2, arbitrary: node(type, branches) })),
  );
}

const program = fc
  .record({ body: body(3, true), throws: fc.boolean(), workflow: fc.constantFrom('program', 'strict') })
  .map((made) => ({ ...made, signals: JSON.stringify(made).split('"signal"').length - 1 }));

const job = fc.record({ job: fc.record({ ...work, options }) });
/** None fails, since that would free its key for the next process to add it again. */
const many = fc.record({
  many: fc.array(fc.record({ ...work, options, fails: fc.constant(false) }), { minLength: 5, maxLength: 20 }),
});

/**
 * What `app.mjs` submits: workflows of steps, maps, timers, signals, memos, children, restarts, joins and races, and
 * plain jobs. Among them are always one `enqueueMany`, a job of a paused task, a job and an instance that fail until
 * they are retried, and an instance that works through a long queue of signals.
 */
export const runs = fc
  .tuple(
    many,
    fc.array(fc.oneof({ weight: 4, arbitrary: program }, { weight: 1, arbitrary: job }), {
      minLength: 12,
      maxLength: 16,
    }),
  )
  .map(([bulk, rest]) => [
    { task: 'paused' },
    bulk,
    { task: 'mendable' },
    { workflow: 'mendable' },
    { workflow: 'queue' },
    ...rest,
  ]);

/** A process is killed this long after it has said this many things. With none, it is still opening the store. */
export const kill = fc.oneof(
  { weight: 9, arbitrary: fc.record({ lines: fc.integer({ min: 1, max: 24 }), ms: fc.integer({ min: 0, max: 6 }) }) },
  { weight: 1, arbitrary: fc.record({ lines: fc.constant(0), ms: fc.integer({ min: 0, max: 60 }) }) },
);
