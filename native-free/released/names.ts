/**
 * Names every export of version 0.1.0, and every option, method and field of its types. This file compiles only while
 * all of them are there, so a later release adds to it and takes nothing away.
 */
import type * as core from 'skua';
import type * as durable from 'skua/durable';
import type * as observe from 'skua/observe';
import type * as piscina from 'skua/piscina';
import type * as postgres from 'skua/postgres';

type KeysOf<Type> = Type extends unknown ? keyof Type : never;
/** Compiles only if each name is a member of `Type`, or of one of its alternatives. */
declare function has<Type>(...names: KeysOf<Type>[]): void;

has<typeof core>('SkuaError', 'createPool', 'transfer');
has<core.AnyTasks>();
has<core.AttemptOptions>('leaseMs', 'timeoutMs', 'maxAttempts', 'retryOnError', 'backoff');
has<core.Backoff>('initialMs', 'factor', 'maxMs', 'jitter');
has<core.DeadLetter>('id', 'task', 'input', 'attempts');
has<core.DeadLetters>('list', 'replay', 'discard');
has<core.FailedAttempt>('reason', 'cause');
has<core.ForkHandle<unknown>>('join');
has<core.GroupOptions>('threads', 'concurrency', 'workerData', 'resourceLimits');
has<core.InputArguments<unknown>>();
has<core.LoopProgress>('done', 'total');
has<core.MapOptions<unknown>>(
  'onError',
  'key',
  'affinity',
  'transfer',
  'onProgress',
  'signal',
  'deadlineMs',
  'priority',
  'group',
  'delayMs',
  'leaseMs',
  'timeoutMs',
  'maxAttempts',
  'retryOnError',
  'backoff',
);
has<core.PoolEvents>('redelivery', 'deadLetter', 'deadLetterDropped', 'workerExit', 'backpressure', 'drain', 'stale');
has<core.PoolOptions>(
  'threads',
  'minThreads',
  'idleTimeoutMs',
  'concurrency',
  'groups',
  'maxQueue',
  'maxQueueBytes',
  'highWaterMark',
  'retryBudget',
  'graceMs',
  'dedupWindowMs',
  'maxKeys',
  'maxDeadLetters',
  'staleAfterMs',
  'recycle',
  'context',
  'workerData',
  'resourceLimits',
  'env',
  'argv',
  'execArgv',
  'leaseMs',
  'timeoutMs',
  'maxAttempts',
  'retryOnError',
  'backoff',
);
has<core.PoolStats>(
  'queued',
  'running',
  'completed',
  'failed',
  'redelivered',
  'staleAcks',
  'stolen',
  'deadLettered',
  'deadLettersDropped',
  'workers',
  'tasks',
);
has<core.Priority>();
has<core.Range>('start', 'end', 'input');
has<core.RangeOptions>(
  'grain',
  'onProgress',
  'leaseMs',
  'timeoutMs',
  'maxAttempts',
  'retryOnError',
  'backoff',
  'signal',
  'deadlineMs',
  'priority',
  'group',
);
has<core.RedeliveryEvent>('id', 'task', 'attempt', 'charged', 'delayMs', 'reason', 'cause');
has<core.ReduceOptions<unknown>>(
  'initial',
  'grain',
  'onProgress',
  'leaseMs',
  'timeoutMs',
  'maxAttempts',
  'retryOnError',
  'backoff',
  'signal',
  'deadlineMs',
  'priority',
  'group',
);
has<core.RunOptions>(
  'signal',
  'deadlineMs',
  'priority',
  'group',
  'affinity',
  'key',
  'delayMs',
  'transfer',
  'onProgress',
  'leaseMs',
  'timeoutMs',
  'maxAttempts',
  'retryOnError',
  'backoff',
);
has<core.Settled<unknown>>('index');
has<core.SkuaError>('code', 'attempts', 'index');
has<core.SkuaErrorCode>();
has<core.StreamOptions<unknown>>(
  'ordered',
  'onError',
  'key',
  'affinity',
  'transfer',
  'onProgress',
  'signal',
  'deadlineMs',
  'priority',
  'group',
  'delayMs',
  'leaseMs',
  'timeoutMs',
  'maxAttempts',
  'retryOnError',
  'backoff',
);
has<core.TaskContext>(
  'attempt',
  'itemId',
  'key',
  'workerId',
  'context',
  'signal',
  'aborted',
  'heartbeat',
  'progress',
  'fork',
);
has<core.TaskInput<unknown>>();
has<core.TaskName<unknown>>();
has<core.TaskResult<unknown>>();
has<core.TaskStats>('completed', 'failed', 'stalenessMs');
has<core.WorkerExitEvent>('workerId', 'threadId', 'group', 'exitCode', 'reason', 'cause');
has<core.WorkerInfo>('workerId', 'group');
has<core.WorkerStats>('workerId', 'threadId', 'group', 'state', 'running', 'completed', 'stolen', 'busyMs');
has<core.Pool>(
  'deadLetters',
  'run',
  'map',
  'stream',
  'forRange',
  'reduceRange',
  'broadcast',
  'started',
  'ready',
  'idle',
  'stats',
  'killWorker',
  'close',
  'destroy',
);
has<core.Transfer<unknown>>();

