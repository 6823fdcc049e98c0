/** The program that uses a simulated pool: it follows the scenario's script, and reacts from inside callbacks. */
import { EXTENSION } from '../../../src/pool/extension.js';
import { createPool, type Pool } from '../../../src/pool/pool.js';
import { checkDeadLetter, checkRedelivery } from '../checks/failures.js';
import { checkingObserver } from '../checks/observer.js';
import { isInputOf, type Value } from '../checks/payloads.js';
import { record } from '../checks/record.js';
import { machine } from '../machine/machine.js';
import type { Action, CallPlan, Cue, Scenario } from '../scenario.js';
import { Caller, PLAIN_CALL, retryOption } from './caller.js';
import { loadTasks } from './tasks.js';
import { awaiting, later, sleep } from './waiting.js';
import type { Host } from './work.js';

const CLOSE_SOON_MS = 20;
/** Beyond the time after which the pool stops waiting for a dead thread's `exit`. */
const LINGER_MS = 1500;

export class User {
  readonly pool: Pool;
  readonly callers: Caller[] = [];
  reactions: Scenario['reactions'];
  private hasLoaded = false;
  private readonly nested: Caller;
  private readonly sticky: Caller;
  private readonly react = (cue: Cue): void => {
    const reaction = this.reactions.find((other) => other.cue === cue);
    if (reaction === undefined) return;
    this.reactions = this.reactions.filter((other) => other !== reaction);
    record.tell(`reacts to ${cue}`);
    record.count('reactions');
    this.act(reaction.action);
  };

  constructor({ pool: options, reactions, script, hasContext, isObserved }: Scenario) {
    const calls = [...script, ...reactions].flatMap(({ action }) => (action.do === 'call' ? action : []));
    // One more task is for the call that follows the script.
    const names = Array.from({ length: calls.length + 1 }, (_, index) => `task${index}`);
    record.loadModule = () => loadTasks([...names, 'nested']);
    this.reactions = reactions;
    this.pool = createPool('simulated:tasks', {
      ...options,
      retryOnError: retryOption(options.retryOnError, this.react),
      groups: calls.some((call) => call.options.group) ? { other: {} } : undefined,
      host: calls.some((call) => call.host) ? ({ echo: (...args) => this.echo(...args) } satisfies Host) : undefined,
      context: hasContext ? { capture: () => 'captured' } : undefined,
      ...{ [EXTENSION]: { onWorkerReady: () => this.noteLoaded() } },
    });
    this.nested = new Caller(this.pool, 'nested', PLAIN_CALL, (cue) => this.reactOutsideHost(cue));
    this.sticky = new Caller(this.pool, 'configure', { ...PLAIN_CALL, method: 'broadcast' }, this.react);
    this.listen();
    if (isObserved) this.pool[EXTENSION].observe(checkingObserver(() => this.react('observer')));
  }

  async follow({ script, startsWarm }: Scenario): Promise<void> {
    if (startsWarm) await awaiting('started()', this.pool.started()).then(() => sleep(5));
    for (const { afterMs, action } of script) {
      if (afterMs > 0) await sleep(afterMs);
      this.act(action);
    }
  }

  call(plan: CallPlan): void {
    const caller = new Caller(this.pool, `task${this.callers.length}`, plan, this.react);
    this.callers.push(caller);
    caller.start();
  }

  close(timeoutMs: number): void {
    record.tell(timeoutMs === 0 ? 'destroys the pool' : `closes the pool, within ${timeoutMs} ms`);
    record.closedAt = Math.min(record.closedAt, machine.time);
    record.destroyedAt = Math.min(record.destroyedAt, machine.time + timeoutMs);
    awaiting('close()', timeoutMs === 0 ? this.pool.destroy() : this.pool.close({ timeoutMs }));
  }

  private noteLoaded(): void {
    this.hasLoaded = true;
  }

  private echo(serial: number, value: Value, callsPool: boolean): Promise<Value> | Value {
    const start = record.starts[serial];
    record.tell(`answers job ${start.job.id}`);
    record.count('host calls');
    record.check(start.hostCalls++ === 0, 'acked once', `one host call of job ${start.job.id} ran twice`);
    if (callsPool) return this.nested.run().then(() => value);
    this.reactOutsideHost('host');
    return serial % 2 === 0 ? value : sleep(1).then(() => value);
  }

