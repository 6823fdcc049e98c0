import { SkuaError, type SkuaErrorCode } from '../../../api/errors.js';
import type { Change, Store } from '../contract.js';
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

/** What answers the main thread's calls: the file's owner, or a guest. */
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