has<typeof piscina>(
  'ArrayTaskQueue',
  'FixedQueue',
  'Piscina',
  'default',
  'isWorkerThread',
  'move',
  'queueOptionsSymbol',
  'transferableSymbol',
  'valueSymbol',
  'version',
  'workerData',
);
has<piscina.AbortSignalAny>('addEventListener', 'removeEventListener', 'aborted', 'reason', 'once', 'off');
has<piscina.ArrayTaskQueue>('tasks', 'size', 'shift', 'push', 'unshift', 'remove');
has<piscina.CloseOptions>('force');
has<piscina.FilledOptions>(
  'maxAttempts',
  'filename',
  'name',
  'minThreads',
  'maxThreads',
  'idleTimeout',
  'maxQueue',
  'concurrentTasksPerWorker',
  'atomics',
  'taskQueue',
  'niceIncrement',
  'trackUnmanagedFds',
  'closeTimeout',
  'recordTiming',
  'stricterFIFO',
  'workerHistogram',
  'resourceLimits',
  'argv',
  'execArgv',
  'env',
  'workerData',
  'loadBalancer',
);
has<piscina.FixedQueue>('size', 'isEmpty', 'shift', 'push', 'unshift', 'remove');
has<piscina.Options>(
  'filename',
  'name',
  'minThreads',
  'maxThreads',
  'idleTimeout',
  'maxQueue',
  'concurrentTasksPerWorker',
  'atomics',
  'resourceLimits',
  'argv',
  'execArgv',
  'env',
  'workerData',
  'taskQueue',
  'niceIncrement',
  'trackUnmanagedFds',
  'closeTimeout',
  'recordTiming',
  'stricterFIFO',
  'loadBalancer',
  'workerHistogram',
  'maxAttempts',
);
has<piscina.Piscina>(
  'run',
  'close',
  'destroy',
  'minThreads',
  'maxThreads',
  'options',
  'threads',
  'idleThreads',
  'queueSize',
  'completed',
  'histogram',
  'utilization',
  'duration',
  'needsDrain',
);
has<typeof piscina.Piscina>(
  'version',
  'isWorkerThread',
  'workerData',
  'Piscina',
  'FixedQueue',
  'ArrayTaskQueue',
  'move',
  'transferableSymbol',
  'valueSymbol',
  'queueOptionsSymbol',
);
has<piscina.PiscinaHistogram>('runTime', 'waitTime', 'resetRunTime', 'resetWaitTime');
has<piscina.PiscinaHistogramSummary>('average', 'mean', 'stddev', 'min', 'max', 'p50', 'p99');
has<piscina.PiscinaLoadBalancer>();
has<piscina.PiscinaTask>('taskId', 'filename', 'name', 'created', 'isAbortable');
has<piscina.PiscinaWorker>('id', 'currentUsage', 'isRunningAbortableTask', 'histogram', 'terminating', 'destroyed');
has<piscina.RunOptions>('transferList', 'filename', 'name', 'signal');
has<piscina.Task>();
has<piscina.TaskQueue>('size', 'shift', 'remove', 'push', 'unshift');
has<piscina.Transferable>();

