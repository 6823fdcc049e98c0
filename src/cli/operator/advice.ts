/** Tells an operator why an instance does not go on, and what to do about it. */
import type { HistoryEntry, InstanceProgress, Status } from '../../durable/index.js';

/** Whether something has happened that the instance has yet to act on. A status is as of its last turn. */
function isDue({ state, waitingFor = [], progress }: Status, history: readonly HistoryEntry[]): boolean {
  const { steps = [] } = (progress ?? {}) as Partial<InstanceProgress>;
  const hasEnded = ({ type, name }: InstanceProgress['steps'][number]): boolean =>
    (history.findLast((entry) => entry.type === type && entry.name === name)?.event ?? 'started') !== 'started';
  const last = history.at(-1);
  return (
    state === 'pending' ||
    // A cancelled instance first waits for the steps that have begun.
    (last?.type === 'workflow' && last.event === 'cancelled' && steps.length === 0) ||
    waitingFor.some(({ answered, until = Infinity }) => answered || until <= Date.now()) ||
    steps.some(hasEnded)
  );
}

/** The store does not know which versions the apps have, so the advice on a missing one says what to check. */
export function adviceOn(status: Status, history: readonly HistoryEntry[]): string[] {
  const { kind, name, state, version, deadLetterId, finishedAt } = status;
  if (kind !== 'workflow' || finishedAt !== undefined) return [];
  const needsVersion =
    version === undefined
      ? []
      : [
          `Only an app that has version ${version} of ${JSON.stringify(name)} can run it.`,
          'If a deploy has removed that version, put it back in versions() and deploy again.',
        ];
  if (state === 'parked') {
    const remedy =
      deadLetterId === undefined
        ? 'It is parked by the error below. Mend the cause, then deploy or run "skua resume"; "skua cancel" undoes it.'
        : 'It is parked because a compensation failed. Mend the cause, then run "skua resume" to try that again.';
    return [remedy, ...needsVersion];
  }
  return version !== undefined && isDue(status, history)
    ? ['It is due to go on, and has not yet.', ...needsVersion]
    : [];
}
