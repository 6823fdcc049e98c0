/** Implements `pool.map`: a loop over elements that gathers every result into one array. */
import type { MapOptions } from '../../api/pool-types.js';
import { checkOptions } from '../../options/checks.js';
import { MAP_CHECKS } from '../admission/run-options.js';
import { Elements, sourceOfElements } from './elements.js';
import type { LoopParts } from './loop.js';
import { fulfilled, Reorder, rejected, withIndex } from './results.js';

const MAX_CHUNK_SIZE = 16_384;
/** The engine makes a longer array a slow one if its length is given beforehand. */
const MAX_PRESIZED = 2 ** 25;

export function mapElements(
  parts: LoopParts,
  task: string,
  inputs: unknown,
  options: MapOptions<never>,
): Promise<unknown[]> {
  return new Promise((resolve, reject) => {
    checkOptions(options, MAP_CHECKS);
    const collects = options.onError === 'collect';
    const source = sourceOfElements(inputs);
    const { length = 0 } = source;
    const results = new Array<unknown>(length <= MAX_PRESIZED ? length : 0);
    const order = new Reorder((run, start) => {
      for (let position = 0; position < run.length; position++) results[start + position] = run[position];
    });
    const elements: Elements = new Elements(parts, task, source, options, {
      finishesAlone: true,
      maxChunkSize: MAX_CHUNK_SIZE,
      hasRoom: () => true,
      isWaiting: () => true,
      take: (start, run) => order.add(start, collects ? fulfilled(start, run) : run),
      takeFailure(index, error) {
        if (collects) order.add(index, [rejected(index, error)]);
        else elements.stop(withIndex(error, index));
      },
      failAt: (_index, error) => elements.stop(error),
      hasAll: (count) => order.next >= count,
      finish() {
        results.length = order.next;
        resolve(results);
      },
      fail: reject,
    });
    elements.fill();
  });
}
