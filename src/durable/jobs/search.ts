/**
 * Finds the job that kills its process or thread among those that died with it. The suspects run in rounds while other
 * work waits, and each death halves the next round, so the innocent finish in a few rounds and not one by one.
 */
import { cohortAfterDeath } from '../../retry/suspicion.js';

export interface Suspect {
  /** The most suspects that it may run among, if a round has already narrowed that down. */
  readonly cohort: number | undefined;
  readonly isUrgent: boolean;
}

export class Search<Member extends Suspect> {
  #waiting: { member: Member; cohort: number }[] = [];

  get hasSuspects(): boolean {
    return this.#waiting.length > 0;
  }

  /** Adds suspects that were claimed together, of which at most `places` can have been running. */
  add(members: readonly Member[], places: number): void {
    const firstCohort = cohortAfterDeath(Math.min(members.length, places));
    for (const member of members) this.#waiting.push({ member, cohort: member.cohort ?? firstCohort });
    this.#waiting.sort((left, right) => Number(right.member.isUrgent) - Number(left.member.isUrgent));
  }

  /** Takes as many of the first suspects as may all run together. */
  nextRound(): Member[] {
    let size = 0;
    let most = Number.POSITIVE_INFINITY;
    for (const { cohort } of this.#waiting) {
      most = Math.min(most, cohort);
      if (size >= most) break;
      size++;
    }
    return this.#waiting.splice(0, size).map(({ member }) => member);
  }

  remove(isUnwanted: (member: Member) => boolean): Member[] {
    const members = this.#waiting.map(({ member }) => member);
    this.#waiting = this.#waiting.filter(({ member }) => !isUnwanted(member));
    return members.filter(isUnwanted);
  }
}
