import { expect, test } from 'vitest';
import { SEND_WINDOW_BYTES, SendWindow } from './send-window.js';

const WINDOW = 1024;

function openWindow() {
  const words = new Int32Array(new SharedArrayBuffer(SEND_WINDOW_BYTES));
  const [sender, coordinator] = [new SendWindow(words), new SendWindow(words)];
  /** Asks for room. Each wait ends as the next of `waits` says, and all of them must be needed. */
  const awaitRoom = (...waits: (() => string)[]): void => {
    sender.awaitRoom(() => {
      expect([waits.length > 0, coordinator.senderWaits()]).toEqual([true, true]);
      return (waits.shift() as () => string)();
    });
    expect([waits.length, coordinator.senderWaits()]).toEqual([0, false]);
  };
  const credit = (units: number) => () => {
    coordinator.credit(units);
    return 'ok';
  };
  return { words, sender, coordinator, awaitRoom, credit };
}

const timeOut = () => 'timed-out';

test('a sender waits only while a whole window is unread', () => {
  const { sender, awaitRoom, credit } = openWindow();
  sender.spend(WINDOW - 1);
  awaitRoom();
  sender.spend(2);
  awaitRoom(credit(1), credit(1));
});

test('a credit wakes a sender that waits', async () => {
  const { words, sender, coordinator, awaitRoom } = openWindow();
  sender.spend(WINDOW);
  let woken: unknown;
  awaitRoom(() => {
    woken = Atomics.waitAsync(words, 0, 0).value;
    coordinator.credit(1);
    return 'ok';
  });
  expect(await woken).toBe('ok');
});

test('a sender that gets no answer allows itself one more window, until the coordinator has caught up', () => {
  const { sender, coordinator, awaitRoom, credit } = openWindow();
  sender.spend(WINDOW);
  awaitRoom(timeOut);
  sender.spend(WINDOW - 1);
  awaitRoom();
  coordinator.credit(WINDOW);
  awaitRoom();
  sender.spend(1);
  awaitRoom(credit(1));
});

test('a sender waits for as long as the process’s own stream is full', () => {
  const { sender, coordinator, awaitRoom } = openWindow();
  sender.spend(WINDOW);
  coordinator.setSinkFull(true);
  awaitRoom(timeOut, timeOut, () => {
    coordinator.setSinkFull(false);
    return timeOut();
  });
});

test('the counts wrap at 32 bits', () => {
  const { sender, coordinator, awaitRoom, credit } = openWindow();
  sender.spend(2 ** 31 - 10);
  coordinator.credit(2 ** 31 - 10);
  sender.spend(WINDOW);
  awaitRoom(credit(1));
});
