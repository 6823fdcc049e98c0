/** Prints a failing run: a line for each stretch of one thread's work, with what it changed in shared memory. */
import { type Access, COMPARE_EXCHANGE, LOAD, NOTIFY, RESUME, WAIT } from './bus.js';
import { actionOf, KILL, type Machine, OVERFLOW_STACK, threadOf } from './machine.js';
import type { Program } from './program.js';
import type { Failure } from './search.js';

const FIRST_LINES = 15;
const LAST_LINES = 30;
const WIDTH = 118;

interface Line {
  thread: number;
  title: string;
  effects: string[];
}

function effectOf(program: Program, access: Access, before: number, after: number): string | undefined {
  const name = program.nameOf(access.word);
  if (access.kind === WAIT) return before === access.expected ? 'sleeps' : undefined;
  if (access.kind === NOTIFY) return `notifies ${name}`;
  if (access.kind === COMPARE_EXCHANGE && before !== access.expected) return `loses the CAS on ${name}`;
  return before === after ? undefined : `${name} = ${program.describe(access.word, after)}`;
}

function intentOf(program: Program, { kind, word }: Access): string {
  const verb = { [LOAD]: 'reading', [WAIT]: 'waiting on', [NOTIFY]: 'notifying' }[kind] ?? 'writing';
  return `${verb} ${program.nameOf(word)}`;
}

function linesOf(machine: Machine, moves: number[]): Line[] {
  const { program } = machine;
  const lines: Line[] = [];
  machine.listener = (access, before, after) => {
    const effect = effectOf(program, access, before, after);
    if (effect) lines[lines.length - 1].effects.push(effect);
  };
  for (const move of moves) {
    const thread = threadOf(move);
    const action = actionOf(move);
    const last = lines.at(-1);
    let title = machine.turnOf(move)?.name;
    if (action === KILL) title = machine.isTermination(move) ? 'IS TERMINATED' : 'IS KILLED';
    if (action === OVERFLOW_STACK) title = 'OVERFLOWS ITS STACK';
    if (title || last?.thread !== thread) {
      const interrupted = last && machine.positionOf(last.thread).access;
      if (interrupted && interrupted.kind !== RESUME)
        last.effects.push(`stops before ${intentOf(program, interrupted)}`);
      if (title && last?.thread === thread && last.effects.length === 0) last.title += `, ${title}`;
      else lines.push({ thread, title: title ?? 'goes on', effects: [] });
    }
    machine.apply(move);
  }
  machine.listener = undefined;
  machine.rollBack(0);
  return lines;
}

function layOut(label: string, { title, effects }: Line): string {
  const rows = [`${label}${title}${effects.length > 0 ? ':' : ''}`];
  for (const [index, effect] of effects.entries()) {
    const text = ` ${effect}${index < effects.length - 1 ? ';' : ''}`;
    if (rows[rows.length - 1].length + text.length > WIDTH) rows.push(' '.repeat(label.length + 1));
    rows[rows.length - 1] += text;
  }
  return rows.join('\n');
}

export function formatFailure(machine: Machine, { message, moves }: Failure): string {
  const rows = linesOf(machine, moves).map((line) =>
    layOut(`  ${machine.program.threads[line.thread].name.padEnd(13)}`, line),
  );
  const surplus = rows.length - FIRST_LINES - LAST_LINES;
  if (surplus > 1) rows.splice(FIRST_LINES, surplus, `  … ${surplus} more …`);
  return [...rows, `  ✗ ${message}`].join('\n');
}
