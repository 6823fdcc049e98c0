// Writes the recorded figures into the docs: docs/figures.md, its charts, and the tables of README.md.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { formatCount } from '../../src/toolkit/figures.js';
import { Results } from '../results.js';
import { CHARTS, writeCharts } from './charts.js';
import { CALLS, describeRepeats, TOPICS, topicTable } from './figures.js';
import {
  majorOf,
  type Recorded,
  readRecords,
  readStore,
  recordStore,
  type Store,
  type StoreFigures,
} from './record.js';
import { contenderTable, describeSetting, type Setting } from './setting.js';
import { failureNotes, realWorkTable, type Table } from './tables.js';

const NOT_MEASURED = 'Not measured.';
const RECORDS = 'bench/recorded';
const STORE_TITLES: [Store, string][] = [
  ['durable', 'Durable work on SQLite'],
  ['postgres', 'Durable work on PostgreSQL'],
];

/** The figures of one major version of Node. */
interface Version {
  label: string;
  recorded: Recorded;
  setting: Setting;
  results: Results;
}

function versionOf(recorded: Recorded): Version {
  const sections = Object.values(recorded);
  const [{ setting }] = sections;
  return {
    label: `Node ${majorOf(setting)}`,
    recorded,
    setting,
    results: new Results(sections.flatMap(({ cells }) => cells)),
  };
}

function markdown({ rows: [heading, ...rows], textColumns }: Table): string {
  if (rows.length === 0) return NOT_MEASURED;
  const rule = heading.map((_, column) => (column < textColumns ? '---' : '--:'));
  return [heading, rule, ...rows].map((row) => `| ${row.join(' | ')} |`).join('\n');
}

/** An entry for each run that a version's figures come from, with its scenarios if there are several. */
function describeRuns({ recorded, results }: Version): string {
  const runs = new Map<string, string[]>();
  for (const [name, { setting }] of Object.entries(recorded)) {
    const description = describeSetting(setting).replace('\n', ' ');
    runs.set(description, [...(runs.get(description) ?? []), name]);
  }
  const notes = [...describeRepeats(results), ...failureNotes(results.cells).map((note) => `${note.split('\n')[0]}.`)];
  const entries = [...runs].map(([run, names]) => `- ${run}${runs.size > 1 ? ` Scenarios: ${names.join(', ')}.` : ''}`);
  return [...entries, ...notes.map((note) => `  - ${note}`)].join('\n');
}

function realWork({ label, recorded: { real } }: Version): string[] {
  if (real === undefined) return [];
  const { threads, cores } = real.setting.plan;
  const caption = `${label}, with ${formatCount(threads, 'thread')} on ${formatCount(cores, 'core')}:`;
  return [`${caption}\n\n${markdown(realWorkTable(new Results(real.cells)))}`];
}

function storeBlocks(records: string, store: Store): string[] {
  const figures = readStore(records, store);
  const command = `\`npm run bench:${store} -- --write-docs\` measures these.`;
  if (figures === undefined) return [command, NOT_MEASURED];
  return [
    `${command}\n${figures.setting}`,
    ...figures.tables.flatMap(({ caption, table }) => [...(caption ? [caption] : []), markdown(table)]),
  ];
}

function figuresPage(versions: Version[], records: string): string {
  const contenders = versions.flatMap(({ recorded }) =>
    Object.values(recorded).flatMap(({ setting }) => setting.contenders),
  );
  const blocks = [
    '# Figures',
    '`npm run bench -- --record` measures the pool and writes this page. [Performance](performance.md) has the method.\n' +
      '"Speed" is how many times as fast skua is, and ± is half the gap between that ratio in two passes.',
    '## Real work',
    versions.flatMap(realWork).join('\n\n') || NOT_MEASURED,
    ...TOPICS.flatMap((topic) => {
      const table = topicTable(topic, versions);
      return [`## ${topic.title}`, topic.note, table.rows.length > 1 ? markdown(table) : NOT_MEASURED];
    }),
    '## Machine and contenders',
    versions.map(describeRuns).join('\n'),
    markdown(contenderTable([...new Map(contenders.map((it) => [it.name, it])).values()])),
    ...STORE_TITLES.flatMap(([store, title]) => [`## ${title}`, ...storeBlocks(records, store)]),
  ];
  return `${blocks.join('\n\n')}\n`;
}

/** Puts each block between its pair of markers, `<!-- bench:NAME -->` and `<!-- /bench:NAME -->`. */
function fillMarkers(page: string, blocks: Record<string, string>): string {
  return Object.entries(blocks).reduce((filled, [name, block]) => {
    const [opening, closing] = [`<!-- bench:${name} -->`, `<!-- /bench:${name} -->`];
    const start = filled.indexOf(opening);
    const end = filled.indexOf(closing, start);
    if (start < 0 || end < 0) throw new Error(`the page has no ${opening} … ${closing}`);
    return `${filled.slice(0, start)}${opening}\n\n${block}\n\n${filled.slice(end)}`;
  }, page);
}

/** Writes the docs of the project in `root` from its bench/recorded. README.md and the charts show the newest Node. */
export function writeDocs(root: string): void {
  const records = join(root, RECORDS);
  const versions = readRecords(records).map(versionOf);
  const newest = versions[versions.length - 1];
  const readme = join(root, 'README.md');
  const blocks = {
    real: versions.flatMap(realWork).at(-1) ?? NOT_MEASURED,
    calls: markdown(topicTable(CALLS, [newest])),
  };
  writeFileSync(join(root, 'docs/figures.md'), figuresPage(versions, records));
  writeFileSync(readme, fillMarkers(readFileSync(readme, 'utf8'), blocks));
  const { noop, payload, length, crashes } = CHARTS;
  writeCharts(join(root, 'docs/charts'), newest.results, newest.setting, { noop, payload, length, crashes });
}

/** Replaces the recorded figures of one store, and writes the docs again. */
export function writeStoreDocs(root: string, store: Store, figures: StoreFigures): void {
  recordStore(join(root, RECORDS), store, figures);
  writeDocs(root);
}
