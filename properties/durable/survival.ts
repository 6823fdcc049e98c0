/** The kill property, for either store. */
import fc from 'fast-check';
import { expect } from 'vitest';
import { stepKey } from '../../src/durable/workflows/log.js';
import { propertySettings } from '../settings.js';
import { type Kill, Lives, type StoredRun, type StoreUnderTest } from './lives.js';
import { kill, runs } from './programs.js';

const KILLS_PER_RUN = 10;

export const kills: fc.Arbitrary<Kill[]> = fc.array(kill, { minLength: KILLS_PER_RUN, maxLength: KILLS_PER_RUN });

/** The keys of the tasks whose outcomes a run has recorded, and its own if it has ended for good. */
function recordedIn({ id, kind, name, key = id, state, finishedAt, events, generation = 0 }: StoredRun): string[] {
  return [
    // The history of an earlier generation is gone, and had one step at most.
    ...Array.from({ length: generation }, (_, earlier) => stepKey({ id, ref: '1:round', generation: earlier })),
    ...events
      .filter(({ type }) => type === 'completed' || (type === 'failed' && name !== 'mendable'))
      .map(({ ref }) => stepKey({ id, ref, generation })),
    ...(finishedAt && !(name === 'mendable' && state === 'failed') ? [kind === 'job' ? key : id] : []),
  ];
}

/** A failed instance has undone each step of its own that succeeded, last first; any other has undone nothing. */
function expectCompensated({ id, state, events }: StoredRun, starts: string[][]): void {
  const steps = new Set(
    events.filter(({ type, ref }) => type === 'step' && !ref.endsWith(':witness')).map(({ ref }) => ref),
  );
  const succeeded = events.filter(({ type, ref }) => type === 'completed' && steps.has(ref));
  const undone = starts.filter(([key, note]) => key.startsWith(`${id}/`) && note === 'undo').map(([key]) => key);
  expect([...new Set(undone)]).toEqual(
    state === 'failed' ? succeeded.map(({ ref }) => `${id}/undo-${ref}`).reverse() : [],
  );
}

interface Subject {
  newStore(): StoreUnderTest;
  /** Names a file in a new directory. */
  newFile(): string;
  kills: fc.Arbitrary<Kill[]>;
  replayCommand?(seed: number, runs: number): string;
}

export async function expectSurvival({ newStore, newFile, kills, replayCommand }: Subject): Promise<void> {
  const totals = { kills: 0, recorded: 0, repeated: 0 };
  const property = fc.asyncProperty(runs, kills, async (runs, deaths) => {
    const expected = (await new Lives(runs, newStore(), newFile()).live()) ?? [];
    const store = newStore();
    const lives = new Lives(runs, store, newFile());
    let stored: StoredRun[] = [];
    let recorded = new Set<string>();
    for (const death of [...deaths, undefined]) {
      const startedBefore = lives.starts().length;
      const results = await lives.live(death);
      if (results || !death) expect(results).toEqual(expected);
      else totals.kills++;
      expect(
        lives
          .starts()
          .slice(startedBefore)
          .filter(([key]) => recorded.has(key)),
      ).toEqual([]);
      stored = await store.read();
      const found = stored.flatMap(recordedIn);
      const now = new Set(found);
      expect([now.size, [...recorded].filter((key) => !now.has(key))]).toEqual([found.length, []]);
      expect(stored.map(({ id }) => id)).toEqual(expect.arrayContaining(Object.values(lives.accepted).flat()));
      recorded = now;
    }
    const starts = lives.starts();
    const ours = new Set(Object.values(lives.accepted).flat());
    const { many } = runs[1] as { many: unknown[] };
    expect(starts.filter(([, note]) => note === 'crowded' || note === 'early')).toEqual([]);
    expect([expected[0].value, expected[many.length + 1].value]).toEqual(['caller 0', 'caller 2']);
    expect(stored.filter(({ key }) => key?.startsWith('many-'))).toHaveLength(many.length);
    expect(stored.filter(({ name }) => name === 'fromWeb')).toHaveLength(lives.fromWeb.length);
    expect(await lives.resultsFromWeb()).toEqual([...lives.fromWeb.keys()]);
    for (const run of stored) if (ours.has(run.id) || run.state === 'completed') expectCompensated(run, starts);
    expect(JSON.stringify(expected)).not.toContain('false');
    totals.recorded += recorded.size;
    totals.repeated += starts.length - new Set(starts.map(([key]) => key)).size;
  });
  // A kill's exact moment cannot be repeated, so shrinking would only lose the failure.
  await fc.assert(property, { ...propertySettings(1, replayCommand), endOnFailure: true, unbiased: true });
  expect(totals.kills).toBeGreaterThan(0);
  console.log(
    `${totals.kills} kills, ${totals.recorded} recorded outcomes, ${totals.repeated} unrecorded attempts run again`,
  );
}
