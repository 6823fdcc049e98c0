/** Types `require('skua/piscina')`, which gives the class itself, with the other exports in its namespace. */
import layer = require('../../dist/piscina.cjs');

declare const Piscina: typeof layer.Piscina;
// biome-ignore lint/suspicious/noExplicitAny: the class's own defaults.
type Piscina<Input = any, Result = any> = layer.Piscina<Input, Result>;

declare namespace Piscina {
  // biome-ignore lint/suspicious/noExplicitAny: the class's own defaults.
  export type Piscina<Input = any, Result = any> = layer.Piscina<Input, Result>;
  export type AbortSignalAny = layer.AbortSignalAny;
  export type ArrayTaskQueue = layer.ArrayTaskQueue;
  export type CloseOptions = layer.CloseOptions;
  export type FilledOptions = layer.FilledOptions;
  export type FixedQueue = layer.FixedQueue;
  export type Options = layer.Options;
  export type PiscinaHistogram = layer.PiscinaHistogram;
  export type PiscinaHistogramSummary = layer.PiscinaHistogramSummary;
  export type PiscinaLoadBalancer = layer.PiscinaLoadBalancer;
  export type PiscinaTask = layer.PiscinaTask;
  export type PiscinaWorker = layer.PiscinaWorker;
  export type RunOptions = layer.RunOptions;
  export type Task = layer.Task;
  export type TaskQueue = layer.TaskQueue;
  export type Transferable = layer.Transferable;
}

export = Piscina;
