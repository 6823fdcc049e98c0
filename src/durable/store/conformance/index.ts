// The contract of `Store`, as tests that every store must pass.

import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import type { StoreSource } from '../contract.js';
import { describeAdding } from './adding.js';
import { describeAdvancing } from './advancing.js';
import { describeClaiming } from './claiming.js';
import { describeFailures } from './failures.js';
import { describeHolding } from './holding.js';
import { describeInstances } from './instances.js';
import { describeReading } from './reading.js';
import { add, job, list, openNew, reopen, store } from './subject.js';
import { describeVersions } from './versions.js';

/** `makeSource` gives a source for a new, empty store, which may be opened again. */
export function describeStore(title: string, makeSource: () => StoreSource | Promise<StoreSource>): void {
  describe(title, () => {
    beforeEach(async () => openNew(await makeSource()));
    afterEach(() => store.close());

    describeAdding();
    describeClaiming();
    describeHolding();
    describeInstances();
    describeAdvancing();
    describeVersions();
    describeFailures();
    describeReading();

    it('finishes the calls under way when it closes, and refuses later ones', async () => {
      const adding = add(job());
      await store.close();
      await expect(store.summary()).rejects.toMatchObject({ code: 'SKUA_CLOSED' });
      await reopen();
      expect(await list({})).toEqual([await adding]);
    });

    it('does not create a store unless it is asked to', async () => {
      await expect((await makeSource()).open({ create: false })).rejects.toMatchObject({ code: 'SKUA_NOT_FOUND' });
    });
  });
}
