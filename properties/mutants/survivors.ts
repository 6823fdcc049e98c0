/** Mechanical faults that no check catches, by id, each with the reason why it breaks no promise. */
export const HARMLESS: Record<string, string> = {
  '2a5ebb9f': 'The ack loop sleeps without its spin. An ack still rings the doorbell, so only latency changes.',
  '2361c1f2': 'Every wait of the ack loop looks long, so it never spins. Only latency changes.',
  f5b8153a: 'A pool with an empty group never dozes, and is woken for each ack instead. Only throughput changes.',
  '29121cde': 'Submissions are shown to an empty list of observers, which only costs time.',
  c5240ebf: 'The watchdog also drains the channel of an attempt that has no reader, which is allowed at any time.',
};
