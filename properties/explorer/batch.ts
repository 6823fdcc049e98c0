/** Picks scenarios or mutants by name, and runs several at once. */
import { availableParallelism } from 'node:os';

/** The entries whose names contain every word. Ends the process if there is none. */
export function matching<Entry extends { name: string }>(entries: Entry[], words: string[]): Entry[] {
  const found = entries.filter(({ name }) => words.every((word) => name.toLowerCase().includes(word.toLowerCase())));
  if (found.length > 0) return found;
  console.error(`Nothing matches "${words.join(' ')}". The names are:`);
  for (const { name } of entries) console.error(`  ${name}`);
  process.exit(2);
}

/** A large scenario takes about a gigabyte. */
const MOST_AT_ONCE = 4;

export async function inParallel<Job>(jobs: Job[], run: (job: Job) => Promise<void>): Promise<void> {
  const queue = jobs.values();
  const runners = Array.from({ length: Math.min(availableParallelism(), MOST_AT_ONCE) }, async () => {
    for (const job of queue) await run(job);
  });
  await Promise.all(runners);
}