has<typeof durable>('attach', 'nextRuns', 'openDurable');
has<durable.RunState>();
has<durable.Accepted>('id', 'duplicate');
has<durable.DurableDeadLetter>('id', 'task', 'input', 'attempts', 'at', 'instanceId');
has<durable.DurableDeadLetters>('list', 'replay', 'discard');
has<durable.DurableEvents>('finished', 'redelivery', 'deadLetter', 'parked', 'stale', 'error');
has<durable.DurableStats>(
  'queued',
  'running',
  'completed',
  'failed',
  'redelivered',
  'deadLettered',
  'deadLetters',
  'staleAcks',
  'jobs',
  'instances',
  'tasks',
  'workflows',
  'schedules',
);
has<durable.HistoryEntry>('seq', 'at', 'type', 'event', 'name', 'task', 'childId', 'until', 'result', 'error');
has<durable.ListFilter>('kind', 'state', 'name', 'key', 'limit', 'after', 'order');
has<durable.NameStats>('queued', 'running', 'completed', 'failed', 'stalenessMs');
has<durable.Page>('limit', 'after', 'order');
has<durable.ReconcileOptions>(
  'retryOnError',
  'deadlineMs',
  'priority',
  'group',
  'affinity',
  'leaseMs',
  'timeoutMs',
  'maxAttempts',
  'backoff',
  'task',
  'workflow',
  'everyMs',
  'find',
  'dedupWindowMs',
);
has<durable.Repair>('key', 'input');
has<durable.ScheduleOptions>(
  'retryOnError',
  'deadlineMs',
  'priority',
  'group',
  'affinity',
  'leaseMs',
  'timeoutMs',
  'maxAttempts',
  'backoff',
  'task',
  'workflow',
  'cron',
  'timezone',
  'missed',
  'overlap',
  'input',
  'staleAfterMs',
);
has<durable.ScheduleStatus>(
  'name',
  'task',
  'workflow',
  'nextRunAt',
  'lastRunAt',
  'lastRunId',
  'stalenessMs',
  'cron',
  'timezone',
  'missed',
  'overlap',
);
has<durable.ScheduleTiming>('cron', 'timezone', 'missed', 'overlap');
has<durable.StateCounts>('pending', 'running', 'waiting', 'parked', 'completed', 'failed', 'cancelled');
has<durable.Status>(
  'id',
  'kind',
  'name',
  'key',
  'state',
  'createdAt',
  'finishedAt',
  'parentId',
  'result',
  'error',
  'waitingFor',
  'input',
);
has<durable.StepOptions>(
  'delayMs',
  'compensate',
  'retryOnError',
  'deadlineMs',
  'priority',
  'group',
  'affinity',
  'leaseMs',
  'timeoutMs',
  'maxAttempts',
  'backoff',
);
has<durable.StoredRunOptions>(
  'retryOnError',
  'deadlineMs',
  'priority',
  'group',
  'affinity',
  'leaseMs',
  'timeoutMs',
  'maxAttempts',
  'backoff',
);
has<durable.SubmitOptions>(
  'key',
  'dedupWindowMs',
  'delayMs',
  'runAt',
  'retryOnError',
  'deadlineMs',
  'priority',
  'group',
  'affinity',
  'leaseMs',
  'timeoutMs',
  'maxAttempts',
  'backoff',
);
has<durable.Target>(
  'retryOnError',
  'deadlineMs',
  'priority',
  'group',
  'affinity',
  'leaseMs',
  'timeoutMs',
  'maxAttempts',
  'backoff',
  'task',
  'workflow',
);
has<durable.Wait>('type', 'name', 'until');
has<durable.WaitOptions<unknown>>('timeoutMs', 'fallback');
has<durable.WorkflowContext>('id', 'key', 'createdAt', 'step', 'map', 'child', 'memo', 'sleep', 'waitFor');
has<durable.WorkflowMapOptions>(
  'onError',
  'concurrency',
  'delayMs',
  'compensate',
  'retryOnError',
  'deadlineMs',
  'priority',
  'group',
  'affinity',
  'leaseMs',
  'timeoutMs',
  'maxAttempts',
  'backoff',
);
has<durable.DurableApp>(
  'enqueue',
  'start',
  'result',
  'schedule',
  'unschedule',
  'subscribe',
  'unsubscribe',
  'publish',
  'reconcile',
  'on',
  'once',
  'off',
  'close',
  'stats',
  'list',
  'status',
  'history',
  'schedules',
  'deadLetters',
  'signal',
  'cancel',
  'resume',
);
has<durable.DurableOperator>(
  'stats',
  'list',
  'status',
  'history',
  'schedules',
  'deadLetters',
  'signal',
  'cancel',
  'resume',
  'close',
);
has<durable.DurableOptions>('pool', 'store', 'workflows', 'dedupWindowMs', 'retentionMs');
has<durable.NextRunsOptions>('timezone', 'from', 'count');
has<durable.StoreLocation>();
has<durable.StoreSource>('open');
has<durable.Workflows>();

