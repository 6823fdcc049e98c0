/** Calls in order of arrival, linked through their own fields: a `Set` would hash each one, and rebuild as they go. */
import type { Call } from './call.js';

export class CallList {
  size = 0;
  private newest: Call | undefined;

  add(call: Call): void {
    call.older = this.newest;
    if (this.newest !== undefined) this.newest.newer = call;
    this.newest = call;
    this.size++;
  }

  /** Ignores a call that is not in the list, such as one that waited on the main thread. */
  delete(call: Call): void {
    const { older, newer } = call;
    if (newer === undefined && call !== this.newest) return;
    if (older !== undefined) older.newer = newer;
    if (newer !== undefined) newer.older = older;
    else this.newest = older;
    call.older = undefined;
    call.newer = undefined;
    this.size--;
  }

  newestFirst(): Call[] {
    const calls: Call[] = [];
    for (let call = this.newest; call !== undefined; call = call.older) calls.push(call);
    return calls;
  }
}
