import { invalidOption } from '../../options/checks.js';
import type { Catalogue } from '../engine/catalogue.js';
import { NAME, RUN_RULES, type Rules } from '../options.js';
import type { Settings } from '../records.js';
import type { Target } from '../types.js';

export const TARGET_RULES: Rules = { task: NAME, workflow: NAME, ...RUN_RULES };

/** What a schedule, a subscription or a reconciler starts, as it is stored. */
export interface StoredTarget {
  kind: 'job' | 'workflow';
  name: string;
  settings: Settings;
}

/** From options that `TARGET_RULES` has passed. With a catalogue, the target must exist. */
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