has<typeof postgres>('postgres');
has<postgres.PostgresOptions>('schema', 'leaseMs', 'maxConnections');

has<typeof observe>(
  'PROMETHEUS_CONTENT_TYPE',
  'instrument',
  'prometheus',
  'recordTrace',
  'registerMetrics',
  'serveDashboard',
);
has<observe.Dashboard>('url', 'token', 'close');
has<observe.DashboardOptions>('port', 'host', 'token', 'allowedHosts', 'title');
has<observe.InstrumentOptions>('tracer', 'meter', 'attributes', 'api');
has<observe.Instrumentation>('stop');
has<observe.MetricRegistry>('registerMetric', 'getSingleMetric', 'removeSingleMetric');
has<observe.PoolSource>('stats', 'deadLetters');
has<observe.PrometheusOptions>('labels');
has<observe.Source>();
has<observe.Trace>('traceEvents', 'displayTimeUnit', 'otherData');
has<observe.TraceEvent>('name', 'ph', 'cat', 'pid', 'tid', 'ts', 'dur', 'id', 's', 'bp', 'args');
has<observe.TraceOptions>('maxEntries');
has<observe.TraceRecording>('stop');

export const codes: core.SkuaErrorCode[] = [
  'SKUA_INVALID_OPTION',
  'SKUA_LOAD_FAILED',
  'SKUA_UNKNOWN_TASK',
  'SKUA_UNCLONEABLE',
  'SKUA_TOO_LARGE',
  'SKUA_UNREADABLE',
  'SKUA_QUEUE_FULL',
  'SKUA_TIMEOUT',
  'SKUA_DEADLINE',
  'SKUA_CLOSED',
  'SKUA_DEAD_LETTER',
  'SKUA_WORKER_EXIT',
  'SKUA_LEASE_EXPIRED',
  'SKUA_INVALID_JOIN',
  'SKUA_UNKNOWN_WORKFLOW',
  'SKUA_NONDETERMINISTIC',
  'SKUA_INVALID_CRON',
  'SKUA_STORE_LOCKED',
  'SKUA_STORE_FOREIGN',
  'SKUA_STORE_CORRUPT',
  'SKUA_STORE_VERSION',
  'SKUA_STORE_FULL',
  'SKUA_STORE_UNAVAILABLE',
  'SKUA_STORE_DENIED',
  'SKUA_STORE_FAILED',
  'SKUA_NOT_FOUND',
];
export const priorities: core.Priority[] = ['high', 'normal', 'low'];
export const states: durable.RunState[] = [
  'pending',
  'running',
  'waiting',
  'parked',
  'completed',
  'failed',
  'cancelled',
];