  /** Reacts in a turn of its own, or the pool would take the reaction's calls for ones that a task waits for. */
  private reactOutsideHost(cue: Cue): void {
    later(0, () => this.react(cue));
  }

  private listen(): void {
    const { pool, react } = this;
    pool.on('redelivery', (event) => {
      checkRedelivery(event);
      react('redelivery');
    });
    pool.on('deadLetter', (letter) => {
      checkDeadLetter(letter);
      react('deadLetter');
    });
    pool.on('workerExit', () => {
      record.count('workerExit events');
      react('workerExit');
    });
    pool.on('drain', () => react('drain'));
  }

  private act(action: Action): void {
    if (action.do === 'call') this.call(action);
    else if ('afterSteps' in action) this.setFault(action);
    else if (action.do === 'killWorker') this.killWorker(action.worker % record.scenario.pool.threads);
    else if (action.do === 'abort') this.callers.findLast((caller) => caller.canAbort())?.abort();
    else if (action.do === 'sticky') this.sticky.broadcastSticky();
    else if (action.do === 'failStarts') this.failStarts(action.count);
    else if (action.do === 'replay') this.replay();
    else if (action.do === 'discard') this.discard();
    else if (action.do === 'stats') this.pool.stats();
    else if (action.do === 'ready' || action.do === 'idle' || action.do === 'started') this.waitFor(action.do);
    else this.close({ close: Infinity, closeSoon: CLOSE_SOON_MS, destroy: 0 }[action.do]);
  }

  private setFault(fault: Extract<Action, { afterSteps: number }>): void {
    const alive = record.workers.filter(({ thread }) => thread.isAlive);
    const worker = alive[fault.worker % alive.length];
    const thread = fault.do === 'stallMain' ? machine.main : worker?.thread;
    thread?.setTrap(fault.afterSteps, () => {
      // A pool that loses all its first threads while they load fails for good, as is documented.
      const isLastHope = !this.hasLoaded && machine.threads.length <= 2 && !('ms' in fault);
      if (!thread.isAlive || isLastHope) return;
      record.count('ms' in fault ? 'stalls' : 'kills');
      record.tell('ms' in fault ? `stalls for ${fault.ms} ms` : 'is killed', thread);
      if ('ms' in fault) machine.stall(thread, fault.ms);
      else worker.handle.die(1, new Error('killed'), fault.do === 'kill' ? 0 : LINGER_MS);
    });
  }

  /** A pool whose module has never loaded fails for good, and so this waits for the first item to have run. */
  private failStarts(count: number): void {
    if (record.verdict.counts.results > 0) record.startsToFail = count;
  }

  private killWorker(workerId: number): void {
    record.isKilling = true;
    this.pool.killWorker(workerId);
    record.isKilling = false;
  }

  private waitFor(method: 'ready' | 'idle' | 'started'): void {
    record.tell(`waits for ${method}()`);
    awaiting(`${method}()`, this.pool[method]()).catch((error) => {
      record.check(
        record.closedAt < Infinity || error.code === 'SKUA_LOAD_FAILED',
        'as documented',
        `${method}() was rejected: ${error}`,
      );
    });
  }

  private replay(): void {
    const letter = this.pool.deadLetters.list().at(-1);
    const caller = this.callers.find(({ call }) => call.name === letter?.task);
    const job = caller?.call.jobs.find((other) => isInputOf(other, letter?.input));
    if (
      !letter ||
      !caller ||
      !job ||
      caller.call.isUnmatched ||
      ['broadcast', 'iterate'].includes(caller.call.plan.method)
    )
      return;
    record.tell(`replays item ${letter.id}`);
    record.count('replays');
    job.replays++;
    caller.follow(job, this.pool.deadLetters.replay(letter.id));
  }

  private discard(): void {
    const { deadLetters } = this.pool;
    const letters = deadLetters.list();
    record.check(
      letters.length <= record.scenario.pool.maxDeadLetters + 1,
      'a good neighbour',
      'too many letters are kept',
    );
    if (letters.length === 0) return;
    const isGone = deadLetters.discard(letters[0].id) && !deadLetters.discard(letters[0].id);
    record.check(isGone, 'as documented', `dead letter ${letters[0].id} could not be discarded`);
  }
}
