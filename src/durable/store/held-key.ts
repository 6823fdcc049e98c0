// How every store refuses to retry a run whose key has gone to another.

import type { SkuaError } from '../../api/errors.js';
import { invalidOption } from '../../options/checks.js';

export function keyIsHeld(id: string, holder: string): SkuaError {
  return invalidOption(
    `${id} was not retried, because ${holder} now holds its key and is unfinished or has succeeded. The work would be done twice.`,
  );
}
