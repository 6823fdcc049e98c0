/** The types of `pool.tasks`, and the checks that keep `run` from compiling for a task that it cannot call. */
import type { TaskContext, TaskInput, TaskResult } from './task-types.js';

type AnyFunction = (...args: never[]) => unknown;
type IsAny<Type> = 0 extends 1 & Type ? true : false;

/** A function that already returns a plain promise is left as it is, which keeps its overloads and type parameters. */
type TaskCall<Task> = Task extends (...args: infer Args) => infer Result
  ? IsAny<Result> extends true
    ? // biome-ignore lint/suspicious/noExplicitAny: the task's own result is `any`.
      (...args: Args) => Promise<any>
    : [Result] extends [Promise<TaskResult<Task>>]
      ? Task
      : (...args: Args) => Promise<TaskResult<Task>>
  : never;

/** Each task of a module as an async function of the same arguments. The filter keeps each name's link to its source. */
export type TaskFunctions<Tasks> = string extends keyof Tasks
  ? Untyped
  : {
      readonly [Name in keyof Tasks as Name extends 'setup' | 'teardown' | 'then' | symbol
        ? never
        : Tasks[Name] extends AnyFunction
          ? Name
          : never]: TaskCall<Tasks[Name]>;
    };

// biome-ignore lint/suspicious/noExplicitAny: with less, an untyped pool would not pass for a typed one.
type Untyped = any;

/** Whether a parameter could be meant for the context: any part of one, an extension of one, or a bag of options. */
type TakesContext<Parameter> = TaskContext extends Parameter
  ? true
  : Parameter extends string | number | boolean | bigint | symbol | AnyFunction | readonly unknown[]
    ? false
    : [keyof Parameter & keyof TaskContext] extends [never]
      ? Partial<Parameter> extends Parameter
        ? true
        : false
      : true;

type MisreadsContext<Task> = Task extends (...args: infer Args) => unknown
  ? Args extends [unknown?]
    ? false
    : [NonNullable<Args[1]>] extends [never]
      ? false
      : true extends TakesContext<NonNullable<Args[1]>> | IsAny<Args[1]> | (unknown extends Args[1] ? true : false)
        ? false
        : true
  : false;

/**
 * `true` alone where every value of the type holds a function or a generator. An instance of a class travels without its
 * methods, and an interface may describe one, so only the properties of object literal types are followed.
 */
type Uncopyable<Value, Depth extends unknown[] = []> = Depth['length'] extends 4
  ? false
  : IsAny<Value> extends true
    ? false
    : Value extends AnyFunction | Generator<unknown, unknown, never> | AsyncGenerator<unknown, unknown, never>
      ? true
      : Value extends readonly unknown[] | ReadonlySet<unknown>
        ? Value extends Iterable<infer Element>
          ? Always<Uncopyable<Element, [...Depth, 0]>>
          : false
        : Value extends ReadonlyMap<unknown, infer Entry>
          ? Always<Uncopyable<Entry, [...Depth, 0]>>
          : Value extends Record<string, unknown>
            ? true extends {
                [Key in keyof Value & string]: Always<Uncopyable<Value[Key], [...Depth, 0]>>;
              }[keyof Value & string]
              ? true
              : false
            : false;

type Always<Verdict> = [Verdict] extends [never] ? false : [Verdict] extends [true] ? true : false;

type ProblemOf<Task> = Task extends unknown
  ? MisreadsContext<Task> extends true
    ? 'run passes the context as the second argument: call this task through pool.tasks'
    : Always<Uncopyable<TaskInput<Task>>> extends true
      ? 'the input of this task holds a function or a generator, which cannot be copied to a thread'
      : Always<Uncopyable<TaskResult<Task>>> extends true
        ? 'the result of this task holds a function or a generator, which cannot be copied: for a generator task, use iterate'
        : 'none'
  : never;

/**
 * The name itself, or for a task that cannot work, a type that no name fits and whose one key says why. That key is
 * optional so that generic code, where the task is not known, still compiles.
 */
export type Runnable<Tasks, Name extends keyof Tasks> =
  'none' extends ProblemOf<Tasks[Name]> ? Name : { [Problem in ProblemOf<Tasks[Name]>]?: unknown };
