import { readFileSync } from 'node:fs';
import { cpus, loadavg, totalmem, type } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { formatCount } from '../../src/toolkit/figures.js';
import { ROOT } from '../compile.js';
import { CONTENDERS } from '../contenders/index.js';
import type { Plan } from '../plan.js';
import type { Table } from './tables.js';

/** Where and how a run was made. */
export interface Setting {
  date: string;
  node: string;
  system: string;
  processor: string;
  memoryGb: number;
  /** The machine's load average as the run began. */
  load: number;
  plan: Plan;
  contenders: { name: string; version: string; settings: object }[];
}

function versionOf(name: string): string {
  const folder = name === 'skua' ? ROOT : join(ROOT, 'node_modules', name);
  return JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')).version;
}

export function readSetting(plan: Plan, contenderNames: string[]): Setting {
  return {
    date: new Date().toISOString().slice(0, 10),
    node: process.versions.node,
    system: `${type()} ${process.arch}`,
    processor: cpus()[0]?.model.trim() ?? 'an unknown processor',
    memoryGb: Math.round(totalmem() / 2 ** 30),
    load: loadavg()[0],
    plan,
    contenders: CONTENDERS.filter(({ name }) => contenderNames.includes(name)).map((contender) => ({
      name: contender.name,
      version: contender.package ? versionOf(contender.package) : '',
      settings: { ...contender.settings, ...plan.settings },
    })),
  };
}

export function describeSetting({ date, node, system, processor, memoryGb, load, plan }: Setting): string {
  return (
    `${formatCount(plan.cores, 'core')} of ${processor}, ${memoryGb} GB, ${system}, Node ${node}, on ${date}, ` +
    `with a load average of ${load.toFixed(1)} at the start.\n` +
    `${formatCount(plan.threads, 'thread')}; the median of up to ${formatCount(plan.rounds, 'round')} ` +
    `of at least ${plan.windowMs} ms${plan.passes > 1 ? `, in each of ${plan.passes} passes` : ''}.`
  );
}

export function contenderTable(contenders: Setting['contenders']): Table {
  const rows = contenders
    .filter(({ version }) => version !== '')
    .map(({ name, version, settings }) => [
      name,
      version,
      Object.keys(settings).length === 0 ? 'defaults' : inspect(settings, { breakLength: Infinity, compact: true }),
    ]);
  return { rows: [['contender', 'version', 'options besides the number of threads'], ...rows], textColumns: 3 };
}
