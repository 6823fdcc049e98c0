/**
 * Finds which of several attempts killed their thread or process, by halving. Each of them runs again in a cohort half
 * the size, and only one that dies alone is charged, so the search takes a logarithmic number of rounds.
 */

/** Among this few suspects, another round of halving would cost the innocent more than running each alone does. */
const FEW_SUSPECTS = 4;

/** The most attempts, itself included, that a suspect may run among after a death that took `inFlight` attempts. */
export function cohortAfterDeath(inFlight: number): number {
  return inFlight <= FEW_SUSPECTS ? 1 : Math.ceil(inFlight / 2);
}
