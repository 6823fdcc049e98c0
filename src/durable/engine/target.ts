/** Reads which task or workflow a schedule, a subscription or a reconciler starts. */
import { type CheckTable, invalidOption } from '../../options/checks.js';
import { NAME, RUN_CHECKS } from '../options.js';
import type { Settings } from '../records.js';
import type { Target } from '../types.js';
import type { Catalogue } from './catalogue.js';

export const TARGET_CHECKS: CheckTable = { task: NAME, workflow: NAME, ...RUN_CHECKS };

/** What a schedule, a subscription or a reconciler starts, as it is stored. */
export interface StoredTarget {
  kind: 'job' | 'workflow';
  name: string;
  settings: Settings;
}

/** From options that `TARGET_CHECKS` has passed. With a catalogue, the target must exist. */
export function readTarget(
  owner: string,
  { task, workflow, ...settings }: Target,
  catalogue?: Catalogue,
): StoredTarget {
  const name = task ?? workflow;
  if (name === undefined || (task !== undefined && workflow !== undefined)) {
    throw invalidOption(`${owner} needs either the option "task" or the option "workflow".`);
  }
  const kind = task === undefined ? 'workflow' : 'job';
  catalogue?.check(kind, name, settings.group);
  return { kind, name, settings };
}
