/** Takes what tasks pass to `ctx.progress` to their callers. */
import { AsyncResource } from 'node:async_hooks';
import { Decoder } from '../../codec/index.js';
import { type PortPayload, unpack } from '../../codec/port-payload.js';
import { afterTransition, callUser } from './callbacks.js';
import type { Item } from './item.js';

export type OnProgress<Value = unknown> = (value: Value) => void;

/** A caller's `onProgress`, made to run in the caller's async context and never to throw. */
export function boundProgress<Value>(onProgress: OnProgress<Value>): OnProgress<Value> {
  const resource = new AsyncResource('SkuaProgress', { requireManualDestroy: true });
  return (value) =>
    afterTransition(() => callUser('onProgress', () => resource.runInAsyncScope(onProgress, undefined, value)));
}

/** The items of one pool whose progress somebody listens to. */
export class Progress {
  private readonly listeners = new Map<number, { item: Item; onProgress: OnProgress }>();

  listen(item: Item, onProgress: OnProgress): void {
    this.listeners.set(item.id, { item, onProgress });
    item.ownExtras().progress = { end: () => this.listeners.delete(item.id) };
  }

  /** What a fenced attempt still reports is dropped. */
  deliver(itemId: number, attempt: number, payload: PortPayload): void {
    afterTransition(() => {
      const listener = this.listeners.get(itemId);
      if (listener?.item.extras.attempt === attempt) listener.onProgress(unpack(new Decoder(), payload));
    });
  }
}
