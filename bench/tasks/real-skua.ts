// The real-work tasks for skua. Those that return their buffer move it.
import { transfer } from 'skua';
import * as tasks from './real.js';

export * from './real.js';

const moved = (buffer: ArrayBuffer): unknown => transfer(buffer, [buffer]);

export const invertTile = (tile: ArrayBuffer): unknown => moved(tasks.invertTile(tile));
export const stampChecksum = (buffer: ArrayBuffer): unknown => moved(tasks.stampChecksum(buffer));
