// By way of CommonJS, so that `import` and `require` give one and the same class.
import Piscina from '../piscina.cjs';

export { Piscina, Piscina as default };
export const {
  ArrayTaskQueue,
  FixedQueue,
  isWorkerThread,
  move,
  queueOptionsSymbol,
  transferableSymbol,
  valueSymbol,
  version,
  workerData,
} = Piscina;
