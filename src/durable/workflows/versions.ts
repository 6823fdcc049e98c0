/** Lets one workflow have several versions of its code, so that a deploy does not change what open instances run. */
import { callable, checkValue, invalidOption, record } from '../../options/checks.js';
import type { Summary } from '../store/contract.js';
import type { Workflows } from '../types.js';

type Workflow = Workflows[string];

/** Registered, so that workflows may come from another copy of the package. */
const VERSIONS = Symbol.for('skua.workflowVersions');
const MAX_VERSION = 2 ** 31 - 1;

/**
 * Makes one workflow of several versions of its code, keyed by whole numbers. A new instance takes the highest and keeps
 * it. Keep a version for as long as `stats()` counts instances of it.
 */
export function versions<const Versions extends Record<number, Workflow>>(
  byNumber: Versions,
): Versions[keyof Versions] {
  checkValue('The argument of versions', byNumber, record);
  // Keys that are whole numbers come in ascending order.
  const table = new Map<number, Workflow>();
  for (const [key, code] of Object.entries<Workflow>(byNumber)) {
    if (!/^(0|[1-9]\d*)$/.test(key) || Number(key) > MAX_VERSION) {
      throw invalidOption(`A version must be a whole number from 0 to ${MAX_VERSION}, not ${JSON.stringify(key)}.`);
    }
    checkValue(`Version ${key}`, code, callable);
    if (versionsOf(code)) throw invalidOption(`Version ${key} has versions of its own. Give them all in one call.`);
    table.set(Number(key), code);
  }
  const highest = [...table.values()].at(-1);
  if (!highest) throw invalidOption('versions needs at least one version, as in versions({ 1: order }).');
  const workflow: Workflow = (input, wf) => highest(input, wf);
  return Object.assign(workflow, { [VERSIONS]: table }) as Versions[keyof Versions];
}

/** The code of each version, lowest first. A plain function has none. */
export function versionsOf(workflow: Workflow | undefined): ReadonlyMap<number, Workflow> | undefined {
  return (workflow as { [VERSIONS]?: ReadonlyMap<number, Workflow> } | undefined)?.[VERSIONS];
}

export function versionNumbers(workflow: Workflow | undefined): number[] {
  return [...(versionsOf(workflow)?.keys() ?? [])];
}

/** Whether a process with these workflows may take the instance. */
export function hasCodeFor(
  workflows: ReadonlyMap<string, Workflow>,
  { name, version }: { name: string; version?: number },
): boolean {
  return version === undefined ? workflows.has(name) : versionNumbers(workflows.get(name)).includes(version);
}

/**
 * The open instances of each workflow that has versions. One that began under a plain function is pinned only at its
 * next turn, and must keep the lowest version from looking unused until then. A caller without the code sees it as `plain`.
 */
export function countByVersion(
  { versions, runs }: Summary,
  workflows: ReadonlyMap<string, Workflow>,
): Map<string, Record<string, number>> {
  const counts = new Map<string, Record<string, number>>();
  const add = (name: string, version: number | string, count: number): void => {
    const table = counts.get(name) ?? {};
    counts.set(name, { ...table, [version]: (table[version] ?? 0) + count });
  };
  for (const { name, version, count } of versions) if (version !== undefined) add(name, version, count);
  for (const { name, version, count } of versions) {
    if (version !== undefined) continue;
    const pending = runs.find((row) => row.kind === 'workflow' && row.name === name && row.state === 'pending');
    const begun = count - (pending?.count ?? 0);
    const [lowest] = versionNumbers(workflows.get(name));
    if (begun > 0 && (lowest !== undefined || counts.has(name))) add(name, lowest ?? 'plain', begun);
  }
  return counts;
}
