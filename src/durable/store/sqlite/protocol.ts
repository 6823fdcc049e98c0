// The messages between a store's main thread, its own thread, and the app that a client calls.

import { SkuaError, type SkuaErrorCode } from '../../../api/errors.js';
import type { Change, DefinitionChange, NewRun, Store } from '../contract.js';
import type { FileOptions } from './file.js';
import type { Role } from './lock.js';

export type Method = Exclude<keyof Store, 'shared' | 'renewEveryMs' | 'newId' | 'watch' | 'keepAlive' | 'close'>;

/** The store's methods as its thread has them: synchronous. */
export type Operations = {
  [Name in Exclude<Method, 'backup'>]: (...args: Parameters<Store[Name]>) => Awaited<ReturnType<Store[Name]>>;
};

export interface Call {
  number: number;
  method: Method;
  args: unknown[];
  /** On a client's write, whose answer is then a `Named`. */
  receipt?: Receipt;
}

export interface Receipt {
  client: string;
  /** The client will not send a call with a lower number again. */
  oldestOpen: number;
}

/** The answer to a client's write, with the ids that replace the provisional ones of its runs. */
export interface Named {
  ids: string[];
  value: unknown;
}

/** A client claims no work. */
export const CLIENT_READS: readonly Method[] = ['now', 'get', 'list', 'events', 'definitions', 'summary', 'backup'];
export const CLIENT_WRITES: readonly Method[] = [
  'add',
  'define',
  'post',
  'cancel',
  'revive',
  'retry',
  'discard',
  'pause',
];

export const ANY_CHANGE: Change[] = [{ type: 'work' }, { type: 'finished' }, { type: 'definitions' }];

/** The runs that a client's write would add. */
export function runsOf(method: Method, [first]: unknown[]): readonly NewRun[] {
  if (method === 'add') return first as NewRun[];
  return (method === 'define' && (first as DefinitionChange).runs) || [];
}

/** The arguments of that write, with these runs in the place of its own. */
export function withRuns(method: Method, args: unknown[], runs: readonly NewRun[]): unknown[] {
  if (method === 'add') return [runs, ...args.slice(1)];
  return method === 'define' ? [{ ...(args[0] as DefinitionChange), runs }] : args;
}

export interface Failure {
  code: SkuaErrorCode;
  message: string;
}

export interface Reply {
  number: number;
  value?: unknown;
  failure?: Failure;
}

export interface Identity {
  tag: string;
  lastId: number;
}

/** The store thread's `workerData`. */
export interface ThreadOptions extends FileOptions {
  role: Role;
}

export type ToThread = Call | 'close';

/** The reply to opening has the number 0, and an `Identity` as its value. */
export interface FromThread {
  replies: Reply[];
  changes: Change[];
}

/** What answers the main thread's calls: the file's owner, or a client. */
export interface Backend {
  readonly identity: Identity;
  submit(call: Call): void;
  close(): Promise<void>;
}

export function failureOf({ code, message }: SkuaError): Failure {
  return { code, message };
}

export function errorOf({ code, message }: Failure): SkuaError {
  return new SkuaError(code, message);
}
