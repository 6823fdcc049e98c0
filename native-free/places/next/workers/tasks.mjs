import { currentTask } from 'skua/task';
import { square } from './square.mjs';

export function squareOf(value) {
  return { square: square(value), attempt: currentTask().attempt };
}
