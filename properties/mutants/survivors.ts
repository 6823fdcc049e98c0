/** Mechanical faults that no check catches, by id, each with the reason why it breaks no promise. */
export const HARMLESS: Record<string, string> = {
  '2a5ebb9f': 'The ack loop sleeps without its spin. An ack still rings the doorbell, so only latency changes.',
  '2361c1f2': 'Every wait of the ack loop looks long, so it never spins. Only latency changes.',
  f5b8153a: 'A pool with an empty group never dozes, and is woken for each ack instead. Only throughput changes.',
  '29121cde': 'Submissions are shown to an empty list of observers, which only costs time.',
  c5240ebf: 'The watchdog also drains the channel of an attempt that has no reader, which is allowed at any time.',
  ac655a83: 'The ack loop also yields at the very instant at which its slice ends.',
  c4335e94: 'The timer behind the doorbell waits longer. An ack still rings the doorbell, so only latency changes.',
  ab996e4c: 'The ack loop goes on through its sleep, which looks for acks first. Only throughput changes.',
  '9fe06cd3': 'The spin policy also hears of rounds without a wait. Only latency changes.',
  '2537c24f':
    'The ack loop spins to the end of its allowance, and finds the ack before it sleeps. Only latency changes.',
  f23feff4: 'It is equivalent: the area of `NO_OWNER` is -1, so the second test passes over the slot too.',
  '9003c3da': 'It is equivalent: `wake` does nothing to a coordinator that is awake.',
  '1e102515': 'It is equivalent: the writer reads the head once more than it must, and then tests the room again.',
  '2d074195':
    'The encoder has cloned each of these objects once already, so only a lack of memory would lose its error code.',
};
