// The real-work tasks for tinypool. Those that return their buffer move it.
import { Tinypool } from 'tinypool';
import * as tasks from './real.js';

export * from './real.js';

const moved = (buffer: ArrayBuffer): unknown => Tinypool.move(buffer);

export const invertTile = (tile: ArrayBuffer): unknown => moved(tasks.invertTile(tile));
export const stampChecksum = (buffer: ArrayBuffer): unknown => moved(tasks.stampChecksum(buffer));
