/** Starts the long test files first, so that a run does not end with one of them running alone. */
import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** Vitest goes by a file's size until it has timed a run, but these are short files that run whole programs. */
const LONG = /^(properties|bench|examples)\/|\/process[\w-]*\.test\.ts$/;

export class LongFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const isLong = ({ moduleId }: TestSpecification): boolean =>
      LONG.test(moduleId.slice(this.ctx.config.root.length + 1));
    return (await super.sort(files)).sort((a, b) => Number(isLong(b)) - Number(isLong(a)));
  }
}
