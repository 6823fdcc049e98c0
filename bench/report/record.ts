import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Cell } from '../results.js';
import type { Setting } from './setting.js';
import type { Table } from './tables.js';

const FORMAT = 1;

/** One scenario, as one run measured it. It is replaced whole, since only figures of the same run compare. */
export interface Section {
  setting: Setting;
  cells: Cell[];
}

/** The figures behind the docs for one major version of Node, by scenario. */
export type Recorded = Record<string, Section>;

export const majorOf = ({ node }: Setting): number => Number.parseInt(node, 10);

function read(file: string): Recorded {
  const { format, sections } = JSON.parse(readFileSync(file, 'utf8'));
  if (format !== FORMAT) throw new Error(`${file} has format ${format}, not ${FORMAT}. Delete it and measure again.`);
  return sections;
}

/** Replaces the scenarios that `cells` belong to, and keeps the others. */
export function record(folder: string, setting: Setting, cells: Cell[]): void {
  const file = join(folder, `node-${majorOf(setting)}.json`);
  const sections = existsSync(file) ? read(file) : {};
  for (const name of new Set(cells.map((cell) => cell.scenario))) {
    sections[name] = { setting, cells: cells.filter((cell) => cell.scenario === name) };
  }
  const rounded = (_: string, value: unknown): unknown =>
    typeof value === 'number' && !Number.isInteger(value) ? Number(value.toPrecision(5)) : value;
  // A line for each cell keeps the file small and its diffs readable.
  const json = JSON.stringify({ format: FORMAT, sections }, rounded).replace(/\{"(scenario|setting)":/g, '\n$&');
  mkdirSync(folder, { recursive: true });
  writeFileSync(file, `${json}\n`);
}

/** Every version's figures, the oldest version first. */
export function readRecords(folder: string): Recorded[] {
  return readdirSync(folder)
    .filter((name) => /^node-\d+\.json$/.test(name))
    .sort()
    .map((name) => read(join(folder, name)));
}

/** The benchmarks of durable work, each of which is a program of its own. */
export type Store = 'durable' | 'postgres';

/** One run of such a benchmark. It holds no targets, because those are not for the docs. */
export interface StoreFigures {
  setting: string;
  tables: { caption?: string; table: Table }[];
}

export function recordStore(folder: string, store: Store, figures: StoreFigures): void {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, `${store}.json`), `${JSON.stringify(figures).replace(/\["/g, '\n$&')}\n`);
}

export function readStore(folder: string, store: Store): StoreFigures | undefined {
  const file = join(folder, `${store}.json`);
  return existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : undefined;
}
