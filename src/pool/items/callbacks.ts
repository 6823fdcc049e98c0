import { describeError } from '../../api/errors.js';

export function warn(message: string, cause?: unknown): void {
  const warning = new Error(message, cause === undefined ? undefined : { cause });
  process.emitWarning(Object.assign(warning, { name: 'SkuaWarning' }));
}

/** Calls users' code from inside the coordinator, which must go on whatever that code throws. */
export function shielded<Result>(what: string, callback: () => Result): Result | undefined {
  const report = (error: unknown): void => warn(`${what} threw: ${describeError(error)}`, error);
  try {
    const result = callback();
    if (result instanceof Promise) result.catch(report);
    return result;
  } catch (error) {
    report(error);
    return undefined;
  }
}
