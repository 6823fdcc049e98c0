/** Has the runner give back the claims that it holds of a task that any process has paused. */
import { BackgroundLoop } from '../engine/background-loop.js';
import type { Engine } from '../engine/engine.js';
import type { TaskRunner } from './runner.js';

export function watchPauses(
  engine: Engine,
  runner: Pick<TaskRunner, 'mayHaveUnstarted' | 'holdBack'>,
): { stop(): Promise<void> } {
  const { gateway } = engine;
  const loop = new BackgroundLoop(engine, async () => {
    if (runner.mayHaveUnstarted) runner.holdBack((await gateway.call((store) => store.summary())).paused);
    return undefined;
  });
  const unwatch = gateway.store.watch((change) => change.type === 'definitions' && loop.wake());
  return {
    stop() {
      unwatch();
      return loop.stop();
    },
  };
}
